"""Per-frame metrics of online action detection. Rows are the frames of all videos, one video after another."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d
from sklearn.metrics import average_precision_score

from praviC_jax.errors import require
from praviC_jax.shapes import Bool, Float, Shaped

Scores = Float[np.ndarray, "rows classes"]
#: Multi-hot. Column 0 is the background, which is not scored; its rows count as negatives.
Targets = Shaped[np.ndarray, "rows classes"]
Metric = Callable[[Bool[np.ndarray, "rows"], Float[np.ndarray, "rows"]], float]

TENTHS = 10


def average_precision(positive: Bool[np.ndarray, "rows"], scores: Float[np.ndarray, "rows"]) -> float:
    """The area under one class's precision-recall curve, without interpolation."""
    return float(average_precision_score(positive, scores))


def calibrated_average_precision(positive: Bool[np.ndarray, "rows"], scores: Float[np.ndarray, "rows"]) -> float:
    """Average precision as if positives were as common as negatives (De Geest et al., 2016). Ties keep row order."""
    hits = positive[np.argsort(-scores, kind="stable")]
    true, false = np.cumsum(hits)[hits], np.cumsum(~hits)[hits]
    negatives_per_positive = max(np.sum(~hits), 1) / np.sum(hits)
    return float(np.mean(true / (true + false / negatives_per_positive)))


def per_class(
    targets: Targets, scores: Scores, metric: Metric = average_precision, ambiguous: int | None = None
) -> dict[int, float]:
    """Returns `metric` for each action that has positives. The class `ambiguous` and its rows are left out."""
    require(
        targets.ndim == 2 and targets.shape == scores.shape,
        f"Targets {targets.shape} and scores {scores.shape} must both be [rows, classes].",
    )
    require(np.isfinite(scores).all(), "Some scores are not finite: check the model's weights and its input.")
    positive = targets > 0
    if ambiguous is not None:
        clear = ~positive[:, ambiguous]
        positive, scores = positive[clear], scores[clear]
    actions = [column for column in range(1, positive.shape[1]) if positive[:, column].any()]
    require(actions, "No frame is labelled with an action, so there is nothing to score: check the annotations.")
    return {column: metric(positive[:, column], scores[:, column]) for column in actions}


def mean_average_precision(targets: Targets, scores: Scores, ambiguous: int | None = None) -> float:
    """mAP, the metric of THUMOS'14 and HDD."""
    return _mean(per_class(targets, scores, average_precision, ambiguous))


def mean_calibrated_by_tenth(targets: Targets, scores: Scores, ambiguous: int | None = None) -> list[float]:
    """mcAP of each tenth of the actions' durations, against all negatives."""

    def mean_within(tenth: int) -> float:
        def metric(positive: np.ndarray, column: np.ndarray) -> float:
            kept = ~positive | _tenth_of_runs(positive, tenth)
            return calibrated_average_precision(positive[kept], column[kept])

        return _mean(per_class(targets, scores, metric, ambiguous))

    return [mean_within(tenth) for tenth in range(TENTHS)]


def postprocess_thumos(scores: Scores, classes: Sequence[str]) -> Scores:
    """The smoothing that some THUMOS'14 results use. It looks two rows ahead, so it is not online.

    Each score becomes the maximum of five rows, and Diving takes CliffDiving's score where that is higher.
    """
    require({"Diving", "CliffDiving"} <= set(classes), "This post-processing is for THUMOS'14's classes: turn it off.")
    smoothed = maximum_filter1d(scores, size=5, axis=0, mode="nearest")
    diving, cliff_diving = classes.index("Diving"), classes.index("CliffDiving")
    smoothed[:, diving] = smoothed[:, [diving, cliff_diving]].max(axis=1)
    return smoothed


def _tenth_of_runs(positive: Bool[np.ndarray, "rows"], tenth: int) -> Bool[np.ndarray, "rows"]:
    """Marks one tenth, and at least one row, of every run of positives. The rounding is that of published results."""
    edges = np.flatnonzero(np.diff(positive, prepend=False, append=False))
    marked = np.zeros_like(positive)
    for first, last in zip(edges[::2], edges[1::2] - 1, strict=True):
        start, end = (first + math.floor((last - first) * (part / TENTHS)) for part in (tenth, tenth + 1))
        marked[start : max(start + 1, end)] = True
    return marked


def _mean(values: dict[int, float]) -> float:
    return float(np.mean(list(values.values())))
