"""`jax.jit` with the compiler settings that suit streaming, so that users need set no XLA flag."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import get_opaque_trace_state

from praviC_jax.layers.backend import on_cpu

_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Handing each small product of a one-frame step to the YNNPACK library costs more than it saves.
    # Its reductions are worth having.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    # Lets a scan or a donated carry update its history in place.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}

with jax.core.eval_context():
    _TOP_LEVEL = get_opaque_trace_state()


@functools.cache
def compiler_options() -> dict[str, Any]:
    """Returns the settings for a top-level `jax.jit` of a streaming step."""
    if not on_cpu():
        return {}
    try:
        jax.jit(lambda: 0).lower().compile(_CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:  # XLA does not promise to keep its options.
        return {}
    return _CPU_OPTIONS


def is_traced(tree: Any) -> bool:
    return any(issubclass(kind, jax.core.Tracer) for kind in set(map(type, jax.tree.leaves(tree))))


def tuned_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Like `jax.jit`. Inside another transformation, where JAX refuses compiler settings, it does without them."""
    nested = jax.jit(function, **options)
    top_level = functools.cache(lambda: jax.jit(function, compiler_options=compiler_options(), **options))
    return lambda *args: top_level()(*args) if _at_top_level() else nested(*args)


def stepping_jit(step: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Any, Any]]:
    """`tuned_jit` for `step(weights, carry, ...) -> (carry, output)`.

    XLA copies an argument that it returns. A leaf that only changes its place in the carry is moved here instead.
    """
    nested = jax.jit(step)

    @tuned_jit
    @functools.wraps(step)
    def without_moved(weights: Any, carry: Any, *inputs: Any) -> tuple[list[Any], _Moves, Any]:
        places = {id(leaf): place for place, leaf in enumerate(jax.tree.leaves(carry))}
        new, output = step(weights, carry, *inputs)
        leaves, structure = jax.tree.flatten(new)
        computed = {leaf.shape: place for place, leaf in enumerate(leaves) if id(leaf) not in places}
        moves = []
        for place, leaf in enumerate(leaves):
            if id(leaf) in places and leaf.shape in computed:
                moves.append((places[id(leaf)], place, computed[leaf.shape]))
                leaves[place] = None
        return leaves, _Moves(structure, tuple(moves)), output

    def call(weights: Any, carry: Any, *inputs: Any) -> tuple[Any, Any]:
        if not _at_top_level():
            return nested(weights, carry, *inputs)
        leaves, moves, output = without_moved(weights, carry, *inputs)
        old = jax.tree.leaves(carry) if moves.places else []
        for source, target, twin in moves.places:
            leaves[target] = _placed_like(old[source], leaves[twin])
        return moves.structure.unflatten(leaves), output

    return call


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Moves:
    """A carry's structure and, for each leaf to move, its old place, its new one, and a computed leaf of its shape."""

    structure: Any
    places: tuple[tuple[int, int, int], ...]


def _placed_like(leaf: Any, twin: jax.Array) -> jax.Array:
    """Each mixture of placed and unplaced leaves would compile the step again."""
    if isinstance(leaf, jax.Array) and leaf.committed == twin.committed:
        return leaf
    # A copy, because the caller may overwrite a NumPy array.
    return jax.device_put(leaf.copy(), twin.sharding if twin.committed else None)


def _at_top_level() -> bool:
    return get_opaque_trace_state() == _TOP_LEVEL
