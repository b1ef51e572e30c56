"""Dropout with one mask per clip."""

import zlib

import flax.linen as nn
import jax
import jax.numpy as jnp

from praviC_jax.layers.context import context_of
from praviC_jax.shapes import Array, Float


class Dropout(nn.Module):
    """Active in training only. The mask is held over time, as noise would lift the loss's maximum over steps."""

    rate: float

    def __call__(self, x: Float[Array, "time batch ..."]) -> Float[Array, "time batch ..."]:
        keys = context_of(self).keys
        if keys is None or self.rate == 0:
            return x
        layer = zlib.crc32("/".join(self.path).encode())
        kept = jax.vmap(lambda key: jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - self.rate, x.shape[2:]))
        return jnp.where(kept(keys), x / (1 - self.rate), 0)
