"""Runs any list of blocks as a whole clip, for training, or one frame at a time.

For streaming, the blocks are grouped into stages, each of which starts at a strided block. A stage buffers its
inputs and runs only when it is due, so the deep stages cost nothing between predictions:

    frame               0 1 2 3 4 5 6 7 8
    stride 1            x x x x x x x x x
    stride 2 (2 in all) x . x . x . x . x
    stride 2 (4 in all) x . . . x . . . x     the head predicts here
"""

import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import lax

from praviC_jax.errors import require
from praviC_jax.layers.context import Context, Video, select
from praviC_jax.layers.convolution import fold_variables
from praviC_jax.layers.head import Features, Sums, clip_mean, empty_sums, extend_mean, running_mean
from praviC_jax.layers.lowering import spatial_mean
from praviC_jax.networks.network import Network, Variables
from praviC_jax.networks.survey import Stage, Survey
from praviC_jax.networks.survey_cache import cached_survey
from praviC_jax.shapes import Array, Bool, Float, Int

Logits = Float[Array, "steps batch classes"]


class StageState(NamedTuple):
    """The arrays that a `Stage` outlines. They are flat, because JAX takes the carry apart on every call."""

    waiting: tuple[Array, ...]
    history: list[Array]


class ConvState(NamedTuple):
    stages: tuple[StageState, ...]
    sums: Sums


class ConvNetwork(Network):
    """A 3D CNN. Subclasses define `setup`, which assigns two attributes, and need no streaming code.

    `self.blocks` is a list of modules or functions, applied in order to [time, batch, height, width, channels]. Only
    the layers of `praviC_jax.layers` may mix time steps. `self.head` maps the last block's output, averaged over space
    and over time so far, to `self.classes` logits.
    """

    temporal: str = "causal"
    context: Context | None = dataclasses.field(default=None, repr=False)
    donates_state: bool = dataclasses.field(default=False, repr=False, kw_only=True)  # See `Network.for_donation`.

    temporal_modes: ClassVar[tuple[str, ...]] = ("causal", "offline")

    def __post_init__(self) -> None:
        modes = self.temporal_modes
        require(self.temporal in modes, f"{type(self).__name__} can be {' or '.join(modes)}, not {self.temporal!r}.")
        super().__post_init__()

    def __call__(self, x: Video, window: int | None = None) -> tuple[Logits, Bool[Array, "steps batch"]]:
        """Returns a clip's logits, and which of them come from real frames. Offline there is one step."""
        context = self.context or Context()
        features = spatial_mean(self.run_blocks(x, range(len(self.blocks))))
        require(len(features) > 0, f"A clip of {len(x)} frames is too short for this offline network.")
        real = context.real_steps(features)
        if context.offline:
            return self.run_head(clip_mean(features, real)), real[:1]
        return self.run_head(running_mean(features, window)), real

    def run_blocks(self, x: Video, indices: range) -> Video:
        for index in indices:
            # Flax layers promote to the dtype of their float32 parameters.
            x = self.blocks[index](x).astype(x.dtype)
        return x

    def run_head(self, means: Features) -> Logits:
        return self.head(means).astype(jnp.float32)

    @nn.nowrap
    def for_clip(self, frames: int, **context: Any) -> Self:
        """Returns this network, set up for one pass over a clip of `frames` frames. See `Context` for the rest."""
        return self.clone(context=Context(offline=self.temporal == "offline", strides={frames: 1}, **context))

    @nn.nowrap
    def for_donation(self) -> Self:
        return self.clone(donates_state=True)

    @nn.nowrap
    def initialise(self, key: Array, size: int) -> Variables:
        causal = self.clone(temporal="causal").for_clip(1)
        return dict(causal.init(key, jnp.zeros((1, 1, size, size, 3))))

    @nn.nowrap
    def outline(self, size: int) -> Variables:
        return self._survey(size).variables

    @nn.nowrap
    def timing(self, size: int) -> tuple[int, int]:
        return 0, self._survey(size).stages[-1].period

    @nn.nowrap
    def predict(self, variables: Variables, video: Video, window: int | None) -> Logits:
        return self.for_clip(len(video)).apply(variables, video, window)[0]

    @nn.nowrap
    def prepare(self, variables: Variables, size: int, dtype: Any) -> Variables:
        flat = flatten_dict(variables)
        for path, epsilon in self._survey(size).convolutions.items():
            fold_variables(flat, path, epsilon, dtype)
        return unflatten_dict(flat)

    @nn.nowrap
    def start(self, variables: Variables, batch: int, size: int, dtype: Any, window: int | None) -> ConvState:
        require(self.temporal != "offline", "An offline network cannot stream. Use `clip`, or load it as causal.")
        stages, features = self._survey(size).stages, self._survey(size).features
        shapes = tuple(StageState(stage.waiting, jax.tree.leaves(stage.history)) for stage in stages)
        state = jax.tree.map(lambda leaf: jnp.zeros((batch, *leaf.shape[1:]), dtype), shapes)
        return ConvState(state, empty_sums(batch, features, window))

    @nn.nowrap
    def advance(
        self,
        variables: Variables,
        state: ConvState,
        frames: Float[Array, "batch size size 3"],
        count: Int[Array, "batch"],
        active: Bool[Array, "batch"] | None,
    ) -> tuple[ConvState, Float[Array, "batch classes"]]:
        first = count == 0

        def feed(stages: list[Stage], state: ConvState, x: Array, arrived: Array | None) -> tuple[ConvState, Array]:
            """Hands `x` to the first of `stages`, whose states `state` holds, and so on down to the head."""
            (waiting, history), later = state.stages[0], state.stages[1:]
            inputs = (*(select(first, x, step) for step in waiting), x)
            waiting = select(arrived, inputs[1:], waiting)

            def run(due: Array | None) -> tuple[ConvState, Array]:
                # Arrays can pass through uncopied only outside `lax.cond`.
                seen = None if self.donates_state or waiting else count
                network = self.clone(context=Context(streaming=True, first=first, due=due, seen=seen))
                named = jax.tree.unflatten(jax.tree.structure(stages[0].history), history)
                y, named = network.apply(
                    variables | named, jnp.stack(inputs), stages[0].blocks, method="run_blocks", mutable="history"
                )
                if later:
                    rest, logits = feed(stages[1:], ConvState(later, state.sums), y[0], due)
                else:
                    sums, mean = extend_mean(state.sums, spatial_mean(y)[0], count // stages[0].period)
                    rest = ConvState((), select(due, sums, state.sums))
                    logits = self.apply(variables, mean[None], method="run_head")[0]
                new = [leaf.astype(x.dtype) for leaf in jax.tree.leaves(named)]
                return ConvState((StageState((), new), *rest.stages), rest.sums), logits

            def skip() -> tuple[ConvState, Array]:
                return ConvState((StageState((), history), *later), state.sums), jnp.zeros((len(x), self.classes))

            if not waiting:
                return run(arrived)
            due = count % stages[0].period == 0
            due = due if arrived is None else due & arrived
            new, logits = lax.cond(due.any(), lambda: run(due if len(x) > 1 else None), skip)
            return ConvState((StageState(waiting, new.stages[0].history), *new.stages[1:]), new.sums), logits

        return feed(self._survey(frames.shape[1]).stages, state, frames, active)

    @nn.nowrap
    def _survey(self, size: int) -> Survey:
        temporal = "causal" if self.temporal == "offline" else self.temporal
        return cached_survey(self.clone(temporal=temporal, donates_state=False), size)
