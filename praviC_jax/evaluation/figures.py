"""The plots of an evaluation, and the style that all plots share.

They hold none of the user's text. Class names go in the page's tables, where any script shows as it should.
"""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from praviC_jax.evaluation.metrics import TradeOff
from praviC_jax.shapes import Int


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.6, 3.8), **options: Any
) -> tuple[Figure, list[Axes]]:
    """Returns a figure and its panels, each of `size` inches."""
    figure = Figure((size[0] * columns, size[1] * rows), dpi=110, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(alpha=0.25)
    return figure, panels


def png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def share_axis(axis: Axis, label: str) -> None:
    axis.set_label_text(label)
    axis.set_major_formatter(PercentFormatter(1))


def frame_axis(axis: Axis, label: str) -> None:
    axis.set_label_text(label)
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def trade_off_figure(curve: TradeOff, report: dict[str, Any]) -> Figure:
    """Accuracy at exit against mean exit frame, beside each of them against the threshold."""
    figure, (axes, by_threshold) = new_figure(1, 2)
    axes.plot(curve.mean_exit_frame, curve.accuracy_at_exit, label="Every threshold")
    label = "No threshold" if report["threshold"] is None else f"Threshold {report['threshold']:.7g}"
    axes.plot(report["mean_exit_frame"], report["accuracy_at_exit"], "o", color="black", label=label)
    axes.set_xlabel("Mean exit frame")
    share_axis(axes.yaxis, "Top-1 accuracy at exit")
    axes.legend()

    by_threshold.plot(curve.threshold, curve.accuracy_at_exit)
    by_threshold.set_xlabel("Threshold")
    share_axis(by_threshold.yaxis, "Top-1 accuracy at exit (solid)")
    frames = by_threshold.twinx()
    frames.plot(curve.threshold, curve.mean_exit_frame, color="C1", linestyle="--")
    frames.set_ylabel("Mean exit frame (dashed)")
    frames.spines["top"].set_visible(False)
    return figure


def exits_figure(report: dict[str, Any]) -> Figure:
    figure, (axes,) = new_figure(size=(7, 3.2))
    draw_exits(axes, [report], "C0")
    return figure


def draw_exits(axes: Axes, reports: Sequence[dict[str, Any]], colour: Any) -> None:
    """Draws the share of clips that exit at each frame, and after the last frame the share that never do."""
    counts = [sum(row) for row in itertools.zip_longest(*(report["exit_counts"] for report in reports), fillvalue=0)]
    undecided = sum(report["undecided_count"] for report in reports)
    total, width = max(sum(counts) + undecided, 1), max(1, len(counts) / 30)
    axes.stairs(np.divide(counts, total), np.arange(len(counts) + 1) - 0.5, fill=True, color=colour)
    axes.bar(len(counts) + width, undecided / total, width, color="silver", hatch="//", label="Undecided")
    ticks = MaxNLocator(6, integer=True).tick_values(0, max(1, len(counts) - 1))
    axes.set(xlabel="Exit frame", xticks=[tick for tick in ticks if tick < len(counts)])
    share_axis(axes.yaxis, "Clips")
    axes.legend()


def confusion_figure(counts: Int[np.ndarray, "labels answers"]) -> Figure:
    """The confusion matrix of many classes, by their numbers."""
    figure, (axes,) = new_figure(size=(9.6, 8.4))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    # The root keeps a rare mistake visible beside a full diagonal.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 1), interpolation="nearest")
    figure.colorbar(image, label="Share of the label's clips", format=PercentFormatter(1), shrink=0.6)
    axes.set(xlabel="Answer's number", ylabel="Label's number")
    axes.grid(False)
    return figure
