"""Variables as a short, flat list. JAX spends a microsecond or two on each array of each call."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from praviC_jax.networks.network import Variables
from praviC_jax.shapes import Array


class Layout(NamedTuple):
    """For each packed array, the place and shape of every leaf in it."""

    structure: Any
    contents: tuple[tuple[tuple[int, tuple[int, ...]], ...], ...]

    def unpack(self, arrays: list[Array]) -> Variables:
        leaves: dict[int, Array] = {}
        for array, members in zip(arrays, self.contents, strict=True):
            ends = np.cumsum([math.prod(shape) for _, shape in members])
            parts = jnp.split(array, ends[:-1]) if len(members) > 1 else [array]
            leaves |= {place: part.reshape(shape) for part, (place, shape) in zip(parts, members, strict=True)}
        return self.structure.unflatten(leaves[place] for place in sorted(leaves))


# Like models share one object, or `jit` would compare theirs entry by entry on every call.
_layout = functools.lru_cache(maxsize=64)(Layout)


def pack(variables: Variables, join: bool) -> tuple[list[Array], Layout]:
    """With `join`, each block's vectors and depthwise kernels share an array.

    Loops read those where they lie, but a product would copy its matrix out. One array for the whole network would
    give like blocks different offsets, and XLA would compile each of them anew.
    """
    named, structure = jax.tree.flatten_with_path(variables)
    groups: dict[Any, dict[int, Array]] = {}
    for place, (path, leaf) in enumerate(named):
        joined = join and (leaf.ndim <= 1 or leaf.shape[-2] == 1)
        groups.setdefault((path[1], leaf.dtype) if joined else place, {})[place] = leaf
    contents = tuple(tuple((place, leaf.shape) for place, leaf in group.items()) for group in groups.values())
    return [_join(*group.values()) for group in groups.values()], _layout(structure, contents)


def _join(first: Array, *others: Array) -> Array:
    return first.__array_namespace__().concat([leaf.ravel() for leaf in (first, *others)]) if others else first
