"""The paper's metrics, and those of what a user gets at the exit. A figure that is undefined is `None`."""

from typing import Any, NamedTuple

import numpy as np

from praviC_jax.evaluation.predictions import Predictions
from praviC_jax.labels import NO_LABEL
from praviC_jax.shapes import Bool, Float, Int

_CURVE_POINTS = 200


class TradeOff(NamedTuple):
    """What each threshold gives, from the lowest to the highest."""

    threshold: Float[np.ndarray, "thresholds"]
    accuracy_at_exit: Float[np.ndarray, "thresholds"]
    mean_exit_frame: Float[np.ndarray, "thresholds"]


def summarise(predictions: Predictions, threshold: float | None) -> dict[str, Any]:
    """Returns every metric, as plain JSON values.

    Among several classes, background clips count in `accuracy_at_exit` and `false_alarm_rate` alone: they have no
    class to rank and no exit to time.
    """
    labels, decisions = predictions.labels, predictions.decide(threshold)
    ranked, positive = ranked_clips(predictions), labels != NO_LABEL
    top1 = predictions.peak_answer == labels
    summary = {
        "accuracy": _mean(top1[ranked]),
        "top5": _mean((top1 | (predictions.digest.rivals < 5))[ranked]),
        "net": _mean(predictions.net[ranked]),
        "accuracy_at_exit": _mean(decisions.correct),
        "mean_exit_frame": _mean(decisions.exit_frame[ranked]),
        "mean_exit_seconds": _mean(decisions.exit_frame[ranked] / predictions.fps),
        "undecided": _mean(~decisions.decided[ranked]),
        "last_frame_accuracy": _mean((predictions.last_answer == labels)[ranked]),
    }
    if predictions.binary:
        summary |= {
            "sensitivity": _mean(decisions.correct[positive]),
            "specificity": _mean(decisions.correct[~positive]),
            "auroc": _auroc(predictions.digest.log_peak, positive),
            "positive_net": _mean(predictions.net[positive]),
            "positive_exit_frame": _mean(decisions.exit_frame[positive]),
            "positive_exit_seconds": _mean(decisions.exit_frame[positive] / predictions.fps),
            "positives": int(positive.sum()),
        }
    elif not positive.all():
        summary |= {"false_alarm_rate": _mean(decisions.decided[~positive]), "background_clips": int((~positive).sum())}
    frames = int(predictions.lengths.max())
    return summary | {
        "threshold": threshold,
        "fps": predictions.fps,
        "frames": frames,
        "views": 1,
        "clips": len(predictions),
        "unreadable_count": len(predictions.unreadable),
        "unreadable": list(predictions.unreadable),
        "undecided_count": int((ranked & ~decisions.decided).sum()),
        "exit_counts": np.bincount(decisions.exit_frame[ranked & decisions.decided], minlength=frames).tolist(),
    }


def ranked_clips(predictions: Predictions) -> Bool[np.ndarray, "clips"]:
    """Marks the clips that have a class to rank and an exit to time: all but the background among several classes."""
    return (predictions.labels != NO_LABEL) | predictions.binary


def confusion(predictions: Predictions, threshold: float | None) -> tuple[list[str], Int[np.ndarray, "labels answers"]]:
    """Returns the classes that occur, and how often each label got each answer. The diagonal is what was right."""
    labels, decisions = predictions.labels, predictions.decide(threshold)
    classes, (rows, columns) = np.unique(np.stack([labels, decisions.answer]), return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (rows, columns), 1)
    return predictions.names(classes), counts


def trade_off(predictions: Predictions) -> TradeOff:
    """Returns accuracy at exit and mean exit frame over the whole range of thresholds.

    Decisions change only where the threshold passes a clip's best score so far, so those are the ones to try.
    Where they are too many to draw, it takes evenly spaced ranks. Every hundredth is added, for look-up.
    """
    scores = np.unique(np.maximum.accumulate(predictions.digest.top, axis=1))
    ranks = np.linspace(0, len(scores) - 1, _CURVE_POINTS).round().astype(int)
    thresholds = np.union1d(scores[ranks], np.arange(101) / 100)
    ranked = ranked_clips(predictions)
    decisions = map(predictions.decide, thresholds)
    points = np.array([(_mean(d.correct), _mean(d.exit_frame[ranked])) for d in decisions], float)
    return TradeOff(thresholds, *points.T)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean(dtype=np.float64)) if len(values) else None


def _auroc(scores: Float[np.ndarray, "clips"], positive: Bool[np.ndarray, "clips"]) -> float | None:
    from sklearn.metrics import roc_auc_score  # Slow to import, and only one-class models need it.

    return float(roc_auc_score(positive, scores)) if positive.any() and not positive.all() else None
