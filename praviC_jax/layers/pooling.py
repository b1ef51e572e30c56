"""Pooling over a temporal window, and squeeze-and-excitation."""

import functools
import math
from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import lax

from praviC_jax.layers.backend import materialise
from praviC_jax.layers.context import Triple, Video, context_of
from praviC_jax.layers.convolution import triple
from praviC_jax.layers.depthwise import pad_frames, taps
from praviC_jax.layers.head import clip_mean
from praviC_jax.layers.lowering import spatial_mean
from praviC_jax.layers.window import Window


class _Pool(nn.Module):
    kernel: int | Triple
    stride: int | Triple = 1
    padding: int | Triple = 0

    def _reduce(self, x: Video, combine: Callable[[Video, Video], Video], fill: float) -> Video:
        kernel, stride, padding = triple(self.kernel), triple(self.stride), triple(self.padding)
        x = Window(kernel[0], stride[0], padding[0], fill)(x)
        x = functools.reduce(combine, taps(x, (kernel[0], 1, 1), (stride[0], 1, 1)))
        x = pad_frames(x, padding[1:], fill)
        return functools.reduce(combine, taps(x, (1, *kernel[1:]), (1, *stride[1:])))


class MaxPool(_Pool):
    """Max pooling. Sizes are as for `Conv`, but `padding` defaults to none."""

    @nn.compact
    def __call__(self, x: Video) -> Video:
        return self._reduce(x, lax.max, -math.inf)


class AvgPool(_Pool):
    """Average pooling, in which the padding counts as zeros."""

    @nn.compact
    def __call__(self, x: Video) -> Video:
        return self._reduce(x, lax.add, 0.0) / math.prod(triple(self.kernel))


class SqueezeExcitation(nn.Module):
    """Gates channels by their means: those of each frame alone or, offline, those of the whole clip."""

    hidden: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        context = context_of(self)
        x = materialise(x)  # It is read twice, and XLA would compute it twice.
        means = spatial_mean(x)
        if context.offline:
            means = clip_mean(means, context.real_steps(x))
        hidden = nn.relu(nn.Dense(self.hidden, name="squeeze")(means))
        gate = nn.sigmoid(nn.Dense(x.shape[-1], name="excite")(hidden))
        return x * materialise(jnp.expand_dims(gate, (2, 3)).astype(x.dtype))
