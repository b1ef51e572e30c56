"""MViTv2's decomposed relative positions: one learned table per axis, whose rows are multiplied with the queries."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange

from praviC_jax.shapes import Array, Float, Int


class PositionTable(nn.Module):
    """One row per distance. It is resized to the length in use, so the same weights serve other lengths."""

    width: int

    @nn.compact
    def __call__(self, length: int) -> Float[Array, "2*length-1 d"]:
        shape = (2 * length - 1, self.width)
        # Unlike `self.param`, this accepts a stored table of another shape.
        table = self.variable("params", "table", jnp.zeros, shape).value
        return resize(table, length)


def resize(table: Float[Array, "rows d"], length: int) -> Float[Array, "2*length-1 d"]:
    """Interpolates a table for an axis of `length` positions."""
    return jax.image.resize(table, (2 * length - 1, table.shape[1]), "linear", antialias=False)


def table_rows(queries: int, keys: int) -> Int[np.ndarray, "queries keys"]:
    """Returns the row that each pair reads, on an axis pooled to different lengths for queries and keys."""
    i, j = np.ogrid[:queries, :keys]
    return max(queries, keys) * (i * keys + (keys - 1 - j) * queries) // (queries * keys)


def spatial_scores(
    patches: Float[Array, "batch heads time n d"],
    vertical: Float[Array, "rows d"],
    horizontal: Float[Array, "rows d"],
    key_side: int,
) -> Float[Array, "batch heads time n key_side*key_side"]:
    """Returns what each patch query adds to its score for each patch of a key grid."""
    side = math.isqrt(patches.shape[3])
    rows = table_rows(side, key_side)
    y, x = np.divmod(np.arange(side * side), side)
    down, across = table_scores(patches, vertical, rows[y]), table_scores(patches, horizontal, rows[x])
    return rearrange(down[..., :, None] + across[..., None, :], "b h t n ky kx -> b h t n (ky kx)")


def table_scores(
    queries: Float[Array, "... n d"], table: Float[Array, "rows d"], rows: Int[np.ndarray, "n keys"]
) -> Float[Array, "... n keys"]:
    """Multiplies each query by its own `rows`. One product with the whole table spares XLA transposing the queries."""
    products = (queries @ table.T).reshape(*queries.shape[:-2], -1)
    return products[..., rows + len(table) * np.arange(len(rows))[:, None]]
