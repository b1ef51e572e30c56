"""Traces a CNN once, on shapes alone, to learn all that streaming it needs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from praviC_jax.errors import require
from praviC_jax.layers.context import Context, Video
from praviC_jax.networks.network import Network, Variables

# On a clip this long, no two strides leave the same number of steps.
_FRAMES = 100_001


@dataclasses.dataclass(frozen=True)
class Stage:
    """A strided block, or the first one, and the blocks of stride 1 that follow it."""

    blocks: range
    period: int  # Input frames per output.
    waiting: tuple[Any, ...]  # The shapes of the stride - 1 inputs before the one that makes it due.
    history: Variables  # Their shapes.


@dataclasses.dataclass(frozen=True)
class Survey:
    stages: list[Stage]
    features: int
    variables: Variables  # Their shapes.
    convolutions: dict[tuple[str, ...], float]  # As in `Context`.


def survey(network: Network, size: int) -> Survey:
    """Surveys a `ConvNetwork` that is not offline."""
    context = Context(streaming=True, strides={_FRAMES: 1})
    stages: list[Stage] = []

    def walk(bound: Any, x: Video) -> Video:
        known: set[tuple[str, ...]] = set()
        for index in range(len(bound.blocks)):
            y = bound.run_blocks(x, range(index, index + 1))
            stride = context.stride_of(y) // context.stride_of(x)
            if stride > 1 or not stages:
                stages.append(Stage(range(index, index), context.stride_of(y), (), {}))
                waiting, history = (jax.ShapeDtypeStruct(x.shape[1:], x.dtype),) * (stride - 1), {}
            for path, past in flatten_dict(bound.variables.get("history", {})).items():
                if path not in known:
                    known.add(path)
                    history["history", *path] = tuple(jax.ShapeDtypeStruct(step.shape, step.dtype) for step in past)
            blocks = range(stages[-1].blocks.start, index + 1)
            stages[-1] = Stage(blocks, stages[-1].period, waiting, unflatten_dict(history))
            x = y
        logits = bound.run_head(x[:, :, 0, 0])
        require(logits.shape[2:] == (network.classes,), f"The head must return {network.classes} logits.")
        return x

    def trace() -> Any:
        video = jnp.zeros((_FRAMES, 1, size, size, 3))
        return network.clone(context=context).init_with_output(jax.random.key(0), video, method=walk)

    features, variables = jax.eval_shape(trace)
    variables.pop("history", None)
    return Survey(stages, features.shape[-1], variables, context.convolutions)
