"""What `train` and `eval` do for a model that labels every frame."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from praviC_jax.datasets.catalogue import read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.detection_sets import DETECTION_SETS
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.datasets.splits import fill_splits
from praviC_jax.datasets.untrimmed import Untrimmed, detection_classes, untrimmed_videos, warn_of_late_actions
from praviC_jax.errors import require
from praviC_jax.evaluation.detection_report import describe, write_report
from praviC_jax.evaluation.detection_summary import position_baseline, summarise_frames
from praviC_jax.evaluation.frame_scores import stream_videos
from praviC_jax.evaluation.options import EvalOptions
from praviC_jax.labels import BACKGROUND
from praviC_jax.model import Model
from praviC_jax.training.detection_task import detection_task
from praviC_jax.training.loop import Task
from praviC_jax.training.options import TrainOptions
from weights_import.class_lists import default_names

logger = logging.getLogger(__name__)


def training_task(
    start: Model, clips: Sequence[Clip], data: DataOptions, options: TrainOptions, scoring: EvalOptions
) -> tuple[Task, Unreadable]:
    """Returns the task for all splits' `clips`. It validates as `report_frames` evaluates."""
    require(options.loss != "distil", "A detector cannot be distilled. Use train.loss=per_frame.")
    classes = detection_classes([clip for clip in clips if clip.split == "train"], data)
    training, validation = (_videos(clips, split, classes, data) for split in ("train", "validation"))
    unreadable = Unreadable([video.clip for video in training], data.max_unreadable)
    task = detection_task(_with_public_names(start, data), training, classes, data, options, unreadable)

    def validate(model: Model) -> dict[str, float]:
        summary = summarise_frames(stream_videos(model, validation, data, scoring)[0], classes, scoring.postprocess)
        return {name: summary[name] for name in ("map", "mcap")}

    eventful = any(action.label > 0 for video in validation for action in video.actions)
    return dataclasses.replace(task, validate=validate if eventful else None), unreadable


def report_frames(
    model: Model, clips: Sequence[Clip], data: DataOptions, options: EvalOptions, workdir: Path, extra: dict[str, Any]
) -> dict[str, Any]:
    """Streams the videos of `clips`, and returns the report with `extra` added. Process 0 writes it."""
    require(not model.offline, "An offline model cannot label frames as they arrive. Leave temporal unset.")
    model = _with_public_names(model, data)
    if options.window:
        require(not model.network.detects, "E2E-LOAD has no sliding head. Use eval.window=0.")
        model = model.replace(frames=options.window)
    if options.split == "all":
        videos, training = untrimmed_videos(clips, model.classes, data), []
    else:
        clips = fill_splits(read_clips(data), data)
        videos, training = (_videos(clips, split, model.classes, data) for split in (options.split, "train"))
    scored, unreadable = stream_videos(model, videos, data, options)
    lengths = [(len(each.frames) + 1) * options.every for each in scored]
    warn_of_late_actions([each.video for each in scored], lengths, model.fps)
    report = {
        **{name: getattr(options, name) for name in ("split", "every", "postprocess")},
        "fps": model.fps,
        "position_baseline_map": position_baseline(scored, training, model, options.every),
        **summarise_frames(scored, model.classes, options.postprocess),
        "clips": len(scored),
        "unreadable_count": len(unreadable),
        "unreadable": unreadable.report(),
        **extra,
    }
    if jax.process_index() == 0:
        logger.info("%s", describe(report))
        write_report(report, scored, model, options.examples, workdir)
        logger.info("The full report is %s.", workdir / "report.html")
    return report


def _videos(clips: Sequence[Clip], split: str, classes: Sequence[str], data: DataOptions) -> list[Untrimmed]:
    """A split's videos with all their actions. Every split's labels are checked, so that none fails after training."""
    paths = {clip.path for clip in clips if clip.split == split}
    return [video for video in untrimmed_videos(clips, classes, data) if video.clip.path in paths]


def _with_public_names(model: Model, data: DataOptions) -> Model:
    """A checkpoint of the authors' code names no classes, and has them in the data set's order."""
    names = (BACKGROUND, *DETECTION_SETS[data.format].actions) if data.format in DETECTION_SETS else ()
    return model.replace(classes=names) if model.classes == tuple(default_names(None, len(names))) else model
