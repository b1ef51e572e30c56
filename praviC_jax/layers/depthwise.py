"""Depthwise convolution as shifted multiply-adds, with a backward rule in the same style.

XLA's grouped convolution is some 70 times slower on a CPU. Its own gradient of the multiply-adds pads and reduces
once for every tap, so that is written out here as well.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from praviC_jax.errors import require
from praviC_jax.layers.backend import materialise
from praviC_jax.layers.context import Triple, Video
from praviC_jax.shapes import Array, Bool, Float

Kernel = Float[Array, "time height width channels"]

# The kernel's gradient sums this many parts of a batch element-wise, which vectorises, before it reduces.
_MAX_PARTS = 8
# Each multiply-add of a sum waits for the one before, so a longer sum is split into chains that can overlap.
_CHAIN = 9


def extent(x: Video) -> Triple:
    """Returns (time, height, width)."""
    return x.shape[0], x.shape[2], x.shape[3]


def pad_once(x: Video, padding: Sequence[tuple[int, int]], fill: float = 0.0) -> Video:
    """Pads time, height and width. Storing the result keeps XLA from repeating the bounds checks in every tap."""
    time, height, width = ((*sides, 0) for sides in padding)
    return materialise(lax.pad(x, np.array(fill, x.dtype), [time, (0, 0, 0), height, width, (0, 0, 0)]))


def pad_frames(x: Video, padding: Sequence[int], fill: float = 0.0) -> Video:
    """Pads height and width, equally on both sides."""
    return pad_once(x, [(0, 0), *((p, p) for p in padding)], fill)


def taps(x: Video, kernel: Sequence[int], stride: Triple, dilation: Triple = (1, 1, 1)) -> list[Video]:
    """Returns what each position of an unpadded window reads, in row-major order."""
    size = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in zip(extent(x), kernel, stride, dilation, strict=True)]
    require(size[0] > 0, "The clip is too short for this offline network. Give it more frames.")
    require(min(size) > 0, "The frames are too small for this network. Choose a larger size.")
    return [_crop(x, offset, size, stride) for offset in _offsets(kernel, dilation)]


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def frame_taps(
    x: Video, kernel: Kernel, totals: Bool[Array, "batch"], stride: Triple, padding: tuple[int, ...], dilation: Triple
) -> list[Video]:
    """Convolves every frame with each time tap or, for the marked streams, with the sum of the taps up to it."""
    span = len(kernel)
    shares = jnp.where(totals[:, None, None], np.tri(span, dtype=np.float32), np.eye(span, dtype=np.float32))
    parts = [shares[:, :, tap, None, None, None] * kernel[tap] for tap in range(span)]
    # Stored, or the choice would be made again for every weight in the innermost loop.
    chosen = materialise(functools.reduce(lax.add, parts))
    reads = taps(pad_frames(x, padding), (1, *kernel.shape[1:3]), stride, dilation)
    return [weighted_sum(reads, rows(chosen[:, tap], len(chosen))) for tap in range(span)]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def depthwise(x: Video, kernel: Kernel, stride: Triple, padding: tuple[int, int], dilation: Triple) -> Video:
    """Convolves each channel with its own kernel. `padding` is spatial; time is not padded."""
    return _forward(x, kernel, stride, padding, dilation)[0]


def _forward(
    x: Video, kernel: Kernel, stride: Triple, padding: tuple[int, int], dilation: Triple
) -> tuple[Video, tuple[Video, Kernel]]:
    padded = pad_frames(x, padding)
    return weighted_sum(taps(padded, kernel.shape[:3], stride, dilation), rows(kernel)), (padded, kernel)


def _backward(
    stride: Triple, padding: tuple[int, int], dilation: Triple, saved: tuple[Video, Kernel], gradient: Video
) -> tuple[Video, Kernel]:
    padded, kernel = saved
    gradient = materialise(gradient)
    offsets = _offsets(kernel.shape[:3], dilation)
    margin = (0, *padding)
    size = [n - 2 * p for n, p in zip(extent(padded), margin, strict=True)]
    return (
        _input_gradient(gradient, kernel, offsets - margin, stride, size),
        _kernel_gradient(gradient, padded, offsets, stride).reshape(kernel.shape).astype(kernel.dtype),
    )


depthwise.defvjp(_forward, _backward)


def _input_gradient(gradient: Video, kernel: Kernel, offsets: np.ndarray, stride: Triple, size: Sequence[int]) -> Video:
    """A tap reads only inputs of one phase of the stride, so each phase is a small convolution of its own."""
    shifts, phases = np.divmod(offsets, stride)
    count = -(-np.array(size) // stride)
    before = shifts.max(0)
    after = count - shifts.min(0) - extent(gradient)
    padded = pad_once(gradient, list(zip(before.tolist(), after.tolist(), strict=True)))
    weights = rows(kernel)
    results = []
    for phase in np.ndindex(*stride):
        chosen = np.flatnonzero((phases == phase).all(1))
        reads = [_crop(padded, before - shifts[tap], count) for tap in chosen]
        zeros = jnp.zeros_like(_crop(padded, (0, 0, 0), count))
        results.append(weighted_sum(reads, [weights[tap] for tap in chosen]) if reads else zeros)
    stacked = jnp.stack(materialise(results)).reshape(*stride, *results[0].shape)
    time, height, width = count * stride
    woven = stacked.transpose(3, 0, 4, 5, 1, 6, 2, 7).reshape(time, gradient.shape[1], height, width, -1)
    return _crop(woven, (0, 0, 0), size)


def _kernel_gradient(gradient: Video, padded: Video, offsets: np.ndarray, stride: Triple) -> Float[Array, "taps c"]:
    batch, channels = gradient.shape[1], gradient.shape[-1]
    part = batch // max(parts for parts in range(1, _MAX_PARTS + 1) if batch % parts == 0)
    size = extent(gradient)
    time, height, width = ((n - 1) * s + 1 for n, s in zip(size, stride, strict=True))

    def one_tap(offset: Array) -> Array:
        products = []
        for start in range(0, batch, part):
            corner = (offset[0], start, offset[1], offset[2], 0)
            read = lax.dynamic_slice(
                padded, corner, (time, part, height, width, channels), allow_negative_indices=False
            )
            products.append(_crop(read, (0, 0, 0), size, stride) * gradient[:, start : start + part])
        total = functools.reduce(operator.add, products).reshape(-1, channels)
        return jnp.dot(jnp.ones(len(total), total.dtype), total, preferred_element_type=jnp.float32)

    return lax.map(one_tap, jnp.asarray(offsets))


def _offsets(kernel: Sequence[int], dilation: Triple) -> np.ndarray:
    return np.array(list(itertools.product(*map(range, kernel)))) * dilation


def _crop(x: Video, start: Iterable[int], size: Iterable[int], stride: Triple = (1, 1, 1)) -> Video:
    t, h, w = begin = [int(value) for value in start]
    t_end, h_end, w_end = (b + (int(n) - 1) * s + 1 for b, n, s in zip(begin, size, stride, strict=True))
    end = (t_end, x.shape[1], h_end, w_end, x.shape[4])
    return lax.slice(x, (t, 0, h, w, 0), end, (stride[0], 1, *stride[1:], 1))


def rows(kernel: Array, batch: int = 1) -> list[Array]:
    """Splits a kernel, or one for each stream, into vectors along its last axis that broadcast against a video."""
    flat = kernel.reshape(1, batch, 1, -1, kernel.shape[-1])
    return [lax.slice_in_dim(flat, tap, tap + 1, axis=3) for tap in range(flat.shape[3])]


def weighted_sum(reads: Sequence[Video], weights: Sequence[Array]) -> Video:
    """Sums in float32, as a library's convolution would: bfloat16 would round after every tap."""
    wide = ([lax.convert_element_type(x, np.float32) for x in arrays] for arrays in (reads, weights))
    terms = list(map(lax.mul, *wide))
    chains = [functools.reduce(lax.add, terms[start : start + _CHAIN]) for start in range(0, len(terms), _CHAIN)]
    return functools.reduce(lax.add, chains).astype(reads[0].dtype)
