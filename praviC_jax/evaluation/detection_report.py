"""The files that a detector's evaluation leaves, and its summary in words."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from praviC_jax.evaluation import page
from praviC_jax.evaluation.detection_figures import attention_figure, tenths_figure, timeline_figure
from praviC_jax.evaluation.figures import png
from praviC_jax.evaluation.frame_scores import ScoredVideo
from praviC_jax.evaluation.tables import Table, markdown, shown, write_bytes, write_json, write_text
from praviC_jax.model import Model

_METRICS = {
    "map": "mAP",
    "mcap": "Calibrated mAP (mcAP)",
    "position_baseline_map": "mAP from the frame's position alone",
    "background_share": "Background frames",
}


def describe(report: dict[str, Any]) -> str:
    """Returns the summary for a terminal."""
    return f"{_conditions(report)}:\n{markdown(_metric_table(report))}"


def write_report(
    report: dict[str, Any], scored: Sequence[ScoredVideo], model: Model, examples: int, folder: Path
) -> None:
    """Writes scores.npz, report.html and, last, report.json. The page shows up to `examples` videos."""
    arrays = io.BytesIO()
    np.savez(
        arrays,
        classes=model.classes,
        paths=[each.video.clip.path for each in scored],
        rows=[len(each.frames) for each in scored],
        scores=np.concatenate([each.scores for each in scored]),
        targets=np.concatenate([each.targets for each in scored]),
    )
    write_bytes(folder / "scores.npz", arrays.getvalue())
    parts = [
        page.paragraph(f"{_conditions(report)}."),
        page.table(_metric_table(report)),
        page.heading("Through an action"),
        page.image(png(tenths_figure(report["mcap_by_tenth"])), "mcAP in each tenth of an action"),
        *_example_parts(scored, model, examples),
        page.heading("Classes, worst first"),
        page.table(_class_table(report, model.classes)),
    ]
    if report["unreadable"]:
        rows = [(video["path"], video["cause"]) for video in report["unreadable"]]
        parts += [page.heading("Unreadable videos"), page.table([("Path", "Cause"), *rows])]
    write_text(folder / "report.html", page.document("Online action detection", parts))
    write_json(folder / "report.json", report)


def _conditions(report: dict[str, Any]) -> str:
    unreadable = f" and {report['unreadable_count']} unreadable" if report["unreadable_count"] else ""
    return (
        f"{report['videos']} videos{unreadable} (split: {report['split']}), streamed at {report['fps']:g} fps; "
        f"{report['frames']} frames scored at {report['fps'] / report['every']:g} fps, with predictions held"
        + (", then smoothed with later ones" if report["postprocess"] else "")
    )


def _metric_table(report: dict[str, Any]) -> Table:
    return [("Metric", "Value"), *((name, shown(report[key], ".1%")) for key, name in _METRICS.items())]


def _class_table(report: dict[str, Any], classes: Sequence[str]) -> Table:
    rows = [
        (str(classes.index(name)), name, str(own["frames"]), f"{own['ap']:.1%}", f"{own['cap']:.1%}")
        for name, own in sorted(report["per_class"].items(), key=lambda item: item[1]["ap"])
    ]
    return [("Number", "Label", "Frames", "AP", "Calibrated AP"), *rows]


def _example_parts(scored: Sequence[ScoredVideo], model: Model, examples: int) -> list[str]:
    eventful = [each for each in scored if each.targets[:, 1:].any()]
    chosen = [eventful[i] for i in np.unique(np.linspace(0, len(eventful) - 1, examples).astype(int))]
    if not chosen:
        return []
    parts = [page.heading("Action scores"), page.paragraph("Blue marks the annotation, and orange is the score.")]
    for each in chosen:
        figure = timeline_figure(each, model.classes, model.fps)
        parts += [page.paragraph(Path(each.video.clip.path).name), page.image(png(figure), "Scores against time")]
    if attention := attention_figure(model, chosen[0]):
        parts += [
            page.heading("Attention over past frames"),
            page.paragraph(
                f"Where the newest chunk (right) looks, in the middle of the longest action of "
                f"{Path(chosen[0].video.clip.path).name}. Brighter is more. Each percentage is that chunk's share."
            ),
            page.image(png(attention), "Past frames, and the attention that each part of them gets"),
        ]
    return parts
