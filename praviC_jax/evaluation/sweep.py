"""The runs of a sweep, and their tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from praviC_jax.evaluation.report import METRICS, conditions
from praviC_jax.evaluation.tables import Table, markdown
from praviC_jax.shapes import Bool, Float

_COLUMNS = (
    "accuracy_at_exit",
    "mean_exit_frame",
    "undecided",
    "sensitivity",
    "specificity",
    "accuracy",
    "last_frame_accuracy",
    "net",
)


class Setting(NamedTuple):
    """What the runs that differ only by seed have in common."""

    loss: str
    lam: float

    def __str__(self) -> str:
        return f"{self.loss}, λ={self.lam:g}"

    def folder(self, seed: int) -> str:
        return f"{self.loss}-lambda{self.lam}-seed{seed}"


class Run(NamedTuple):
    setting: Setting
    seed: int
    report: dict[str, Any]
    history: list[dict[str, float]]


def by_setting(runs: Sequence[Run]) -> dict[Setting, list[Run]]:
    """Groups the runs, each group in the order of its seeds."""
    ordered = sorted(runs, key=lambda run: run.seed)
    settings = sorted({run.setting for run in runs}, key=lambda setting: (setting.loss, -setting.lam))
    return {setting: [run for run in ordered if run.setting == setting] for setting in settings}


def values(runs: Sequence[Run], metric: str) -> Float[np.ndarray, "runs"]:
    """Returns one metric of each run, with NaN where it is undefined."""
    return np.array([run.report[metric] for run in runs], float)


def pareto_optimal(costs: Float[np.ndarray, "points objectives"]) -> Bool[np.ndarray, "points"]:
    """Marks the points that no other beats on one cost without losing on another."""
    beats = (costs[:, None] <= costs).all(-1) & (costs[:, None] < costs).any(-1)
    return beats.sum(0) == 0


def run_rows(runs: Sequence[Run]) -> list[list[Any]]:
    """Returns a header, then each run's figures in full."""
    keys = [key for key in (*METRICS, "threshold", "fps", "frames", "views", "clips") if key in runs[0].report]
    ordered = [run for group in by_setting(runs).values() for run in group]
    return [["loss", "lambda", "seed", *keys], *([*r.setting, r.seed, *map(r.report.get, keys)] for r in ordered)]


def summary_table(runs: Sequence[Run]) -> Table:
    """Returns each setting's mean and, if there are several seeds, its range."""
    keys = [key for key in _COLUMNS if runs[0].report.get(key) is not None]

    def cell(group: list[Run], key: str) -> str:
        found, spec = values(group, key), METRICS[key][1]
        return f"{found.mean():{spec}}" + (f" ({found.min():{spec}} to {found.max():{spec}})" if found[1:].size else "")

    rows = [[s.loss, f"{s.lam:g}", *(cell(group, key) for key in keys)] for s, group in by_setting(runs).items()]
    return [["Loss", "λ", *(METRICS[key][0] for key in keys)], *rows]


def caption(runs: Sequence[Run]) -> str:
    seeds = ", ".join(map(str, sorted({run.seed for run in runs})))
    return f"Mean (lowest to highest) over the seeds {seeds}; {conditions(runs[0].report)}"


def describe(runs: Sequence[Run]) -> str:
    """Returns the summary as Markdown."""
    return f"{caption(runs)}:\n\n{markdown(summary_table(runs))}\n"
