"""MViTv2's block of pooling attention, and the variants that E2E-LOAD makes of it.

Tokens are [batch, time, n, width], where n counts a square grid of patches, after one CLS token if there is one.
Queries, keys and values are [batch, heads, time, n, d]. A block is three steps, so that a stream can cache between
them: `queries` and `keys_values`, then `attend`, then `finish`. The network gives the weights their first values.
"""

import functools
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange

from praviC_jax.layers.depthwise import pad_once, taps
from praviC_jax.layers.lowering import convolve
from praviC_jax.layers.relative_positions import PositionTable, resize, spatial_scores, table_rows, table_scores
from praviC_jax.shapes import Array, Float, Int

Tokens = Float[Array, "batch time n width"]
Heads = Float[Array, "batch heads time n d"]
Weights = Float[Array, "batch heads time n key_time key_n"]
#: How many steps each key lies before each query. Negative ages are masked.
Ages = Int[Array, "#batch time key_time"]
#: Over time, then over both spatial axes.
Stride = tuple[int, int]
#: In training, a uniform number for each row and residual branch. Below the rate `drop_path`, it drops the branch.
Draws = Float[Array, "batch 2"] | None

MLP_RATIO = 4

Norm = functools.partial(nn.LayerNorm, epsilon=1e-6, use_fast_variance=False)


def grid_of(n: int) -> tuple[int, int]:
    """Returns how many of n tokens are CLS, and the side of the patch grid. A lone token counts as a patch."""
    side = math.isqrt(n)
    return n - side * side, side


def on_grid(function: Callable[[Array], Array], x: Tokens) -> Tokens:
    """Applies `function` to the patches as [time, batch, height, width, channels]. CLS passes by."""
    cls, side = grid_of(x.shape[2])
    grid = function(rearrange(x[:, :, cls:], "b t (y x) c -> t b y x c", y=side))
    patches = rearrange(grid, "t b y x c -> b t (y x) c")
    return jnp.concatenate([x[:, :, :cls], patches], axis=2) if cls else patches


class Pooling(nn.Module):
    """A depthwise convolution that all heads share, then a norm over each head."""

    heads: int
    stride: Stride
    duration: int

    @nn.compact
    def __call__(self, x: Tokens) -> Heads:
        kernel = self.param("kernel", nn.initializers.zeros, (self.duration, 3, 3, 1, x.shape[-1] // self.heads))
        in_time, in_space = self.stride

        def pool(grid: Array) -> Array:
            grid = jnp.pad(grid, [(self.duration // 2,) * 2] + [(0, 0)] * 4)
            strides = (in_time, in_space, in_space)
            return convolve(grid, jnp.tile(kernel, self.heads), strides, padding=(1, 1), groups=x.shape[-1])

        return Norm(name="norm")(split_heads(on_grid(pool, x), self.heads))


def split_heads(x: Tokens, heads: int) -> Heads:
    return rearrange(x, "b t n (h d) -> b h t n d", h=heads)


class Block(nn.Module):
    """Attention with spatial positions only. It drops whole residual branches at the rate `drop_path`."""

    width: int
    heads: int
    stride: Stride = (1, 1)
    kv_stride: Stride = (1, 1)
    drop_path: float = 0.0

    def setup(self) -> None:
        self.norm1, self.norm2 = Norm(), Norm()
        self.query, self.key, self.value, self.output, self.widen = (nn.Dense(self.width) for _ in range(5))
        self.expand, self.contract = nn.Dense(MLP_RATIO * self.width), nn.Dense(self.width)
        self.pool_query = Pooling(self.heads, self.stride, self.duration)
        self.pool_key, self.pool_value = (Pooling(self.heads, self.kv_stride, self.duration) for _ in range(2))
        self.vertical, self.horizontal, self.temporal = (PositionTable(self.width // self.heads) for _ in range(3))

    @property
    def duration(self) -> int:
        """The length in time of the pooling kernels."""
        return 1

    def __call__(self, x: Tokens, ages: Ages | None = None, draws: Draws = None) -> Tokens:
        skip, q = self.queries(x)
        attended, _ = self.attend(q, *self.keys_values(x), ages)
        return self.finish(skip, attended, draws)

    def queries(self, x: Tokens) -> tuple[Tokens, Heads]:
        """Returns the skip connection and the queries."""
        normed = self.norm1(x)
        skip = x if x.shape[-1] == self.width else self.widen(normed)
        if self.stride != (1, 1):
            skip = on_grid(functools.partial(_max_pool, stride=self.stride), skip)
        return skip, self.pool_query(self.query(normed))

    def keys_values(self, x: Tokens) -> tuple[Heads, Heads]:
        normed = self.norm1(x)
        return self.pool_key(self.key(normed)), self.pool_value(self.value(normed))

    def attend(self, q: Heads, k: Heads, v: Heads, ages: Ages | None = None) -> tuple[Tokens, Weights]:
        """Returns the projected output of attention, and its weights."""
        flat_q, flat_k, flat_v = (rearrange(x, "b h t n d -> b h (t n) d") for x in (q * q.shape[-1] ** -0.5, k, v))
        flat = jnp.einsum("bhqd,bhkd->bhqk", flat_q, flat_k, preferred_element_type=jnp.float32)
        scores = flat.reshape(*q.shape[:4], *k.shape[2:4]) + self.space_scores(q, k)[..., None, :]
        scores += self.time_scores(q, k, ages)[..., None]
        # The softmax divides after the product with the values, where there is far less to divide.
        # The barrier keeps XLA from taking the maximum over two short axes, which is far slower.
        flat = jax.lax.optimization_barrier(scores.reshape(flat.shape))
        odds = jnp.exp(flat - jax.lax.stop_gradient(flat.max(-1, keepdims=True)))
        total = odds.sum(-1, keepdims=True)
        mixed = jnp.einsum("bhqk,bhkd->bhqd", odds.astype(v.dtype), flat_v, preferred_element_type=jnp.float32) / total
        heads = mixed.astype(q.dtype).reshape(q.shape) + q
        return self.output(rearrange(heads, "b h t n d -> b t n (h d)")), (odds / total).reshape(scores.shape)

    def finish(self, skip: Tokens, attended: Tokens, draws: Draws = None) -> Tokens:
        """Adds the output of attention to the skip connection, then the MLP's."""
        x = skip + self.branch(attended, 0, draws)
        return x + self.branch(self.contract(_gelu(self.expand(self.norm2(x)))), 1, draws)

    def branch(self, x: Tokens, number: int, draws: Draws) -> Tokens:
        return x if draws is None else drop(x, self.drop_path, draws[:, number, None, None, None])

    def space_scores(self, q: Heads, k: Heads) -> Float[Array, "batch heads time n key_n"]:
        """Pairs with a CLS token get none."""
        (cls, side), (key_cls, key_side) = grid_of(q.shape[3]), grid_of(k.shape[3])
        length = max(side, key_side)
        scores = spatial_scores(q[:, :, :, cls:], self.vertical(length), self.horizontal(length), key_side)
        return jnp.pad(scores, [(0, 0)] * 3 + [(cls, 0), (key_cls, 0)])

    def time_scores(self, q: Heads, k: Heads, ages: Ages | None) -> Float[Array, "#batch #heads #time #n #key_time"]:
        return jnp.zeros((1,) * 5, q.dtype)


class CausalBlock(Block):
    """Each moment attends to itself and to earlier ones, `span` in all."""

    span: int = 32

    def time_scores(self, q: Heads, k: Heads, ages: Ages | None) -> Float[Array, "batch heads time n key_time"]:
        assert ages is not None
        rows = self.temporal(self.span)[self.span - 1 + jnp.clip(ages, 0, self.span - 1)]
        scores = jnp.einsum("bhtnd,btsd->bhtns", q, rows)
        return jnp.where(((ages >= 0) & (ages < self.span))[:, None, :, None], scores, -jnp.inf)


class CompressionBlock(Block):
    """Pools over time as over space, and masks nothing."""

    @property
    def duration(self) -> int:
        return 3

    def time_scores(self, q: Heads, k: Heads, ages: Ages | None) -> Float[Array, "batch heads time n key_time"]:
        queries, keys = q.shape[2], k.shape[2]
        # The table is kept at the input's length, which is longer if both sides are pooled.
        table = resize(self.temporal(queries * self.stride[0]), max(queries, keys))
        rows = table_rows(queries, keys).repeat(q.shape[3], 0)
        return table_scores(rearrange(q, "b h t n d -> b h (t n) d"), table, rows).reshape(*q.shape[:4], keys)


class FusionBlock(Block):
    """Cross-attention without pooling, whose two branches have learned gains."""

    def setup(self) -> None:
        super().setup()
        self.norm_memory = Norm()
        self.gains = [self.param(f"gamma_{i}", nn.initializers.ones, (self.width,)) for i in (1, 2)]

    def __call__(self, x: Tokens, memory: tuple[Heads, Heads], draws: Draws = None) -> Tokens:  # type: ignore[override]
        attended, _ = self.attend(split_heads(self.query(self.norm1(x)), self.heads), *memory)
        return self.finish(x, attended, draws)

    def keys_values(self, x: Tokens) -> tuple[Heads, Heads]:
        normed = self.norm_memory(x)
        return split_heads(self.key(normed), self.heads), split_heads(self.value(normed), self.heads)

    def branch(self, x: Tokens, number: int, draws: Draws) -> Tokens:
        return super().branch(self.gains[number] * x, number, draws)


def drop(x: Array, rate: float, draws: Array) -> Array:
    """Dropout, given uniform numbers that broadcast to `x`."""
    return jnp.where(draws >= rate, x / (1 - rate), 0) if rate else x


def _max_pool(grid: Array, stride: Stride) -> Array:
    """Takes the maximum of three along each strided axis in turn, which has a cheaper gradient than all at once."""
    for strides in (stride[0], 1, 1), (1, stride[1], 1), (1, 1, stride[1]):
        if max(strides) > 1:
            padded = pad_once(grid, [(step - 1, step - 1) for step in strides], -math.inf)
            grid = functools.reduce(jnp.maximum, taps(padded, [2 * step - 1 for step in strides], strides))
    return grid


def _gelu(x: Array) -> Array:
    """The exact GELU. `nn.gelu` goes through erfc, which is slower."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)
