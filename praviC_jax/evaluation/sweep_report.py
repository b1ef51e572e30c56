"""The files that a sweep leaves: its tables, the paper's plots, and one page that gathers them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from scikit_posthocs import critical_difference_diagram

from praviC_jax.evaluation import page
from praviC_jax.evaluation.figures import draw_exits, frame_axis, new_figure, png, share_axis
from praviC_jax.evaluation.ranking import LEVEL, rank
from praviC_jax.evaluation.report import METRICS
from praviC_jax.evaluation.sweep import (
    Run,
    Setting,
    by_setting,
    caption,
    describe,
    pareto_optimal,
    run_rows,
    summary_table,
    values,
)
from praviC_jax.evaluation.tables import write_bytes, write_csv, write_text

Groups = dict[Setting, list[Run]]

# An accuracy and its earliness: the paper's pair, and the pair that a user gets.
_PAIRS = (("accuracy", "net"), ("accuracy_at_exit", "mean_exit_frame"))


def write_sweep(runs: Sequence[Run], folder: Path) -> None:
    """Writes `sweep.csv`, `sweep.md`, `sweep.html` and a PNG of each plot."""
    write_csv(folder / "sweep.csv", run_rows(runs))
    write_text(folder / "sweep.md", describe(runs))
    plots = {
        "lambda": (_against_lambda, "Accuracy and earliness against λ", "Lines are means; bands span the seeds."),
        "pareto": (_pareto, "Pareto front", "One point per run. No run beats one on the line in both respects."),
        "ranks": (
            _critical_differences,
            "Critical differences",
            f"Mean rank over the seeds; 1 is the best. A bar joins settings that are not shown to differ at {LEVEL}, "
            "by Friedman's test and then Conover's with Holm's correction.",
        ),
        "training": (_net_in_training, "NET during training", "On the training clips, as a mean over the seeds."),
        "exits": (_exits, "Exit frames", "All seeds together."),
    }
    parts = [page.paragraph(f"{caption(runs)}."), page.table(summary_table(runs))]
    for name, (draw, title, note) in plots.items():
        image = png(draw(by_setting(runs)))
        write_bytes(folder / f"sweep_{name}.png", image)
        parts += [page.heading(title), page.paragraph(note), page.image(image, title)]
    write_text(folder / "sweep.html", page.document("Sweep", parts))


def _colours(groups: Groups) -> dict[Setting, tuple[float, ...]]:
    palette = colormaps["tab10" if len(groups) <= 10 else "tab20"]
    return {setting: palette(index % palette.N) for index, setting in enumerate(groups)}


def _against_lambda(groups: Groups) -> Figure:
    figure, panels = new_figure(2, 2)
    for axes, metric in zip(panels, (metric for pair in _PAIRS for metric in pair), strict=True):
        for loss in dict.fromkeys(setting.loss for setting in groups):
            lambdas = [setting.lam for setting in groups if setting.loss == loss]
            found = np.array([values(groups[Setting(loss, lam)], metric) for lam in lambdas])
            (line,) = axes.plot(lambdas, found.mean(1), marker="o", label=loss)
            axes.fill_between(lambdas, found.min(1), found.max(1), color=line.get_color(), alpha=0.2, linewidth=0)
            axes.vlines(lambdas, found.min(1), found.max(1), color=line.get_color(), alpha=0.5)
        axes.set(xlabel="λ", ylabel=METRICS[metric][0])
        if "accuracy" in metric:
            share_axis(axes.yaxis, METRICS[metric][0])
    panels[0].legend(title="Loss")
    return figure


def _pareto(groups: Groups) -> Figure:
    figure, panels = new_figure(1, 2)
    runs, colours = [run for group in groups.values() for run in group], _colours(groups)
    for axes, (accuracy, earliness) in zip(panels, _PAIRS, strict=True):
        for setting, group in groups.items():
            axes.scatter(
                values(group, earliness), 1 - values(group, accuracy), color=colours[setting], label=str(setting)
            )
        costs = np.stack([values(runs, earliness), 1 - values(runs, accuracy)], 1)
        front = np.unique(costs[pareto_optimal(costs)], axis=0)
        axes.plot(*front.T, "o-", color="black", linewidth=1, markersize=11, fillstyle="none", label="Pareto front")
        axes.set_xlabel(METRICS[earliness][0])
        share_axis(axes.yaxis, METRICS[accuracy][0].replace("accuracy", "error"))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _critical_differences(groups: Groups) -> Figure:
    figure, panels = new_figure(4, 1, size=(9, 1.2 + 0.2 * len(groups)), gridspec_kw={"hspace": 0.15})
    names = list(map(str, groups))
    palette = dict(zip(names, _colours(groups).values(), strict=True))
    for axes, metric in zip(panels, (metric for pair in _PAIRS for metric in pair), strict=True):
        found = np.stack([values(group, metric) for group in groups.values()], 1)
        ranking = rank(np.nan_to_num(-found if "accuracy" in metric else found))
        ranks, p_values = pd.Series(ranking.mean_ranks, names), pd.DataFrame(ranking.p_values, names, names)
        critical_difference_diagram(ranks, p_values, alpha=LEVEL, ax=axes, color_palette=palette, text_h_margin=0.1)
        axes.set_title(f"{METRICS[metric][0]}. {ranking.verdict}.", fontsize="medium")
        axes.set(xlim=(0.8, len(names) + 0.2), xticks=range(1, len(names) + 1))
        axes.spines["top"].set_visible(True)
        axes.grid(False)
    return figure


def _net_in_training(groups: Groups) -> Figure:
    figure, (axes,) = new_figure(size=(8, 4))
    for (setting, group), colour in zip(groups.items(), _colours(groups).values(), strict=True):
        net = np.mean([[record["net"] for record in run.history] for run in group], 0)
        axes.plot([record["epoch"] for record in group[0].history], net, marker=".", color=colour, label=str(setting))
    frame_axis(axes.xaxis, "Epoch")
    axes.set_ylabel("NET")
    figure.legend(loc="outside right upper")
    return figure


def _exits(groups: Groups) -> Figure:
    columns = min(len(groups), 2 if len(groups) == 4 else 3)
    figure, panels = new_figure(-(-len(groups) // columns), columns, size=(4, 2.8), sharey=True)
    for axes, (setting, group), colour in zip(panels, groups.items(), _colours(groups).values(), strict=False):
        draw_exits(axes, [run.report for run in group], colour)
        axes.set_title(str(setting))
    for axes in panels[len(groups) :]:
        axes.remove()
    return figure
