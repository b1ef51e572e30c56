"""Catches a user's network that would stream otherwise than it trains."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from praviC_jax.errors import require
from praviC_jax.networks.network import Network


@functools.lru_cache(maxsize=16)
def check_streams(network: Network, size: int) -> None:
    """Compares two clips in one batch with the first of them alone, fed a frame at a time, on seeded weights."""
    if type(network).__module__.startswith("praviC_jax."):
        return
    network = network.clone(temporal="causal")
    _, stride = network.timing(size)
    rng = np.random.default_rng(0)

    def draw(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        # Not the initial weights: a branch that starts at zero would hide its fault.
        scale = np.sqrt(np.prod(leaf.shape[:-1]))
        return rng.normal(size=leaf.shape) / scale if leaf.ndim > 1 else rng.uniform(0.5, 1, leaf.shape)

    @jax.jit
    def both_ways(variables: dict, video: jax.Array) -> tuple[jax.Array, jax.Array]:
        start = network.start(variables, 1, size, jnp.float32, None)
        inputs = (video[:, :1], jnp.arange(len(video))[:, None])
        _, streamed = jax.lax.scan(lambda state, x: network.advance(variables, state, *x, None), start, inputs)
        return streamed[::stride], network.predict(variables, video, None)[:, :1]

    video = rng.normal(size=(2 * stride + 1, 2, size, size, 3)) + rng.normal(size=(2 * stride + 1, 2, 1, 1, 3))
    with jax.default_matmul_precision("highest"):
        streamed, whole = both_ways(jax.tree.map(draw, network.outline(size)), video)
    require(
        np.abs(streamed - whole).max() <= 1e-4 * np.abs(whole).max(),
        f"{type(network).__name__} cannot stream: it mixes time steps or clips by itself, as nn.Conv, nn.GroupNorm or "
        "a mean over time would. Use the layers of praviC_jax.layers for that.",
    )
