"""A detector's figures on streamed videos, and those of a baseline that sees no video at all."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from praviC_jax.datasets.untrimmed import Untrimmed, frame_counts
from praviC_jax.evaluation import detection_metrics as metrics
from praviC_jax.evaluation.frame_scores import ScoredVideo, scored_frames
from praviC_jax.model import Model


def summarise_frames(scored: Sequence[ScoredVideo], classes: Sequence[str], postprocess: bool) -> dict[str, Any]:
    """Returns the metrics of all frames that are not ignored."""
    scores = [metrics.postprocess_thumos(each.scores, classes) if postprocess else each.scores for each in scored]
    targets, rows = _counted(scored, scores)
    plain, calibrated = (
        metrics.per_class(targets, rows, metric)
        for metric in (metrics.average_precision, metrics.calibrated_average_precision)
    )
    return {
        "map": float(np.mean(list(plain.values()))),
        "mcap": float(np.mean(list(calibrated.values()))),
        "mcap_by_tenth": metrics.mean_calibrated_by_tenth(targets, rows),
        "videos": len(scored),
        "frames": len(targets),
        "ignored_frames": sum(map(len, scores)) - len(targets),
        "background_share": float(targets[:, 0].mean()),
        "per_class": {
            classes[i]: {"ap": plain[i], "cap": calibrated[i], "frames": int(targets[:, i].sum())} for i in plain
        },
    }


def position_baseline(
    scored: Sequence[ScoredVideo], training: Sequence[Untrimmed], model: Model, every: int
) -> float | None:
    """The mAP of giving each frame the share of training videos that show each class at that frame's number.

    Returns `None` if no training video can be read.
    """
    counts, _ = frame_counts(training, model.fps)
    if not any(counts):
        return None
    longest = max(len(each.frames) for each in scored)
    shown, reaching = np.zeros((longest, len(model.classes)), np.float32), np.zeros((longest, 1), np.float32)
    for video, count in zip(training, counts, strict=True):
        targets = video.targets(scored_frames(count, every)[:longest], model.fps, len(model.classes))
        shown[: len(targets)] += targets
        reaching[: len(targets)] += targets.any(1, keepdims=True)
    shares = shown / np.maximum(reaching, 1)
    return metrics.mean_average_precision(*_counted(scored, [shares[: len(each.frames)] for each in scored]))


def _counted(scored: Sequence[ScoredVideo], scores: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    targets = np.concatenate([each.targets for each in scored])
    counted = targets.any(1)
    return targets[counted], np.concatenate(scores)[counted]
