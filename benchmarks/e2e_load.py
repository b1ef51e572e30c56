"""Times E2E-LOAD's streaming against its authors' cached scheme, on random weights and one stream.

    python -m benchmarks.e2e_load [--small] [--cycles=5] [--dtype=bfloat16]

The authors keep each short-term block's attention output. Only the newest chunk attends, but projections, pooling,
MLPs and fusion run again on the whole window. Both sides use the same blocks and history code, and own their state.
They take turns chunk by chunk, over whole refresh cycles of a full window.
"""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from praviC_jax.layers.compilation import compiler_options
from praviC_jax.memory import keep_freed_memory
from praviC_jax.networks.e2e_load import E2ELoad, streaming
from praviC_jax.networks.network import Variables

SMALL = E2ELoad(
    width=16, buffer_strides=(1, 2, 2), short_strides=(1, 1, 1, 2, 1), fusion_after=1, short_chunks=4, long_chunks=8
)
#: The largest difference between the two sides' logits that counts as agreement.
TOLERANCE = {"float32": 1e-4, "bfloat16": 0.1}


class AuthorsState(NamedTuple):
    cache: streaming.Cache
    attended: list[Array]


def authors_start(network: E2ELoad, variables: Variables) -> AuthorsState:
    cache = streaming.empty_cache(network.clone(efficient=False), variables, batch=1)

    def shapes(x: Array) -> list[Array]:
        return [x := block.queries(x)[0] for block in network.bind(variables).short]

    return AuthorsState(cache, [jnp.zeros(x.shape, x.dtype) for x in jax.eval_shape(shapes, cache.window)])


def authors_step(
    network: E2ELoad, variables: Variables, state: AuthorsState, frames: Array, chunk: Array
) -> tuple[AuthorsState, Array]:
    """Takes one whole chunk, [frames, size, size, 3]. Rings stand in for the authors' shifted copies."""
    bound, span = network.bind(variables), network.short_chunks
    slot, ages = chunk % span, (chunk - jnp.arange(span)) % span
    ages = jnp.where(ages <= chunk, ages, -1)[None, None]

    x = bound.encode(frames[None, None, jnp.array(network.chunk_frames)])
    cache = streaming.refresh(network, variables, state.cache, x, chunk[None], jnp.ones(1, bool))
    x = window = jax.lax.dynamic_update_slice_in_dim(cache.window, x, slot, axis=1)
    attended = []
    for number, (block, ring) in enumerate(zip(bound.short, state.attended, strict=True)):
        skip, q = block.queries(x)
        newest, _ = block.attend(jax.lax.dynamic_slice_in_dim(q, slot, 1, axis=2), *block.keys_values(x), ages)
        attended.append(jax.lax.dynamic_update_slice_in_dim(ring, newest, slot, axis=1))
        x = block.finish(skip, attended[-1])
        if number == network.fusion_after:
            x = bound.fuse(x, cache.memory)
    return AuthorsState(cache._replace(window=window), attended), bound.classify(x)[:, slot]


def our_step(network: E2ELoad, variables: Variables, state: Any, frames: Array, chunk: Array) -> tuple[Any, Array]:
    """Takes the same chunk, frame by frame, as `Model.scan` does."""
    counts = chunk * network.chunk_length + jnp.arange(network.chunk_length)
    inputs = frames[:, None], counts[:, None]
    state, logits = jax.lax.scan(lambda state, x: network.advance(variables, state, *x, None), state, inputs)
    return state, logits[-1]


def feeders(network: E2ELoad, variables: Variables, size: int, dtype: Any) -> dict[str, Callable[[Any, int], Array]]:
    """Returns, for each side, a function that takes a stream's next chunk and its number, and returns logits."""

    def feeder(step: Callable, state: Any, options: dict[str, Any]) -> Callable[[Any, int], Array]:
        compiled = jax.jit(functools.partial(step, network), donate_argnums=1, compiler_options=options)

        def feed(frames: np.ndarray, chunk: int) -> Array:
            nonlocal state
            state, logits = compiled(variables, state, frames, np.int32(chunk))
            return logits

        return feed

    # Which is faster for the authors' large products depends on the machine, so they get both.
    all_ynnpack = {name: value for name, value in compiler_options().items() if "ynn" not in name}
    return {
        "ours": feeder(our_step, network.start(variables, 1, size, dtype, None), compiler_options()),
        "authors, our settings": feeder(authors_step, authors_start(network, variables), compiler_options()),
        "authors, all YNNPACK": feeder(authors_step, authors_start(network, variables), all_ynnpack),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="a tiny network, to check the benchmark itself")
    parser.add_argument("--cycles", type=int, default=5, help="refresh cycles to time")
    parser.add_argument("--dtype", choices=TOLERANCE, default="float32")
    options = parser.parse_args()
    keep_freed_memory()
    network, size = (SMALL, 96) if options.small else (E2ELoad(), 224)
    dtype = jnp.dtype(options.dtype)
    if options.dtype == "float32":
        jax.config.update("jax_default_matmul_precision", "highest")
    variables = network.prepare(network.initialise(jax.random.key(0), size), size, dtype)
    sides = feeders(network, variables, size, dtype)

    cycle = network.history_stride
    first_refresh = network.short_chunks + cycle
    rng = np.random.default_rng(0)
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    difference = 0.0
    for chunk in range(first_refresh + options.cycles * cycle):
        frames = rng.standard_normal((network.chunk_length, size, size, 3)).astype(dtype)
        logits = []
        for name, feed in sides.items():
            began = time.perf_counter()
            logits.append(np.asarray(feed(frames, chunk)))
            seconds[name].append(time.perf_counter() - began)
        difference = float(np.maximum(difference, np.abs(np.array(logits[1:]) - logits[0]).max()))
    if not difference <= TOLERANCE[options.dtype]:
        raise SystemExit(f"The two sides disagree: their logits differ by {difference:.2g}.")

    print(f"{jax.devices()[0].device_kind}, {dtype}, {size} pixels; logits agree within {difference:.1e}")
    print(f"Milliseconds per chunk, medians of {options.cycles} cycles")
    print(f"{'':24}{'average':>10}{'plain':>10}{'refresh':>10}")
    rows = {}
    for name, times in seconds.items():
        cycles = 1000 * np.reshape(times[first_refresh:], (-1, cycle))
        rows[name] = np.array([np.median(part) for part in (cycles.mean(axis=1), cycles[:, 1:], cycles[:, 0])])
    ours, *theirs = rows.values()
    for name, row in {**rows, "their best over ours": np.min(theirs, 0) / ours}.items():
        print(f"{name:24}" + "".join(f"{value:10.2f}" for value in row))


if __name__ == "__main__":
    main()
