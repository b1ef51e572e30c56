"""The plot of one source's scores over time."""

import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from praviC_jax.files import replace_file
from praviC_jax.serving.display import COLOURS, leading_classes, printable
from praviC_jax.serving.timeline import Timeline


@matplotlib.rc_context({"text.parse_math": False, "text.usetex": False})
def plot_timeline(timeline: Timeline, title: str, path: Path) -> None:
    """Draws the classes with the highest peaks, the threshold, and the exit or the events."""
    figure = Figure(figsize=(8, 3.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    scores = np.stack(timeline.scores)
    colours, legend = {}, []
    for index, colour in zip(leading_classes(scores.max(0), len(COLOURS)), COLOURS, strict=False):
        name = timeline.classes[index]
        (line,) = axes.plot(timeline.times, scores[:, index], color=colour, marker="." if len(scores) < 50 else "")
        colours[name] = colour
        legend.append((line, printable(name, 32)))
    for event in timeline.events:
        axes.axvspan(event.start, event.end or 0, color=colours.get(event.label, "grey"), alpha=0.15, linewidth=0)
    if timeline.threshold is not None:
        line = axes.axhline(timeline.threshold, color="grey", linestyle=":")
        legend.append((line, f"threshold {timeline.threshold:.3g}"))
    if timeline.exit:
        time, label = timeline.exit
        legend.append((axes.axvline(time, color="black", linestyle="--"), f"exit: {printable(label, 26)}"))
    merged = f"highest score in {timeline.span} predictions"
    axes.set(xlabel="seconds", ylabel="score" if timeline.span == 1 else merged, ylim=(-0.03, 1.03))
    axes.set_title(printable(title, 60), fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*zip(*legend, strict=True), loc="outside right center", frameon=False)
    with replace_file(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(partial)
