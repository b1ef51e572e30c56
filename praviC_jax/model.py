"""`Model`: a network with its weights and all else that inference needs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import lax

from praviC_jax.early_exit.decision import Output, Rule, Verdict, no_verdict
from praviC_jax.errors import require
from praviC_jax.labels import BACKGROUND, NO_LABEL
from praviC_jax.layers.backend import channel_multiple, default_dtype, on_cpu
from praviC_jax.layers.compilation import is_traced, stepping_jit, tuned_jit
from praviC_jax.layers.context import select
from praviC_jax.memory import LARGE_BYTES, keep_freed_memory, keep_small_blocks
from praviC_jax.networks.network import Network, State, Variables
from praviC_jax.networks.packing import Layout, pack
from praviC_jax.shapes import Array, ArrayLike, Bool, Float, Int, UInt8
from praviC_jax.video.preprocessing import Preprocessing

MAX_FRAMES = 100_000

_static = functools.partial(struct.field, pytree_node=False)


class Carry(NamedTuple):
    """The state of a batch of streams. Every leaf has the batch as its first axis, and never changes shape."""

    state: State
    count: Int[Array, "batch"]  # type: ignore[assignment]  # Frames seen.
    verdict: Verdict

    @property
    def nbytes(self) -> int:
        """Its size. It needs only shapes, so it works on the result of `jax.eval_shape` too."""
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(self))


class Model(struct.PyTreeNode):
    """A pytree whose leaves are the weights. Use `replace` to change a setting.

    Attributes:
        variables: The network's `params` and `batch_stats`.
        classes: One name per logit.
        score: `sigmoid` or `softmax`.
        threshold: The score at which a stream exits. `None` never exits.
        frames: The length of the clips that it was trained on, which the sliding head averages over.
        saw_background: Whether training showed it idle video. If not, its events cannot be trusted.
        per_frame: Whether it was trained to label every frame. Such a CNN always uses the sliding head.
        monitor: Use the sliding head, and never latch.
        dtype: What to compute in. `None` is float32 on a CPU and bfloat16 on an accelerator.
    """

    variables: Variables = struct.field(repr=False)
    network: Network = _static()
    preprocessing: Preprocessing = _static()
    classes: tuple[str, ...] = _static()
    score: str = _static(default="softmax")
    threshold: float | None = _static(default=None)
    frames: int = _static(default=16)
    saw_background: bool = _static(default=False)
    per_frame: bool = _static(default=False)
    monitor: bool = _static(default=False)
    dtype: str | None = _static(default=None)

    def __post_init__(self) -> None:
        logits = self.network.classes
        require(len(self.classes) == logits, f"There are {len(self.classes)} class names for {logits} logits.")
        require(self.score in ("sigmoid", "softmax"), f"score must be sigmoid or softmax, not {self.score!r}.")
        require(
            self.threshold is None or 0 <= self.threshold <= 1, f"threshold must be from 0 to 1, not {self.threshold}."
        )
        require(1 <= self.frames <= MAX_FRAMES, f"frames must be from 1 to {MAX_FRAMES}, not {self.frames}.")
        require(self.dtype in (None, "float32", "bfloat16"), f"dtype must be float32 or bfloat16, not {self.dtype!r}.")

    @property
    def size(self) -> int:
        """The side of the frames that it takes, in pixels."""
        return self.preprocessing.size

    @property
    def fps(self) -> float:
        """The frame rate that it expects."""
        return self.preprocessing.fps

    @property
    def stride(self) -> int:
        """The number of frames from one prediction to the next."""
        return self.network.timing(self.size)[1]

    @property
    def offline(self) -> bool:
        """Whether it needs the whole clip, and so cannot stream."""
        return getattr(self.network, "temporal", None) == "offline"

    @property
    def detects(self) -> bool:
        """Whether it labels every frame, and so never exits."""
        return self.per_frame or self.network.detects

    @property
    def window(self) -> int | None:
        """The number of predictions that the sliding head averages over, or `None` for the running mean."""
        return -(-self.frames // self.stride) if self.monitor or self.per_frame else None

    @property
    def rule(self) -> Rule:
        return Rule(self.score, self.threshold, latch=not (self.monitor or self.detects))

    @property
    def compute_dtype(self) -> str:
        return self.dtype or default_dtype()

    def with_temporal(self, temporal: str | None) -> "Model":
        """Returns the same weights as a `causal`, `offline` or `delayed` model. `None` changes nothing.

        An offline model loses its threshold: it never learnt to keep its scores low while it has seen too little.
        """
        if temporal is None or temporal == getattr(self.network, "temporal", "causal"):
            return self
        require(hasattr(self.network, "temporal"), f"{type(self.network).__name__} is always causal.")
        threshold = None if self.offline else self.threshold
        return self.replace(network=self.network.clone(temporal=temporal), threshold=threshold)

    def class_name(self, label: ArrayLike) -> str:
        """Returns the name for one `Output.label`."""
        index = np.asarray(label).item()
        return BACKGROUND if index == NO_LABEL else self.classes[index]

    def normalise(self, frames: UInt8[ArrayLike, "... 3"]) -> Float[Array, "... 3"]:
        """Turns RGB frames into the network's input."""
        settings = self.preprocessing
        x = jnp.asarray(frames)[..., :: -1 if settings.channels == "bgr" else 1].astype(jnp.float32)
        mean, std = np.array([settings.mean, settings.std], np.float32)
        return (x * (1 / (255 * std)) - mean / std).astype(self.compute_dtype)

    def init_carry(self, batch: int = 1) -> Carry:
        """Returns the carry of `batch` streams that have seen nothing."""
        require(batch >= 1, f"batch must be at least 1, not {batch}.")
        carry = _start(self.prepared, batch)
        keep_small_blocks()
        if on_cpu() and carry.nbytes > LARGE_BYTES:
            keep_freed_memory()
        return carry

    @functools.cached_property
    def step(self) -> Callable[..., tuple[Carry, Output]]:
        """`step(carry, frames, *, reset=None, active=None)` feeds each stream one uint8 RGB frame. It is pure.

        `reset` marks the streams that start again with this frame, and `active` those that get a frame at all.
        """

        # One function object per model, so that `lax.scan(model.step, ...)` finds its earlier compilation.
        def step(
            carry: Carry,
            frames: UInt8[ArrayLike, "batch size size 3"],
            *,
            reset: Bool[ArrayLike, "batch"] | None = None,
            active: Bool[ArrayLike, "batch"] | None = None,
        ) -> tuple[Carry, Output]:
            require(isinstance(carry, Carry), "The first argument must be a carry from `init_carry` or `step`.")
            batch = len(carry.count)
            self._check_frames("frames", frames, {"batch": batch})
            return _step(self.prepared, carry, frames, _mask("reset", reset, batch), _mask("active", active, batch))

        return step

    def scan(self, carry: Carry, video: UInt8[ArrayLike, "time batch size size 3"]) -> tuple[Carry, Output]:
        """Feeds several frames in one call. It is `lax.scan(model.step, ...)`, compiled with faster settings."""
        self._check_frames("video", video, {"time": None, "batch": len(carry.count)})
        return _scan(self.prepared, carry, video)

    def clip(self, video: UInt8[ArrayLike, "time batch size size 3"]) -> Output:
        """Returns the outputs of `step` on new streams, computed in parallel over time.

        An offline model answers once, at the last frame.
        """
        self._check_frames("video", video, {"time": None, "batch": None})
        return _clip(self.prepared, video)

    @property
    def prepared(self) -> "Prepared":
        """This model with its batch norm folded, which is done once unless the weights are being traced."""
        if "_prepared" not in self.__dict__:
            if is_traced(self.variables):
                return _prepare(self)
            with jax.core.eval_context():
                self.__dict__["_prepared"] = _prepare(self)
        return self.__dict__["_prepared"]

    def _check_frames(self, name: str, frames: Any, leading: dict[str, int | None]) -> None:
        expected = (*leading.values(), self.size, self.size, 3)
        shape, dtype = getattr(frames, "shape", ()), getattr(frames, "dtype", type(frames).__name__)
        fits = len(shape) == len(expected) and all(
            have == want or (want is None and have != 0) for have, want in zip(shape, expected, strict=True)
        )
        if not fits or dtype != np.uint8:
            axes = [axis if length is None else f"{axis}={length}" for axis, length in leading.items()]
            wanted = f"[{', '.join(axes)}, {self.size}, {self.size}, 3]"
            require(False, f"{name} must be uint8 RGB of shape {wanted}, not {dtype} of shape {list(shape)}.")


class Prepared(struct.PyTreeNode):
    """The pure functions behind `Model`, for code that compiles them itself. They do not check their arguments."""

    weights: list[Array]
    layout: Layout = _static()
    model: Model = _static()  # Without its variables.

    @property
    def variables(self) -> Variables:
        return self.layout.unpack(self.weights)

    def for_donation(self) -> "Prepared":
        """See `Network.for_donation`."""
        return self.replace(model=self.model.replace(network=self.model.network.for_donation()))

    def start(self, batch: int) -> Carry:
        model = self.model
        state = model.network.start(self.variables, batch, model.size, model.compute_dtype, model.window)
        return Carry(state, jnp.zeros(batch, jnp.int32), no_verdict(batch, len(model.classes)))

    def step(
        self, carry: Carry, frames: Array, reset: Array | None = None, active: Array | None = None
    ) -> tuple[Carry, Output]:
        model = self.model
        state, count, verdict = carry
        if reset is not None:
            count = jnp.where(reset, 0, count)
            verdict = select(reset, no_verdict(*verdict.output.logits.shape), verdict)
        state, logits = model.network.advance(self.variables, state, model.normalise(frames), count, active)
        first, stride = model.network.timing(model.size)
        fed = True if active is None else active
        verdict = model.rule.update(verdict, logits, (count % stride == first) & fed, count)
        return Carry(state, count + fed, verdict), verdict.output

    def scan(self, carry: Carry, video: Array) -> tuple[Carry, Output]:
        return lax.scan(self.step, carry, video)

    def clip(self, video: Array) -> Output:
        model = self.model
        time, batch = video.shape[:2]
        first, stride = (time - 1, time) if model.offline else model.network.timing(model.size)
        logits = jnp.zeros((time, batch, len(model.classes)))
        if first < time:
            logits = logits.at[first::stride].set(
                model.network.predict(self.variables, model.normalise(video), model.window)
            )

        def decide(verdict: Verdict, frame: Array) -> tuple[Verdict, Output]:
            verdict = model.rule.update(verdict, logits[frame], jnp.full(batch, frame % stride == first), frame)
            return verdict, verdict.output

        return lax.scan(decide, no_verdict(batch, len(model.classes)), jnp.arange(time))[1]


def _prepare(model: Model) -> Prepared:
    # NumPy pads and folds the weights in less time than XLA would take to compile that.
    arrays, variables = (jnp, model.variables) if is_traced(model) else (np, jax.device_get(model.variables))

    def pad(leaf: Array, wanted: jax.ShapeDtypeStruct) -> Array:
        extra = [(0, more - length) for length, more in zip(leaf.shape, wanted.shape, strict=True)]
        return leaf if leaf.shape == wanted.shape else arrays.pad(leaf, extra)

    network = model.network.aligned(channel_multiple())
    if network is not model.network:
        variables = jax.tree.map(pad, variables, network.outline(model.size))
    variables = network.prepare(variables, model.size, model.compute_dtype)
    # A strided network would copy the joined arrays apart for its `lax.cond`, on every frame.
    weights, layout = pack(variables, join=network.timing(model.size)[1] == 1)
    return Prepared(jax.device_put(weights), layout, model.replace(variables=None, network=network))


def _mask(name: str, mask: Any, batch: int) -> Any:
    if mask is None:
        return None
    mask = mask if isinstance(mask, jax.Array) else np.asarray(mask)
    require(
        mask.shape == (batch,) and mask.dtype == bool,
        f"{name} must be bool of shape [batch={batch}], not {mask.dtype} of shape {list(mask.shape)}.",
    )
    return mask


_start = jax.jit(Prepared.start, static_argnums=1)
_step = stepping_jit(Prepared.step)
_scan = tuned_jit(Prepared.scan)
_clip = tuned_jit(Prepared.clip)
