"""The temporal window: the only code that knows about history and first-frame replication.

Every window ends at the current step. With a span of 3 and a stride of 2:

    input    0 0|0 1 2 3 4      two copies of the first input go in front
    output       0   1   2      output j reads inputs 2j-2, 2j-1 and 2j

A stream is given whole strides, (1, 2) and then (3, 4), and finds the rest of each window in its history.
"""

import flax.linen as nn
import jax.numpy as jnp

from praviC_jax.layers.context import Video, context_of, select
from praviC_jax.shapes import Array, Int


class Window(nn.Module):
    """Extends its input in time, so that an unpadded window of this span and stride gives the right outputs.

    `padding` and `fill` apply offline only, where they go on both ends. Without `replicate`, the past of a stream that
    has just begun is returned as it was stored, for a caller that will not use it.
    """

    span: int
    stride: int = 1
    padding: int = 0
    fill: float = 0.0
    replicate: bool = True

    @nn.compact
    def __call__(self, x: Video) -> Video:
        context = context_of(self)
        if context.offline:
            if context.lengths is not None:  # A centred window would otherwise read a short clip's padding.
                x = jnp.where(context.real_steps(x)[..., None, None, None], x, self.fill)
            extended = jnp.pad(x, [(self.padding, self.padding)] + [(0, 0)] * (x.ndim - 1), constant_values=self.fill)
        elif context.first is not None:
            extended = self._continue_stream(x)
        else:
            extended = jnp.concatenate([x[:1]] * (self.span - 1) + [x])
            if context.streaming and self.span > self.stride:
                self.put_variable("history", "past", (x[0],) * (self.span - self.stride))
        context.record_stride(len(x), (len(extended) - self.span) // self.stride + 1, self.stride)
        return extended

    def _continue_stream(self, x: Video) -> Video:
        if self.span <= self.stride:
            return x[self.stride - self.span :]
        context = context_of(self)
        # Separate arrays, so that moving on in time copies as little as possible.
        stored: tuple[Array, ...] = self.get_variable("history", "past")
        # On a stream's first call all of `x` is its first input.
        past = [select(context.first, x[0], step) for step in stored]
        self.put_variable("history", "past", select(context.due, (*past, *x)[-len(stored) :], stored))
        return jnp.stack([*(past if self.replicate else stored), *x])

    def exchange(self, step: Array) -> Array:
        """For a span of 2: stores one step of a stream, and returns the one that was stored."""
        stored: Array = self.get_variable("history", "past")[0]
        self.put_variable("history", "past", (select(context_of(self).due, step, stored),))
        return stored


def recent_steps(x: Video, span: int, seen: Int[Array, "batch"]) -> list[Video]:
    """Returns the window that ends at the one step in `x`. Call it from a compact module.

    The first input is repeated as the past is read, and not as it is stored. So the past moves on as the very same
    arrays, which need no copy.
    """
    stored, steps = x[0], [x[0]]
    for lag in range(1, span):
        stored = Window(2).exchange(stored)
        steps.append(select(seen < lag, steps[-1], stored))
    return [step[None] for step in reversed(steps)]


class Delay(nn.Module):
    """Gives its input `steps` later, repeating the first one until then. Offline it does nothing."""

    steps: int = 1

    @nn.compact
    def __call__(self, x: Video) -> Video:
        return Window(self.steps + 1)(x)[: len(x)]
