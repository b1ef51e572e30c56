"""Keeps a saved model's evaluation true to its training: clips of the same length, and none that it has seen."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from praviC_jax.datasets.catalogue import load_clips, read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.fingerprints import fingerprints
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError, require
from praviC_jax.model import Model
from praviC_jax.model_folder import read_videos

logger = logging.getLogger(__name__)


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


def held_out_clips(data: DataOptions, split: str, folder: Path | None) -> list[Clip]:
    """Returns a split's clips, unless the model in `folder` was trained on one of their videos."""
    clips = [clip for clip in load_clips(data) if clip.split == split]
    if folder and split != "train" and not data.allow_overlap:
        seen = _seen(clips, read_videos(folder, "trained"))
        require(
            not seen,
            f"The model was trained on {len(seen)} of these {split} videos, such as {min(seen, default='')}. "
            "Give the data, data.seed and shares that it was trained with, or give only new videos.",
        )
    return clips


def is_new_and_unsplit(data: DataOptions, folder: Path) -> bool:
    """Whether there is nothing to hold out: the data states no split, and the model in `folder` has met none of it."""
    clips = read_clips(data)
    if any(clip.split for clip in clips):
        return False
    return not _seen(clips, read_videos(folder, "trained") | read_videos(folder, "calibrated"))


def _seen(clips: Sequence[Clip], known: set[str]) -> list[str]:
    return [path for mark, path in fingerprints(clips).items() if mark in known] if known else []


def shared_video(clips: Sequence[Clip], others: Sequence[Clip]) -> str | None:
    """Returns the path of one of `clips` whose video or group is among `others` too, if there is any."""
    videos = {Path(path).resolve() for path in {clip.path for clip in others}}
    groups = {clip.group for clip in others} - {None}
    return next((clip.path for clip in clips if clip.group in groups or Path(clip.path).resolve() in videos), None)
