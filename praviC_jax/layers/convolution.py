"""3D convolution over a temporal window, with its batch norm folded in."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from praviC_jax.layers.context import Triple, Video, context_of
from praviC_jax.layers.depthwise import frame_taps, rows, weighted_sum
from praviC_jax.layers.lowering import convolve
from praviC_jax.layers.norm import BatchNorm, affine
from praviC_jax.layers.window import Window, recent_steps
from praviC_jax.shapes import Array


def triple(value: int | Triple) -> Triple:
    return (value, value, value) if isinstance(value, int) else (value[0], value[1], value[2])


class Conv(nn.Module):
    """Convolution, followed by batch norm if `norm` is set. Sizes are (time, height, width), or one int for all.

    `padding` is symmetric, as in PyTorch, and defaults to half the window. Its time part applies offline only.
    The kernel is stored as [time, height, width, inputs / groups, features].
    """

    features: int
    kernel: int | Triple = 1
    stride: int | Triple = 1
    padding: int | Triple | None = None
    dilation: int | Triple = 1
    groups: int = 1
    bias: bool = False
    norm: bool = False
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: Video) -> Video:
        context = context_of(self)
        context.convolutions[self.path] = self.epsilon
        if self.has_variable("folded", "weights"):
            folded: tuple[Array, Array | None] = self.get_variable("folded", "weights")
            return self._convolve(x, jnp.moveaxis(folded[0], 2, 0), folded[1])
        shape = (*triple(self.kernel), x.shape[-1] // self.groups, self.features)
        kernel = self.param("kernel", nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform"), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,)) if self.bias else None
        if not self.norm:
            return self._convolve(x, kernel, bias)
        norm = BatchNorm(self.features, self.epsilon, name="norm")
        if context.prefix is not None:
            return norm(self._convolve(x, kernel, bias))
        return self._convolve(x, *_fold(kernel, bias, *affine(*norm.stored, self.epsilon)))

    @nn.nowrap
    def _convolve(self, x: Video, kernel: Array, bias: Array | None) -> Video:
        stride, dilation, kernel = triple(self.stride), triple(self.dilation), kernel.astype(x.dtype)
        reach = [(k - 1) * d for k, d in zip(triple(self.kernel), dilation, strict=True)]
        padding = tuple(r // 2 for r in reach) if self.padding is None else triple(self.padding)
        geometry = (stride, padding[1:], dilation, self.groups)
        context = context_of(self)
        streams_depthwise = context.streaming and kernel.shape[3:] == (1, x.shape[-1]) and self.groups > 1
        only_in_time = not any((*reach[1:], *padding[1:])) and stride == dilation == (1, 1, 1)
        if streams_depthwise and only_in_time and context.seen is not None:
            y = weighted_sum(recent_steps(x, len(kernel), context.seen), rows(kernel))
        elif streams_depthwise and stride[0] == 1:
            y = self._add_partial_sums(x, kernel[:, :, :, 0], stride, padding[1:], dilation)
        elif reach[0] or padding[0] or stride[0] > 1:
            y = convolve(Window(reach[0] + 1, stride[0], padding[0])(x), kernel, *geometry)
        else:
            y = convolve(x, kernel, *geometry)
        return y if bias is None else y + bias.astype(y.dtype)

    @nn.nowrap
    def _add_partial_sums(
        self, x: Video, kernel: Array, stride: Triple, padding: tuple[int, ...], dilation: Triple
    ) -> Video:
        """A streaming depthwise convolution by Horner's rule: each tap's result is delayed and added to the next.

        Partial sums are smaller than past inputs, and XLA can update them in place as long as no output needs a new
        one. So a stream that has just begun gives its first input the running totals of the taps' weights instead.
        """
        first = context_of(self).first
        first = jnp.zeros(x.shape[1], bool) if first is None else first
        y, *later = frame_taps(x, kernel, first, stride, padding, dilation)
        for term in later:
            delayed = Window(dilation[0] + 1, replicate=False)(y)[: len(x)]
            y = term + jnp.where(first[:, None, None, None], 0, delayed)
        return y


def fold_variables(flat: dict[tuple[str, ...], Any], path: tuple[str, ...], epsilon: float, dtype: Any) -> None:
    """In flattened variables, replaces those of the `Conv` at `path` with its `folded` weights."""
    kernel, bias = flat.pop(("params", *path, "kernel")), flat.pop(("params", *path, "bias"), None)
    if ("params", *path, "norm", "scale") in flat:
        scale, shift = (flat.pop(("params", *path, "norm", name)) for name in ("scale", "bias"))
        mean, var = (flat.pop(("batch_stats", *path, "norm", name)) for name in ("mean", "var"))
        kernel, bias = _fold(kernel, bias, *affine(scale, shift, mean, var, epsilon))
    # In the order in which `convolve` joins the time taps, so that no step has to transpose its weights.
    flat["folded", *path, "weights"] = kernel.transpose(1, 2, 0, 3, 4).astype(jnp.dtype(dtype)), bias


def _fold(kernel: Array, bias: Array | None, factor: Array, shift: Array) -> tuple[Array, Array]:
    return kernel * factor, shift if bias is None else bias * factor + shift
