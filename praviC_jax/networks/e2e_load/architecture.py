"""E2E-LOAD's sizes and layers, and the pass over one window that trains them."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange, repeat

from praviC_jax.errors import require
from praviC_jax.layers.attention import (
    Ages,
    Block,
    CausalBlock,
    CompressionBlock,
    FusionBlock,
    Heads,
    Norm,
    Tokens,
    drop,
)
from praviC_jax.layers.lowering import convolve
from praviC_jax.records import require_ranges
from praviC_jax.shapes import Array, Float, Int, Key

#: Only the frames of each chunk that `chunk_frames` names.
Chunks = Float[Array, "batch chunks frames size size 3"]
#: The keys and values that fusion attends to.
Memory = tuple[Heads, Heads]
#: In training, one for each clip, so that its noise does not depend on the rest of the batch.
Keys = Key[Array, "batch"] | None

MAX_BLOCKS, MAX_CHUNKS = 100, 4096
_RANGES = {
    "classes": (1, 100_000),
    "chunk_length": (1, 1000),
    "width": (1, 1024),
    "patch_stride": (1, 64),
    "kv_stride": (1, 64),
    "short_chunks": (1, MAX_CHUNKS),
    "history_stride": (1, MAX_CHUNKS),
    "drop_path": (0, 0.99),
    "dropout": (0, 0.99),
}


class Architecture(nn.Module):
    """The defaults are the paper's THUMOS'14 model, which has the blocks of MViTv2-S.

    Each `*_strides` field has one entry, 1 or 2, per block. As in MViT, a spatial stride of 2 doubles the width and
    the heads, and halves the stride of keys and values.

    Attributes:
        chunk_length: Frames per chunk, and so per prediction.
        chunk_frames: Which frames of a chunk are used.
        width: Of the embedding, and of every attention head.
        patch_stride: Pixels between patches. Each patch overlaps its neighbours up to their centres.
        kv_stride: The spatial stride of keys and values in the first block.
        buffer_strides: The stream buffer, which encodes each chunk alone.
        short_strides: Short-term modelling, causal over `short_chunks` chunks (T_S).
        long_strides: Long-term compression of `long_chunks` chunks (T_L), one in every `history_stride`.
        long_time_strides: The same blocks' strides over time.
        stream_long_chunks: T_L when streaming, if not `long_chunks`. The weights do not depend on it.
        fusion_after: The short-term block, from 0, whose output attends to the history.
        compression: If off, fusion attends to the history as the stream buffer left it.
        fusion: If off, there is no history.
        efficient: Whether a stream caches keys and values. If not, it recomputes the window for each chunk.
        drop_path: The last block's rate. It rises linearly from 0.
        dropout: Before the classifier.
        fan_in: Draw fresh kernels with deviation 1 / sqrt(inputs). The paper's 0.02 is too small for narrow networks.
    """

    classes: int = 22
    chunk_length: int = 6
    chunk_frames: tuple[int, ...] = (1, 3, 5)
    width: int = 96
    patch_stride: int = 4
    kv_stride: int = 8
    buffer_strides: tuple[int, ...] = (1, 2, 1, 2, 1)
    short_strides: tuple[int, ...] = (1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 1)
    long_strides: tuple[int, ...] = (1, 1, 2, 1)
    long_time_strides: tuple[int, ...] = (2, 2, 1, 1)
    short_chunks: int = 32
    long_chunks: int = 32
    stream_long_chunks: int | None = None
    history_stride: int = 4
    fusion_after: int = 5
    compression: bool = True
    fusion: bool = True
    efficient: bool = True
    drop_path: float = 0.2
    dropout: float = 0.5
    fan_in: bool = False

    def __post_init__(self) -> None:
        require_ranges(self, "network", **_RANGES)
        for name in "buffer_strides", "short_strides", "long_strides", "long_time_strides":
            strides = getattr(self, name)
            require(
                1 <= len(strides) <= MAX_BLOCKS and set(strides) <= {1, 2},
                f"{name} must hold a 1 or a 2 for each of 1 to {MAX_BLOCKS} blocks, not {strides}.",
            )
        require(
            self.chunk_frames and all(0 <= frame < self.chunk_length for frame in self.chunk_frames),
            f"chunk_frames must be from 0 to {self.chunk_length - 1} (chunk_length - 1), not {self.chunk_frames}.",
        )
        if self.fusion:
            self._check_history()
        super().__post_init__()

    @nn.nowrap
    def _check_history(self) -> None:
        require(
            0 <= self.fusion_after < len(self.short_strides),
            f"fusion_after must name a short-term block, 0 to {len(self.short_strides) - 1}, not {self.fusion_after}.",
        )
        require(
            len(self.long_strides) == len(self.long_time_strides),
            f"long_strides {self.long_strides} and long_time_strides {self.long_time_strides} must be equally long.",
        )
        multiple = math.prod(self.long_time_strides) if self.compression else 1
        for name in "long_chunks", "stream_long_chunks":
            length = getattr(self, name)
            require(
                length is None or (1 <= length <= MAX_CHUNKS and length % multiple == 0),
                f"{name} must be a multiple of {multiple}, up to {MAX_CHUNKS}, not {length}.",
            )

    @nn.nowrap
    def history_chunks(self, chunk: Any, length: int | None = None) -> Int[Array, "... length"]:
        """Returns the numbers of the chunks in the history when `chunk` is the newest, oldest first.

        A negative number stands for a chunk of zeros. `length` defaults to `long_chunks`. NumPy in, NumPy out.
        """
        before_window = chunk - self.short_chunks
        newest = before_window * (before_window > 0) // self.history_stride
        if isinstance(newest, np.ndarray | jax.Array):
            newest = newest[..., None]
        return self.history_stride * (newest + np.arange(1 - (length or self.long_chunks), 1))

    def setup(self) -> None:
        side = 2 * self.patch_stride - 1
        zeros = nn.initializers.zeros
        self.patch_kernel = self.param("patch_kernel", zeros, (len(self.chunk_frames), side, side, 3, self.width))
        self.patch_bias = self.param("patch_bias", zeros, (self.width,))
        self.cls = self.param("cls", zeros, (self.width,))

        trunk = (*self.buffer_strides, *self.short_strides)
        buffered = len(self.buffer_strides)
        rates = np.linspace(0, self.drop_path, len(trunk)).tolist()
        blocks = [{**self._sizes(trunk[: i + 1]), "drop_path": rate} for i, rate in enumerate(rates)]
        self.buffer = [Block(**sizes) for sizes in blocks[:buffered]]
        self.short = [CausalBlock(**sizes, span=self.short_chunks) for sizes in blocks[buffered:]]
        if self.fusion:
            host = blocks[buffered + self.fusion_after]
            self.fuse = FusionBlock(host["width"], host["heads"], drop_path=host["drop_path"])
            # Compression starts from copies of the trunk's last blocks, and keeps their rates.
            depth = len(self.long_strides) if self.compression else 0
            self.long = [
                CompressionBlock(
                    **self._sizes((*self.buffer_strides, *self.long_strides[: i + 1]), self.long_time_strides[i:]),
                    drop_path=rates[max(len(trunk) - depth + i, 0)],
                )
                for i in range(depth)
            ]
        self.norm = Norm()
        self.head = nn.Dense(self.classes)

    @nn.nowrap
    def _sizes(self, strides_so_far: tuple[int, ...], time_strides_from_here: tuple[int, ...] = (1,)) -> dict[str, Any]:
        heads = math.prod(strides_so_far)
        return {
            "width": heads * self.width,
            "heads": heads,
            "stride": (time_strides_from_here[0], strides_so_far[-1]),
            "kv_stride": (math.prod(time_strides_from_here[1:]), max(self.kv_stride // heads, 1)),
        }

    def __call__(
        self, window: Chunks, history: Chunks | None, remat: bool = False, keys: Keys = None
    ) -> Float[Array, "batch chunks c"]:
        memory, own = (
            None,
            [None] * 5 if keys is None else jax.vmap(lambda key: jax.random.split(key, 5), out_axes=1)(keys),
        )
        if self.fusion:
            assert history is not None
            memory = self.remember(jax.lax.stop_gradient(self.encode(history, keys=own[0]))[:, :, 1:], remat, own[1])
        steps = jnp.arange(window.shape[1])
        x = self.relate(self.encode(window, remat, own[2]), (steps[:, None] - steps)[None], memory, remat, own[3])
        return self.classify(x, own[4])

    def encode(self, chunks: Chunks, remat: bool = False, keys: Keys = None) -> Tokens:
        """The chunk embedding and the stream buffer."""
        frames = rearrange(chunks, "b t f y x c -> f (b t) y x c")
        stride = self.patch_stride
        grid = convolve(frames, self.patch_kernel, (1, stride, stride), padding=(stride - 1, stride - 1))
        patches = rearrange(grid + self.patch_bias, "1 b y x c -> b 1 (y x) c")
        x = jnp.concatenate([repeat(self.cls, "c -> b 1 1 c", b=len(patches)), patches], axis=2)
        for block, draws in zip(self.buffer, _draws(keys, len(self.buffer), chunks.shape[1]), strict=True):
            x = _run(block, remat, x, None, draws)
        return rearrange(x, "(b t) 1 n c -> b t n c", b=len(chunks))

    def remember(self, history: Tokens, remat: bool = False, keys: Keys = None) -> Memory:
        """Long-term compression of encoded chunks without their CLS tokens."""
        for block, draws in zip(self.long, _draws(keys, len(self.long)), strict=True):
            history = _run(block, remat, history, None, draws)
        return self.fuse.keys_values(history)

    def relate(self, x: Tokens, ages: Ages, memory: Memory | None, remat: bool = False, keys: Keys = None) -> Tokens:
        """Short-term modelling of a window of encoded chunks."""
        draws = _draws(keys, len(self.short) + 1)
        for number, block in enumerate(self.short):
            x = _run(block, remat, x, ages, draws[number])
            if self.fusion and number == self.fusion_after:
                x = _run(self.fuse, remat, x, memory, draws[-1])
        return x

    def classify(self, x: Tokens, keys: Keys = None) -> Float[Array, "batch chunks classes"]:
        features = self.norm(x[:, :, 0])
        if keys is not None:
            features = drop(features, self.dropout, _uniform(keys, *features.shape[1:]))
        return self.head(features.astype(jnp.float32))


def _draws(keys: Keys, blocks: int, rows_per_clip: int = 1) -> list[Any]:
    """Returns each block's `Draws`."""
    if keys is None or not blocks:
        return [None] * blocks
    return list(rearrange(_uniform(keys, blocks, rows_per_clip, 2), "b block t branch -> block (b t) branch"))


def _uniform(keys: Array, *shape: int) -> Array:
    return jax.vmap(lambda key: jax.random.uniform(key, shape))(keys)


def _run(block: Block, remat: bool, *inputs: Any) -> Tokens:
    def call(block: Block, *inputs: Any) -> Tokens:
        return block(*inputs)

    return (nn.remat(call) if remat else call)(block, *inputs)
