"""Chooses a threshold whose risk is at most alpha, except with probability delta.

It is fixed-sequence testing: the thresholds are tested in an order that is set before any data is seen, from the safest
on, and the walk ends at the first failure. To go too far it must pass the first unsafe threshold, which is one test at
level delta, so the number of thresholds costs nothing, and the risk need not be monotonic.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from praviC_jax.errors import require
from praviC_jax.shapes import Bool

#: Even in logits, from 1e-7 to 1 - 1e-7, because a confident model's scores crowd at both ends.
GRID = tuple(sorted({float(f"{score:.7g}") for score in expit(np.linspace(-16, 16, 1281))}))


class Calibration(NamedTuple):
    threshold: float
    errors: int  # At that threshold.
    clips: int


def require_enough(clips: int, alpha: float, delta: float) -> None:
    """Refuses so few clips that even no error among them would prove nothing."""
    needed = math.ceil(math.log(delta) / math.log1p(-alpha))
    require(
        clips >= needed,
        f"Showing a risk of at most {alpha:g} at delta={delta:g} takes at least {needed} independent clips (one per "
        f"group or video), and there are {clips}, so the threshold is unchanged. Add clips, or raise calibrate.alpha.",
    )


def choose_threshold(
    errors_at: Callable[[float], Bool[np.ndarray, "clips"]], alpha: float, delta: float, *, upward: bool = False
) -> Calibration:
    """Walks `GRID` down, or `upward` for a risk that is lowest at a low threshold, while an exact binomial test passes.

    `errors_at(threshold)` marks the clips, which must be independent, that go wrong at a threshold.
    """
    first, *rest = GRID if upward else GRID[::-1]
    errors = errors_at(first)
    kept = Calibration(first, int(errors.sum()), len(errors))
    require_enough(kept.clips, alpha, delta)
    allowed = np.count_nonzero(binom.cdf(np.arange(kept.clips + 1), kept.clips, alpha) <= delta) - 1
    require(
        kept.errors <= allowed,
        f"Even at the safest threshold, {first}, {kept.errors} of {kept.clips} clips go wrong, and a risk of {alpha:g} "
        f"allows {allowed}, so the threshold is unchanged. Add clips, raise calibrate.alpha, or improve the model.",
    )
    for threshold in rest:
        count = int(np.count_nonzero(errors_at(threshold)))
        if count > allowed:
            break
        kept = Calibration(threshold, count, kept.clips)
    return kept
