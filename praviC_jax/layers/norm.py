"""Batch norm that never lets a later frame change an earlier output at inference."""

import flax.linen as nn
import jax.numpy as jnp
from jax import lax

from praviC_jax.layers.context import Video, context_of
from praviC_jax.shapes import Array, Float

Channels = Float[Array, "channels"]


def affine(scale: Channels, bias: Channels, mean: Channels, var: Channels, epsilon: float) -> tuple[Channels, Channels]:
    """Returns the factor and the shift that batch norm amounts to."""
    factor = scale * (var + epsilon) ** -0.5
    return factor, bias - mean * factor


class BatchNorm(nn.Module):
    """Uses stored statistics or, in a `prefix` training pass, those of the clips' first real frames on all devices."""

    features: int
    epsilon: float = 1e-5
    momentum: float = 0.9

    def setup(self) -> None:
        self.scale = self.param("scale", nn.initializers.ones, (self.features,))
        self.bias = self.param("bias", nn.initializers.zeros, (self.features,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, self.features)
        self.var = self.variable("batch_stats", "var", jnp.ones, self.features)

    def __call__(self, x: Video) -> Video:
        mean, var = self.stored[2:] if context_of(self).prefix is None else self._measure(x)
        factor, shift = affine(self.scale, self.bias, mean, var, self.epsilon)
        return (x * factor + shift).astype(x.dtype)

    @property
    def stored(self) -> tuple[Channels, Channels, Channels, Channels]:
        return self.scale, self.bias, self.mean.value, self.var.value

    def _measure(self, x: Video) -> tuple[Channels, Channels]:
        context = context_of(self)
        counted = context.real_steps(x, context.prefix).astype(jnp.float32)
        x = x.astype(jnp.float32)
        moments = [jnp.einsum("tb,tbc->c", counted, power.mean((2, 3))) for power in (x, x * x)]
        sums = (counted.sum(), *moments)
        count, total, squares = lax.psum(sums, context.axis_name) if context.axis_name else sums
        mean = total / jnp.maximum(count, 1)
        var = jnp.maximum(squares / jnp.maximum(count, 1) - mean**2, 0)
        rate = jnp.where(count > 0, 1 - self.momentum, 0)
        self.mean.value += rate * (mean - self.mean.value)
        self.var.value += rate * (var - self.var.value)
        return mean, var
