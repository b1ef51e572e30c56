"""The files that an evaluation leaves, and its summary in words."""

from pathlib import Path
from typing import Any

import numpy as np

from praviC_jax.evaluation import page
from praviC_jax.evaluation.figures import confusion_figure, exits_figure, png, trade_off_figure
from praviC_jax.evaluation.metrics import confusion, trade_off
from praviC_jax.evaluation.predictions import Predictions
from praviC_jax.evaluation.tables import Table, markdown, shown, write_csv, write_json, write_text

FILES = ("predictions.csv", "confusion.csv", "thresholds.csv", "report.html", "report.json")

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

_CLASSES_BY_NAME = 30  # A larger confusion matrix is drawn as a picture.
_MISTAKES_LISTED = 20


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
    """Writes `FILES`. `report.json` comes last, so that it marks a finished evaluation."""
    names, counts = confusion(predictions, report["threshold"])
    curve = trade_off(predictions)
    columns = _clip_columns(predictions, report["threshold"])
    write_csv(folder / "predictions.csv", [columns, *zip(*columns.values(), strict=True)])
    rows = ([name, *row] for name, row in zip(names, counts.tolist(), strict=True))
    write_csv(folder / "confusion.csv", [["label", *names], *rows])
    write_csv(folder / "thresholds.csv", [curve._fields, *np.stack(curve, 1).tolist()])
    parts = [
        page.paragraph(f"{conditions(report)}."),
        page.table(_metric_table(report)),
        page.heading("Accuracy against earliness"),
        page.paragraph("A threshold picked from test clips will look better than it is: use calibrate to pick one."),
        page.image(png(trade_off_figure(curve, report)), "Accuracy at exit and mean exit frame at every threshold"),
        page.heading("Exit frames"),
        page.image(png(exits_figure(report)), "The share of clips that exit at each frame"),
        *_confusion_parts(names, counts),
    ]
    if predictions.unreadable:
        unreadable = [(entry["path"], entry["cause"]) for entry in predictions.unreadable]
        parts += [page.heading("Unreadable clips, left out above"), page.table([("Path", "Cause"), *unreadable])]
    write_text(folder / "report.html", page.document("Evaluation", parts))
    write_json(folder / "report.json", report)


def _metric_table(report: dict[str, Any]) -> Table:
    rows = [(name, shown(report[key], spec)) for key, (name, spec) in METRICS.items() if key in report]
    return [("Metric", "Value"), *rows]


def _clip_columns(predictions: Predictions, threshold: float | None) -> dict[str, list[Any]]:
    decisions = predictions.decide(threshold)
    return {
        **{name: [getattr(clip, name) for clip in predictions.clips] for name in ("path", "start", "end", "label")},
        "answer": predictions.names(decisions.answer),
        "correct": decisions.correct.astype(int).tolist(),
        "decided": decisions.decided.astype(int).tolist(),
        "exit_frame": decisions.exit_frame.tolist(),
        "exit_seconds": (decisions.exit_frame / predictions.fps).round(6).tolist(),
        "frames": predictions.lengths.tolist(),
        "peak_answer": predictions.names(predictions.peak_answer),
        "peak_score": predictions.digest.top.max(1).tolist(),
        "last_answer": predictions.names(predictions.last_answer),
        "net": predictions.net.astype(float).round(6).tolist(),
    }


def _confusion_parts(names: list[str], counts: np.ndarray) -> list[str]:
    parts = [page.heading("Confusion at exit"), page.paragraph("Rows are labels, and columns are answers.")]
    if len(names) <= _CLASSES_BY_NAME:
        parts.append(page.matrix(names, counts))
    else:
        wrong = counts - np.diag(counts.diagonal())
        pairs = sorted(np.argwhere(wrong).tolist(), key=lambda pair: -wrong[*pair])[:_MISTAKES_LISTED]
        mistakes = [(names[label], names[answer], str(wrong[label, answer])) for label, answer in pairs]
        parts += [
            page.image(png(confusion_figure(counts)), "The confusion matrix, by the numbers in the table of classes"),
            page.heading("Commonest mistakes"),
            page.table([("Label", "Answer", "Clips"), *mistakes]),
        ]
    clips = counts.sum(1)
    accuracy = counts.diagonal() / np.maximum(clips, 1)
    order = [i for i in np.argsort(accuracy, kind="stable") if clips[i]]
    classes = [(str(i), names[i], str(clips[i]), f"{accuracy[i]:.1%}") for i in order]
    header = ("Number", "Label", "Clips", "Top-1 accuracy at exit")
    return [*parts, page.heading("Classes, worst first"), page.table([header, *classes])]
