"""What a layer may need to know about the pass that it is part of."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from praviC_jax.errors import require
from praviC_jax.shapes import Array, Bool, Float, Int, Key

Video = Float[Array, "time batch height width channels"]
Triple = tuple[int, int, int]  # time, height, width


@dataclasses.dataclass(frozen=True, eq=False)
class Context:
    """One pass through a network. The outermost module holds it in its `context` field.

    Attributes:
        offline: Windows are centred, as in the original network, and do not end at the current step.
        streaming: Windows keep their past inputs in the `history` collection.
        first: The streams whose history is to be replaced by their present input.
        due: The streams whose history moves on. `None` means all.
        seen: Each stream's steps so far. Given this, a depthwise convolution over time alone keeps its past inputs.
        lengths: Each clip's real frames; the rest is padding. `None` means that there is no padding.
        prefix: Batch norm takes its statistics from this many input frames. `None` uses the stored ones.
        keys: One per clip, so that dropout does not depend on how a batch is split. `None` turns dropout off.
        axis_name: The mapped axis over which batch statistics are summed.
        strides: Input frames per step, by a tensor's number of steps. Strided layers add to it as they are traced.
        convolutions: Each convolution's batch-norm epsilon, by its path. It is filled in likewise.
    """

    offline: bool = False
    streaming: bool = False
    first: Bool[Array, "batch"] | None = None
    due: Bool[Array, "batch"] | None = None
    seen: Int[Array, "batch"] | None = None
    lengths: Int[Array, "batch"] | None = None
    prefix: int | None = None
    keys: Key[Array, "batch"] | None = None
    axis_name: str | None = None
    strides: dict[int, int] = dataclasses.field(default_factory=dict)
    convolutions: dict[tuple[str, ...], float] = dataclasses.field(default_factory=dict)

    def record_stride(self, steps_in: int, steps_out: int, stride: int) -> None:
        """Notes that a layer has turned `steps_in` steps into `steps_out`."""
        if steps_in in self.strides:
            self.strides.setdefault(steps_out, self.strides[steps_in] * stride)

    def stride_of(self, x: Array) -> int:
        """Returns the number of input frames per step of `x`."""
        require(len(x) in self.strides, "A block changed the number of time steps by itself; use a layer's stride.")
        return self.strides[len(x)]

    def real_steps(self, x: Array, frames: int | None = None) -> Bool[Array, "time batch"]:
        """Marks the steps of `x` that are not padding and, if `frames` is given, lie within that many frames."""
        frame = jnp.broadcast_to(jnp.arange(len(x))[:, None] * self.stride_of(x), x.shape[:2])
        real = jnp.full(x.shape[:2], True) if self.lengths is None else frame < self.lengths
        return real if frames is None else real & (frame < frames)


def context_of(module: nn.Module) -> Context:
    """Returns the pass that `module` is part of. Outside a network, that is a causal pass over a whole clip."""
    while isinstance(module.parent, nn.Module):
        module = module.parent
    return getattr(module, "context", None) or Context()


def select(mask: Bool[Array, "batch"] | None, chosen: Any, other: Any) -> Any:
    """Takes `chosen` for the streams in `mask` and `other` for the rest, in pytrees whose first axis is the batch."""
    if mask is None:
        return chosen
    return jax.tree.map(lambda a, b: jnp.where(mask.reshape(-1, *[1] * (a.ndim - 1)), a, b), chosen, other)
