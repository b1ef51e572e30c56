"""The risks that calibration can bound: which clips each is counted over, and when one of them goes wrong."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from praviC_jax.datasets.catalogue import label_indices
from praviC_jax.datasets.clips import Clip
from praviC_jax.early_exit.calibration import Calibration, choose_threshold
from praviC_jax.errors import require
from praviC_jax.evaluation.predictions import Predictions
from praviC_jax.labels import NO_LABEL
from praviC_jax.shapes import Bool


def sample_for(risk: str, clips: Sequence[Clip], classes: Sequence[str], seed: int) -> list[Clip]:
    """Draws one clip that `risk` applies to from each group, or from each video where there is no group."""
    negative = label_indices(clips, classes) == NO_LABEL
    counted = {"early_error": np.ones_like(negative), "false_alarm": negative, "miss": ~negative}[risk]
    kind = "negative or background" if risk == "false_alarm" else "positive"
    require(counted.any(), f"The {risk} risk is counted over {kind} clips, and there are none. Add some.")
    # Sorted, so that the order of a manifest's rows does not matter.
    candidates = sorted(itertools.compress(clips, counted), key=lambda clip: (clip.path, clip.start or 0))
    sample, videos, groups = [], set(), set()
    for index in np.random.default_rng(seed).permutation(len(candidates)):
        clip = candidates[index]
        if clip.path not in videos and (clip.group is None or clip.group not in groups):
            sample.append(clip)
            videos.add(clip.path)
            groups.add(clip.group)
    return sample


def calibrate(predictions: Predictions, risk: str, alpha: float, delta: float) -> Calibration:
    """Returns the boldest threshold that keeps `risk` at most `alpha`, from predictions on `sample_for`'s clips."""
    errors_at = {"early_error": _early_errors, "false_alarm": _false_alarms, "miss": _misses}[risk]
    return choose_threshold(functools.partial(errors_at, predictions), alpha, delta, upward=risk == "miss")


def _early_errors(predictions: Predictions, threshold: float) -> Bool[np.ndarray, "clips"]:
    # Only a clip that exits can lose by it, so the walk starts at no risk however often the model is wrong. The last
    # frame counts beside the peak, because a confident wrong guess on an early frame may itself be the peak.
    labels, decisions = predictions.labels, predictions.decide(threshold)
    right_by_waiting = (labels == NO_LABEL) | (predictions.peak_answer == labels) | (predictions.last_answer == labels)
    return decisions.decided & ~decisions.correct & right_by_waiting


def _false_alarms(predictions: Predictions, threshold: float) -> Bool[np.ndarray, "clips"]:
    return predictions.decide(threshold).decided


def _misses(predictions: Predictions, threshold: float) -> Bool[np.ndarray, "clips"]:
    return ~predictions.decide(threshold).decided
