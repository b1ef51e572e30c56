"""E2E-LOAD as a `Network`: frames are gathered into chunks, and each chunk gives one prediction."""

import functools
import itertools
import math
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange

from praviC_jax.errors import require
from praviC_jax.networks.e2e_load import streaming
from praviC_jax.networks.e2e_load.architecture import Architecture, Chunks, Keys
from praviC_jax.networks.network import Network, Variables
from praviC_jax.shapes import Array, Bool, Float, Int

Video = Float[Array, "time batch size size 3"]

#: Fresh weights are normal, but for those named here.
INITIAL_DEVIATION = 0.02
INITIAL_VALUES = {"scale": 1.0, "bias": 0.02, "patch_bias": 0.0, "gamma_1": 0.5, "gamma_2": 0.5}
#: How many chunks `predict` encodes at once. It bounds memory on long videos.
ENCODED_TOGETHER = 32


class State(NamedTuple):
    frames: Float[Array, "batch frames size size 3"]
    cache: streaming.Cache


class E2ELoad(Architecture, Network):
    """End-to-end long-form online action detection. `Architecture` describes the fields."""

    detects: ClassVar[bool] = True

    @nn.nowrap
    def outline(self, size: int) -> Variables:
        def chunks(count: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((1, count, len(self.chunk_frames), size, size, 3), jnp.float32)

        return jax.eval_shape(functools.partial(self.init, jax.random.key(0)), chunks(1), chunks(self.long_chunks))

    @nn.nowrap
    def initialise(self, key: Array, size: int) -> Variables:
        leaves, structure = jax.tree.flatten_with_path(self.outline(size))
        # One draw serves all weights, since each draw of a new shape takes a third of a second to compile.
        starts = list(itertools.accumulate((leaf.size for _, leaf in leaves), initial=0))
        noise = jax.random.normal(key, (starts[-1],))

        def fill(name: str, leaf: jax.ShapeDtypeStruct, start: int) -> Array:
            if name in INITIAL_VALUES:
                return jnp.full(leaf.shape, INITIAL_VALUES[name], leaf.dtype)
            by_inputs = self.fan_in and name.endswith("kernel")
            deviation = math.prod(leaf.shape[:-1]) ** -0.5 if by_inputs else INITIAL_DEVIATION
            return deviation * jax.lax.dynamic_slice_in_dim(noise, start, leaf.size).reshape(leaf.shape)

        filled = [fill(path[-1].key, leaf, start) for (path, leaf), start in zip(leaves, starts, strict=False)]
        return jax.tree.unflatten(structure, filled)

    @nn.nowrap
    def timing(self, size: int) -> tuple[int, int]:
        return self.chunk_length - 1, self.chunk_length

    @nn.nowrap
    @functools.partial(jax.jit, static_argnums=(0, 2, 3))
    def prepare(self, variables: Variables, size: int, dtype: Any) -> Variables:
        variables = _cast(variables, dtype)
        zeros = jnp.zeros((1, 1, len(self.chunk_frames), size, size, 3), dtype)
        return {**variables, "constants": {"zero_chunk": _encode(self, variables, zeros)[0, 0]}}

    @nn.nowrap
    def start(self, variables: Variables, batch: int, size: int, dtype: Any, window: int | None) -> State:
        frames = jnp.zeros((batch, len(self.chunk_frames), size, size, 3), dtype)
        return State(frames, streaming.empty_cache(self, variables, batch))

    @nn.nowrap
    def advance(
        self,
        variables: Variables,
        state: State,
        frames: Float[Array, "batch size size 3"],
        count: Int[Array, "batch"],
        active: Bool[Array, "batch"] | None,
    ) -> tuple[State, Float[Array, "batch classes"]]:
        chunk, phase = jnp.divmod(count, self.chunk_length)
        if active is not None:
            phase = jnp.where(active, phase, -1)
        used = phase[:, None] == jnp.array(self.chunk_frames)
        gathered = jnp.where(used[..., None, None, None], frames[:, None], state.frames)
        due = phase == self.chunk_length - 1

        def encode() -> Array:
            return _encode(self, variables, gathered[:, None])

        def run(cache: streaming.Cache) -> tuple[streaming.Cache, Array]:
            return streaming.step(self, variables, cache, x, chunk, due)[:2]

        def wait(cache: streaming.Cache) -> tuple[streaming.Cache, Array]:
            return cache, jnp.zeros((len(frames), self.classes), jnp.float32)

        # Were `refresh` inside the same branch as `step`, XLA would copy the cache on every frame.
        zero_chunk = variables["constants"]["zero_chunk"]
        x = jax.lax.cond(due.any(), encode, lambda: jnp.zeros((len(frames), 1, *zero_chunk.shape), zero_chunk.dtype))
        cache = streaming.refresh(self, variables, state.cache, x, chunk, due)
        cache, logits = jax.lax.cond(due.any(), run, wait, cache)
        return State(gathered, cache), logits

    @nn.nowrap
    def predict(self, variables: Variables, video: Video, window: int | None) -> Float[Array, "steps batch classes"]:
        return self._stream(variables, video)[0]

    @nn.nowrap
    def attention_maps(self, variables: Variables, video: Video) -> streaming.Maps:
        """Returns where each step's CLS token looks: per short-term block, [steps, batch, heads, T_S, side, side].

        The last of the T_S chunks is the step's own, and those before the video's start have weight 0. The weights
        given to CLS tokens are left out, so a head's map sums to less than 1.
        """
        require(self.efficient, "Attention maps come from efficient inference: set efficient=True.")
        return self._stream(variables, video)[1]

    @nn.nowrap
    def windowed(
        self,
        variables: Variables,
        window_frames: Chunks,
        history_frames: Chunks | None,
        history_is_real: Bool[Array, "batch chunks"] | None,
        keys: Keys = None,
        *,
        remat: bool = False,
    ) -> Float[Array, "batch chunks classes"]:
        """The training pass: returns logits for every chunk of a window.

        The history holds the chunks that `history_chunks` names for the window's last chunk; those that are not real
        count as zeros. Without fusion, both may be `None`. `keys` turn on drop path and dropout. `remat` saves memory
        by recomputing each block in the backward pass.
        """
        if self.fusion:
            assert history_frames is not None and history_is_real is not None
            history_frames = jnp.where(history_is_real[..., None, None, None, None], history_frames, 0)
        return self.bind(_cast(variables, window_frames.dtype))(window_frames, history_frames, remat, keys)

    @nn.nowrap
    def _stream(self, variables: Variables, video: Video) -> tuple[Array, streaming.Maps]:
        steps, (batch, size) = len(video) // self.chunk_length, video.shape[1:3]
        if "constants" not in variables:
            variables = self.prepare(variables, size, video.dtype)
        chunks = rearrange(video[: steps * self.chunk_length], "(t f) b y x c -> t b f y x c", f=self.chunk_length)

        def encode(chunk: Array) -> Array:
            return _encode(self, variables, chunk[:, None, jnp.array(self.chunk_frames)])

        def step(cache: streaming.Cache, inputs: tuple[Array, Array]) -> tuple[streaming.Cache, Any]:
            newest = inputs[0], jnp.full(batch, inputs[1]), jnp.ones(batch, bool)
            cache = streaming.refresh(self, variables, cache, *newest)
            cache, *outputs = streaming.step(self, variables, cache, *newest)
            return cache, outputs

        encoded = jax.lax.map(encode, chunks, batch_size=_even_share(steps, ENCODED_TOGETHER // batch))
        cache = streaming.empty_cache(self, variables, batch)
        _, (logits, maps) = jax.lax.scan(step, cache, (encoded, jnp.arange(steps)))
        return logits, maps


@functools.partial(jax.jit, static_argnums=0)
def _encode(network: Architecture, variables: Variables, chunks: Chunks) -> Array:
    return network.bind(variables).encode(chunks)


def _even_share(total: int, limit: int) -> int:
    """Returns the largest divisor of `total` up to `limit`. A remainder would compile the encoder a second time."""
    return max((size for size in range(1, min(total, limit) + 1) if total % size == 0), default=1)


def _cast(variables: Variables, dtype: Any) -> Variables:
    return {"params": jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), variables["params"])}
