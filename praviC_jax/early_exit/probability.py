"""Eq. 3 to 6: a clip's probability and its expected exit time. All take log scores, with time as the first axis."""

import jax.numpy as jnp
from jax import lax

from praviC_jax.shapes import Array, Bool, Float

Steps = Float[Array, "steps ..."]
Mask = Bool[Array, "steps ..."]


def peak(values: Steps, real: Mask | bool = True) -> Float[Array, "..."]:
    """Returns the maximum over the real steps (Eq. 3). Step 0 always counts, so that an empty clip stays finite."""
    return jnp.where(real, values, values[0]).max(0)


def _share_exited(log_scores: Steps, real: Mask | bool) -> Steps:
    """Returns m_t / m_n: the probability of having exited by step t, for a uniformly drawn threshold."""
    running = lax.cummax(jnp.where(real, log_scores, log_scores[0]), axis=0)
    return jnp.exp(running - running[-1])


def exit_time(log_scores: Steps, real: Mask | bool = True) -> Float[Array, "..."]:
    """Returns the expected exit step (Eq. 4). From the last real step on, the terms are zero."""
    return (1 - _share_exited(log_scores, real)).sum(0)


def normalised_exit_time(log_scores: Steps, real: Mask | bool = True) -> Float[Array, "..."]:
    """Returns NET (Eq. 6), which is 0 for a clip of one step."""
    steps = jnp.broadcast_to(real, log_scores.shape).sum(0)
    return exit_time(log_scores, real) / jnp.maximum(steps - 1, 1)
