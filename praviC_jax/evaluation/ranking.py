"""Which settings really differ: Friedman's test over the seeds, then Conover's for each pair."""

from typing import NamedTuple

import numpy as np
import scikit_posthocs
from scipy.stats import friedmanchisquare, rankdata

from praviC_jax.shapes import Float

LEVEL = 0.05
# scipy's test takes three settings, and with two seeds its chi-squared approximation means nothing.
_FEWEST = 3


class Ranking(NamedTuple):
    mean_ranks: Float[np.ndarray, "settings"]  # 1 is the best.
    p_values: Float[np.ndarray, "settings settings"]  # All 1 unless Friedman's test finds a difference.
    verdict: str


def rank(costs: Float[np.ndarray, "seeds settings"]) -> Ranking:
    """Ranks the settings, lowest cost first. Conover's p-values carry Holm's correction for the number of pairs."""
    seeds, settings = costs.shape
    mean_ranks, alike = rankdata(costs, axis=1).mean(0), np.ones((settings, settings))
    if min(seeds, settings) < _FEWEST:
        return Ranking(mean_ranks, alike, f"Too few runs to test: it takes {_FEWEST} seeds and {_FEWEST} settings")
    if (costs == costs[:, :1]).all():
        return Ranking(mean_ranks, alike, "All settings tie")
    p = friedmanchisquare(*costs.T).pvalue
    if not p < LEVEL:
        return Ranking(mean_ranks, alike, f"Friedman p = {p:.2g} over {seeds} seeds: no difference is shown")
    pairs = scikit_posthocs.posthoc_conover_friedman(costs, p_adjust="holm").to_numpy()
    return Ranking(mean_ranks, pairs, f"Friedman p = {p:.2g} over {seeds} seeds")
