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
    with jax.core.eval_context():
        outside = get_opaque_trace_state()

    def call(*args: Any) -> Any:
        return top_level()(*args) if get_opaque_trace_state() == outside else nested(*args)

    return call


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Moves:
    """How to complete a carry: each (to, source) is a leaf that comes from the carry before."""

    structure: Any
    pairs: tuple[tuple[int, int], ...]


def stepping_jit(step: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Any, Any]]:
    """`tuned_jit` for `step(weights, carry, ...) -> (carry, output)`.

    XLA copies an argument that it returns. A leaf that only changes its place in the carry is moved here instead.
    """

    @tuned_jit
    @functools.wraps(step)
    def computed(weights: Any, carry: Any, *inputs: Any) -> tuple[list[Any], _Moves, Any]:
        places = {id(leaf): place for place, leaf in enumerate(jax.tree.leaves(carry))}
        new, output = step(weights, carry, *inputs)
        leaves, structure = jax.tree.flatten(new)
        pairs = tuple((to, places[id(leaf)]) for to, leaf in enumerate(leaves) if id(leaf) in places)
        return [None if id(leaf) in places else leaf for leaf in leaves], _Moves(structure, pairs), output

    def call(weights: Any, carry: Any, *inputs: Any) -> tuple[Any, Any]:
        leaves, moves, output = computed(weights, carry, *inputs)
        old = jax.tree.leaves(carry) if moves.pairs else []
        for to, source in moves.pairs:
            leaves[to] = old[source]
        return moves.structure.unflatten(leaves), output

    return call
