"""The files that an evaluation leaves, and its summary in words."""

from pathlib import Path
from typing import Any

from praviC_jax.evaluation.predictions import Predictions
from praviC_jax.evaluation.tables import Table, markdown, shown, write_json

#: Each metric's name for readers, and its format.
METRICS = {
    "accuracy_at_exit": ("Top-1 accuracy at exit", ".1%"),
    "mean_exit_frame": ("Mean exit frame", ".2f"),
    "mean_exit_seconds": ("Mean exit, seconds", ".3f"),
    "undecided": ("Undecided at the end", ".1%"),
    "false_alarm_rate": ("False alarms on background", ".1%"),
    "sensitivity": ("Sensitivity", ".1%"),
    "specificity": ("Specificity", ".1%"),
    "auroc": ("AUROC of peak scores", ".3f"),
    "positive_exit_frame": ("Mean exit frame of positives", ".2f"),
    "accuracy": ("Top-1 accuracy of peak scores", ".1%"),
    "top5": ("Top-5 accuracy of peak scores", ".1%"),
    "last_frame_accuracy": ("Top-1 accuracy at the last frame", ".1%"),
    "net": ("NET", ".3f"),
}


def conditions(report: dict[str, Any]) -> str:
    """Says how the figures were measured, without which an accuracy cannot be compared."""
    threshold = "no threshold" if report["threshold"] is None else f"threshold {report['threshold']:.7g}"
    unreadable = f" and {report['unreadable_count']} unreadable" if report["unreadable_count"] else ""
    return (
        f"{report['clips']} clips{unreadable} (split: {report['split']}), {report['views']} view of up to "
        f"{report['frames']} frames at {report['fps']:g} fps, {threshold}"
    )


def describe(report: dict[str, Any]) -> str:
    """Returns the summary for a terminal."""
    return f"{conditions(report)}:\n{markdown(_metric_table(report))}"


def write_report(report: dict[str, Any], predictions: Predictions, folder: Path) -> None:
    """Writes `report.json`."""
    write_json(folder / "report.json", report)


def _metric_table(report: dict[str, Any]) -> Table:
    rows = [(name, shown(report[key], spec)) for key, (name, spec) in METRICS.items() if key in report]
    return [("Metric", "Value"), *rows]
