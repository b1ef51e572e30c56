"""E2E-LOAD one chunk at a time, with the results of its authors' efficient inference.

Chunk t lives in slot t mod T_S of each ring. What a block has attended to is never recomputed. When the history
moves on, the older chunks are fused again, and the later blocks rebuild their keys and values from that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange

from praviC_jax.layers.attention import Ages, Heads, Tokens, grid_of
from praviC_jax.networks.e2e_load.architecture import Architecture, Memory
from praviC_jax.networks.network import Variables
from praviC_jax.shapes import Array, Bool, Float, Int

#: Per short-term block, the weights that the newest CLS token gives to each chunk's patches, oldest chunk first.
Maps = list[Float[Array, "*steps batch heads chunks side side"]]


class Cache(NamedTuple):
    """What a stream keeps of its past. Parts that the network's switches make needless are `None` or empty."""

    #: One encoded chunk in every `history_stride`, without CLS.
    history: Tokens | None = None
    memory: Memory | None = None
    #: The encoded chunks, when the window is recomputed. The rest is for efficient inference.
    window: Tokens | None = None
    #: Of every short-term block.
    keys_values: tuple[tuple[Heads, Heads], ...] = ()
    #: The input of fusion, and the attention outputs of the blocks between it and the last one.
    unfused: Tokens | None = None
    attended: tuple[Tokens, ...] = ()


def empty_cache(network: Architecture, variables: Variables, batch: int) -> Cache:
    """Returns zeros of the shapes that `step` needs."""

    def trace(variables: Variables) -> Cache:
        bound, chunk = network.bind(variables), variables["constants"]["zero_chunk"]
        x = jnp.broadcast_to(chunk, (batch, network.short_chunks, *chunk.shape))
        cache = Cache()
        if network.fusion:
            # The history is stored as it arrives, a window's length before it is used.
            slots = _history_length(network) + network.short_chunks // network.history_stride
            history = jnp.broadcast_to(chunk[1:], (batch, slots, *chunk[1:].shape))
            cache = Cache(history, bound.remember(history[:, : _history_length(network)]))
        if not network.efficient:
            return cache._replace(window=x)
        inputs = [x]
        for block in bound.short:
            inputs.append(block.queries(inputs[-1])[0])
        keys_values = tuple(block.keys_values(x) for block, x in zip(bound.short, inputs, strict=False))
        refused = inputs[network.fusion_after + 1 : -1] if network.fusion else []
        return cache._replace(keys_values=keys_values, unfused=next(iter(refused), None), attended=tuple(refused[1:]))

    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), jax.eval_shape(trace, variables))


def refresh(
    network: Architecture,
    variables: Variables,
    cache: Cache,
    x: Float[Array, "batch 1 n width"],
    chunk: Int[Array, "batch"],
    due: Bool[Array, "batch"],
) -> Cache:
    """Readies each stream that is due for `x`, its encoded chunk number `chunk`. The others keep their cache."""
    # Masking alone would let a NaN from the slot's last stream through.
    cache = _update_streams(due & (chunk == 0), cache, lambda own, _: _cleared(own))
    if network.fusion:
        cache = _update_history(network, variables, cache, x, chunk, due)
    if cache.unfused is not None:
        stale = due & _history_moves(network, chunk)
        cache = _update_streams(stale, cache, lambda own, _: _fused_again(network.bind(variables), own))
    return cache


def step(
    network: Architecture,
    variables: Variables,
    cache: Cache,
    x: Float[Array, "batch 1 n width"],
    chunk: Int[Array, "batch"],
    due: Bool[Array, "batch"],
) -> tuple[Cache, Float[Array, "batch classes"], Maps]:
    """Short-term modelling of the newest chunk, after `refresh` with the same arguments."""
    span = network.short_chunks
    slot = jnp.where(due, chunk % span, span)
    ages = (chunk[:, None] - jnp.arange(span)) % span
    filled = ages <= chunk[:, None]
    bound = network.bind(variables)
    if network.efficient:
        cache, x, weights = _attend_to_cache(bound, cache, x, slot, jnp.where(filled, ages, -1)[:, None])
    else:
        cache, x, weights = _recompute_window(bound, cache, x, slot, ages, filled)
    oldest_first = (chunk[:, None] + 1 + jnp.arange(span)) % span
    return cache, bound.classify(x)[:, 0], [_patch_map(block, oldest_first) for block in weights]


def _update_history(
    network: Architecture,
    variables: Variables,
    cache: Cache,
    x: Float[Array, "batch 1 n width"],
    chunk: Int[Array, "batch"],
    due: Bool[Array, "batch"],
) -> Cache:
    """Stores the chunk if the history will need it, and compresses the history if it has moved."""
    assert cache.history is not None
    stride, slots = network.history_stride, cache.history.shape[1]

    def compress(own: Cache, stream: Array) -> dict[str, Any]:
        assert own.history is not None
        numbers = network.history_chunks(chunk[stream], _history_length(network))
        stored = own.history[:, numbers // stride % slots]
        history = jnp.where(numbers[:, None, None] >= 0, stored, variables["constants"]["zero_chunk"][1:])
        return {"memory": network.bind(variables).remember(history)}

    slot = jnp.where(due & (chunk % stride == 0), chunk // stride % slots, slots)
    cache = cache._replace(history=_write(cache.history, slot, x[:, :, 1:]))
    return _update_streams(due & ((chunk == 0) | _history_moves(network, chunk)), cache, compress)


def _history_length(network: Architecture) -> int:
    return network.stream_long_chunks or network.long_chunks


def _history_moves(network: Architecture, chunk: Int[Array, "batch"]) -> Bool[Array, "batch"]:
    return (network.history_chunks(chunk, 1) != network.history_chunks(chunk - 1, 1))[:, 0]


def _cleared(cache: Cache) -> dict[str, Any]:
    return jax.tree.map(jnp.zeros_like, {"window": cache.window, "keys_values": cache.keys_values})


def _fused_again(bound: Architecture, cache: Cache) -> dict[str, Any]:
    assert cache.unfused is not None and cache.memory is not None
    x = bound.fuse(cache.unfused, cache.memory)
    blocks = bound.short[bound.fusion_after + 1 :]
    rebuilt = [blocks[0].keys_values(x)]
    for block, attended, following in zip(blocks, cache.attended, blocks[1:], strict=False):
        x = block.finish(block.queries(x)[0], attended)
        rebuilt.append(following.keys_values(x))
    return {"keys_values": (None,) * (bound.fusion_after + 1) + tuple(rebuilt)}


def _attend_to_cache(
    bound: Architecture, cache: Cache, x: Tokens, slot: Int[Array, "batch"], ages: Ages
) -> tuple[Cache, Tokens, list[Array]]:
    keys_values, outputs, weights, unfused = [], [], [], cache.unfused
    for number, (block, rings) in enumerate(zip(bound.short, cache.keys_values, strict=True)):
        k, v = (_write(ring, slot, new, axis=2) for ring, new in zip(rings, block.keys_values(x), strict=True))
        skip, q = block.queries(x)
        attended, weight = block.attend(q, k, v, ages)
        x = block.finish(skip, attended)
        if cache.memory is not None and number == bound.fusion_after:
            unfused = None if unfused is None else _write(unfused, slot, x)
            x = bound.fuse(x, cache.memory)
        keys_values.append((k, v))
        outputs.append(attended)
        weights.append(weight[:, :, 0, 0])
    after_fusion = zip(cache.attended, outputs[bound.fusion_after + 1 :], strict=False)
    stored = tuple(_write(ring, slot, new) for ring, new in after_fusion)
    return cache._replace(keys_values=tuple(keys_values), unfused=unfused, attended=stored), x, weights


def _recompute_window(
    bound: Architecture,
    cache: Cache,
    x: Tokens,
    slot: Int[Array, "batch"],
    ages: Int[Array, "batch span"],
    filled: Bool[Array, "batch span"],
) -> tuple[Cache, Tokens, list[Array]]:
    assert cache.window is not None
    window = _write(cache.window, slot, x)
    between = ages[:, None, :] - ages[:, :, None]
    # An empty slot attends to itself, since a softmax over nothing is NaN.
    x = bound.relate(window, jnp.where(filled[:, None, :] | (between == 0), between, -1), cache.memory)
    return cache._replace(window=window), jnp.take_along_axis(x, ages.argmin(1)[:, None, None, None], axis=1), []


def _patch_map(weights: Float[Array, "batch heads span n"], order: Int[Array, "batch span"]) -> Array:
    cls, side = grid_of(weights.shape[-1])
    patches = jnp.take_along_axis(weights[..., cls:], order[:, None, :, None], axis=2)
    return rearrange(patches, "b h t (y x) -> b h t y x", y=side)


def _write(ring: Array, slot: Int[Array, "batch"], new: Array, axis: int = 1) -> Array:
    """Sets each stream's slot in place. A slot past the end leaves the stream as it is."""
    # Heads are indexed, not sliced: XLA repeats a single slice's update inside its readers, and copies the ring for it.
    index = (*jnp.indices(ring.shape[:axis], sparse=True), jnp.expand_dims(slot, range(1, axis)))
    return ring.at[index].set(new.squeeze(axis), mode="drop", unique_indices=True)


def _update_streams(
    chosen: Bool[Array, "batch"], cache: Cache, update: Callable[[Cache, Array], dict[str, Any]]
) -> Cache:
    """Replaces, one chosen stream at a time, the fields that `update` returns; `None` inside one keeps that part.

    Streams seldom need this at the same moment, and it is too costly to compute for all and then discard.
    """

    def put(new: Any, old: Any, stream: Array) -> Any:
        return old if new is None else old.at[stream].set(new[0], mode="drop")

    def visit(cache: Cache, stream: Array) -> Cache:
        own = jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, stream, 1), cache)
        new = update(own, stream)
        old = {name: getattr(cache, name) for name in new}
        return cache._replace(**jax.tree.map(lambda a, b: put(a, b, stream), new, old, is_leaf=lambda a: a is None))

    def visit_if_chosen(stream: Array, cache: Cache) -> Cache:
        return jax.lax.cond(chosen[stream], visit, lambda cache, _: cache, cache, stream)

    def visit_all(cache: Cache) -> Cache:
        return jax.lax.fori_loop(0, len(chosen), visit_if_chosen, cache)

    return jax.lax.cond(chosen.any(), visit_all, lambda cache: cache, cache)
