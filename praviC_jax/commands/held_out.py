"""Keeps a saved model's evaluation true to its training: clips of the same length, and none that it has seen."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError, require
from praviC_jax.model import Model

logger = logging.getLogger(__name__)

_SPLIT_SETTINGS = ("seed", "validation_share", "test_share", "fold")


def with_model_length(data: DataOptions, model: Model) -> DataOptions:
    """Where the config leaves the clip length at its default, uses the length that the model was trained on."""
    if data.eval_frames or data.frames != DataOptions.frames or data.frames == model.frames:
        return data
    logger.info("Using clips of %d frames, as the model was trained on. data.eval_frames changes that.", model.frames)
    return dataclasses.replace(data, eval_frames=model.frames)


def training_settings(folder: Path) -> dict[str, Any]:
    """Returns the settings of the run that left the model `folder`, if that is still in its work folder."""
    file = folder.resolve().parent / "config.json"
    if folder.resolve().name != "model" or not file.is_file():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged. Restore it from a copy, or remove it.") from error


def held_out_clips(data: DataOptions, split: str, folder: Path) -> list[Clip]:
    """Returns a split's clips, unless the run that left the model `folder` drew its splits otherwise."""
    clips = [clip for clip in load_clips(data) if clip.split == split]
    trained = training_settings(folder)
    then = {name: trained.get(f"data.{name}", getattr(data, name)) for name in _SPLIT_SETTINGS}
    changed = [f"data.{name}={value}" for name, value in then.items() if value != getattr(data, name)]
    if changed:
        others = [clip for clip in load_clips(dataclasses.replace(data, **then)) if clip.split != split]
        require(
            shared_video(clips, others) is None,
            f"The model was trained with {', '.join(changed)}, so these are not its {split} clips. Set the same.",
        )
    return clips


def shared_video(clips: Sequence[Clip], others: Sequence[Clip]) -> str | None:
    """Returns the path of one of `clips` whose video or group is among `others` too, if there is any."""
    videos = {Path(path).resolve() for path in {clip.path for clip in others}}
    groups = {clip.group for clip in others} - {None}
    return next((clip.path for clip in clips if clip.group in groups or Path(clip.path).resolve() in videos), None)
