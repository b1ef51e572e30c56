"""Chooses the fastest way to compute each operation for the back end at hand. All ways give the same result."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from praviC_jax.layers.backend import materialise, on_cpu
from praviC_jax.layers.context import Triple, Video
from praviC_jax.layers.depthwise import depthwise, pad_frames, rows, taps, weighted_sum
from praviC_jax.shapes import Array, Float


# Compiled on its own so that layers of one shape are traced once.
@functools.partial(jax.jit, static_argnames=("stride", "padding", "dilation", "groups"))
def convolve(
    x: Video,
    kernel: Float[Array, "time height width inputs_per_group outputs"],
    stride: Triple = (1, 1, 1),
    padding: tuple[int, int] = (0, 0),
    dilation: Triple = (1, 1, 1),
    groups: int = 1,
) -> Video:
    """Convolves with symmetric spatial `padding`. Time is not padded: `Window` does that."""
    one_step = len(x) - (len(kernel) - 1) * dilation[0] <= stride[0]
    frames = functools.partial(taps, x, (len(kernel), 1, 1), (stride[0], 1, 1), dilation)
    spatial = functools.partial(_convolve_frames, stride=stride[1:], padding=padding, dilation=dilation[1:])
    if groups == x.shape[-1] == kernel.shape[-1]:
        if on_cpu() or one_step:
            return depthwise(x, kernel[:, :, :, 0], stride, padding, dilation)
        return functools.reduce(lax.add, map(functools.partial(spatial, groups=groups), frames(), kernel))
    if groups > 1:
        pairs = zip(jnp.split(x, groups, -1), jnp.split(kernel, groups, -1), strict=True)
        return jnp.concatenate([convolve(*pair, stride, padding, dilation) for pair in pairs], -1)
    if on_cpu() and one_step and x.shape[-1] == 3 and kernel[..., 0].size <= 27:
        # A stem's three channels are too few for XLA's convolution to vectorise.
        reads = taps(pad_frames(x, padding), kernel.shape[:3], stride, dilation)
        planes = [plane for read in reads for plane in jnp.split(read, 3, -1)]
        return materialise(weighted_sum(planes, rows(kernel)))
    if on_cpu() or one_step or len(kernel) == 1:
        joined = jnp.moveaxis(kernel, 0, 2).reshape(*kernel.shape[1:3], -1, kernel.shape[-1])
        return spatial(jnp.concatenate(frames(), -1), joined)
    sides = [(p, p) for p in (0, *padding)]
    return lax.conv_general_dilated(x, kernel, stride, sides, None, dilation, ("DNHWC", "DHWIO", "DNHWC"))


def _convolve_frames(
    x: Video,
    kernel: Float[Array, "height width inputs_per_group outputs"],
    stride: tuple[int, ...],
    padding: tuple[int, int],
    dilation: tuple[int, ...],
    groups: int = 1,
) -> Video:
    if kernel.shape[:2] == (1, 1) and padding == (0, 0) and groups == 1:
        x = x[:, :, :: stride[0], :: stride[1]]
        return (x.reshape(-1, x.shape[-1]) @ kernel[0, 0]).reshape(*x.shape[:-1], -1)
    sides = [(p, p) for p in padding]
    images = x.reshape(-1, *x.shape[2:])
    y = lax.conv_general_dilated(images, kernel, stride, sides, None, dilation, ("NHWC", "HWIO", "NHWC"), groups)
    return y.reshape(*x.shape[:2], *y.shape[1:])


@jax.jit
def spatial_mean(x: Video) -> Float[Array, "time batch channels"]:
    """Averages each frame, in float32."""
    time, batch, height, width, channels = x.shape
    if not on_cpu() or time > 1:
        return x.mean((2, 3), dtype=jnp.float32)
    # XLA's own CPU reduction is not vectorised across channels; its matrix product is.
    weights = jnp.full((batch, height * width), 1 / (height * width), jnp.float32)
    return jnp.einsum("bp,bpc->bc", weights, x.reshape(batch, -1, channels))[None]


def store_residual(x: Video) -> Video:
    """Stores a block's output. On a CPU, XLA would add up all of a stage's earlier residuals again in each block."""
    if not on_cpu():
        return x
    # LLVM unrolls a loop over a few channels and leaves it scalar, but vectorises one over a whole row.
    return materialise(x.reshape(*x.shape[:3], -1) if x.shape[-1] < 32 else x).reshape(x.shape)
