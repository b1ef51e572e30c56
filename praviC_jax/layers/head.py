"""The mean of features over time (Eq. 9): over everything so far, or over the last `window` steps. All in float32."""

import jax.numpy as jnp
from jax import lax

from praviC_jax.layers.context import select
from praviC_jax.shapes import Array, Bool, Float, Int

Features = Float[Array, "steps batch features"]
Sums = Float[Array, "batch features"] | Float[Array, "batch window features"]


def clip_mean(features: Features, real: Bool[Array, "steps batch"]) -> Float[Array, "1 batch features"]:
    """Returns the offline mean over the real steps."""
    total = jnp.where(real[..., None], features, 0).sum(0, keepdims=True)
    return total / jnp.maximum(real.sum(0), 1)[:, None]


def running_mean(features: Features, window: int | None = None) -> Features:
    """Returns the mean at every step of a clip."""
    seen = jnp.arange(1, len(features) + 1)[:, None, None]
    if window is None or window >= len(features):
        return jnp.cumsum(features, 0) / seen
    sums = lax.reduce_window(features, 0.0, lax.add, (window, 1, 1), (1, 1, 1), [(window - 1, 0), (0, 0), (0, 0)])
    return sums / jnp.minimum(seen, window)


def empty_sums(batch: int, features: int, window: int | None) -> Sums:
    return jnp.zeros((batch, features) if window is None else (batch, window, features), jnp.float32)


def extend_mean(
    sums: Sums, features: Float[Array, "batch features"], step: Int[Array, "batch"]
) -> tuple[Sums, Float[Array, "batch features"]]:
    """Adds each stream's step number `step`, and returns what to keep and the mean."""
    sums = select(step == 0, jnp.zeros_like(sums), sums)
    if sums.ndim == 2:
        sums += features
        return sums, sums / (step[:, None] + 1)
    # Summed afresh: subtracting the oldest step would let rounding errors grow for ever.
    sums = jnp.concatenate([sums[:, 1:], features[:, None]], 1)
    return sums, sums.sum(1) / jnp.minimum(step[:, None] + 1, sums.shape[1])
