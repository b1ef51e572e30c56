"""The task that teaches E2E-LOAD, or a CNN with the sliding head, to label every frame."""

import contextlib
import functools
from collections.abc import Generator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from praviC_jax.datasets.labelled_windows import LabelledWindows, Layout
from praviC_jax.datasets.manifest import clean_name
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.datasets.untrimmed import Untrimmed, frame_counts, warn_of_late_actions
from praviC_jax.errors import require
from praviC_jax.model import Model
from praviC_jax.networks.e2e_load import E2ELoad
from praviC_jax.networks.network import Variables
from praviC_jax.shapes import Array, Bool, Float, Key
from praviC_jax.training.clip_tasks import norm_prefix
from praviC_jax.training.heads import with_new_head
from praviC_jax.training.loop import Task
from praviC_jax.training.objectives import forward
from praviC_jax.training.options import TrainOptions
from praviC_jax.training.step import Arrays, Sums

_static = functools.partial(struct.field, pytree_node=False)


def detection_task(
    start: Model,
    videos: Sequence[Untrimmed],
    classes: tuple[str, ...],
    data: DataOptions,
    options: TrainOptions,
    unreadable: Unreadable,
) -> Task:
    """Trains `start` on `videos`. It keeps its head only if it detects `classes` already."""
    require(not start.offline, "An offline model cannot label frames as they arrive. Set temporal=causal.")
    model, is_new = start, None
    if not (start.variables and start.detects and start.classes == classes) or options.new_head:
        model, is_new = with_new_head(start, classes, "softmax", np.empty(0), options.seed)
    layout = window_layout(model, data)
    frames = layout.frames if model.network.detects else options.head_frames
    model = model.replace(per_frame=True, frames=frames, threshold=None, saw_background=True, monitor=False)

    counts, errors = frame_counts(videos, model.fps)
    unreadable.note(errors)
    warn_of_late_actions(videos, counts, model.fps)
    windows = LabelledWindows(videos, counts, len(classes), layout, model.preprocessing, data, options.seed)
    require(len(windows), f"Every training video is shorter than one chunk of {layout.unit} frames. Check the data.")

    def batches(step: int) -> Generator[Arrays, None, None]:
        shard = jax.process_index(), jax.process_count()
        with contextlib.closing(windows.batches(options.batch_size, step, shard)) as source:
            for batch in source:
                unreadable.note(batch.errors)
                yield batch.arrays

    trained = tuple(name != clean_name(data.ignore) for name in classes)
    objective = PerFrame(model.replace(variables=None), trained, norm_prefix(start, data, options), options.remat)
    return Task(model, objective, len(windows), batches, is_new=is_new)


def window_layout(model: Model, data: DataOptions) -> Layout:
    """A CNN sees `data.frames` frames. E2E-LOAD sees T_S chunks, and the history that a stream has at their end."""
    network = model.network
    if not isinstance(network, E2ELoad):
        return Layout(data.frames, 1, lambda start: {"video": start + np.arange(data.frames)})

    def views(start: int) -> dict[str, np.ndarray]:
        window = start // network.chunk_length + np.arange(network.short_chunks)
        chunks = {"video": window} | ({"history": network.history_chunks(int(window[-1]))} if network.fusion else {})
        return {name: np.add.outer(c * network.chunk_length, network.chunk_frames) for name, c in chunks.items()}

    return Layout(network.short_chunks * network.chunk_length, network.chunk_length, views)


@struct.dataclass
class PerFrame:
    """Cross-entropy of each prediction against the target of the frame at which it is made."""

    model: Model = _static()  # Without its variables.
    trained: tuple[bool, ...] = _static()  # Per class.
    prefix: int | None = _static()
    remat: bool = _static()

    def __call__(
        self, variables: Variables, batch: Arrays, keys: Key[Array, "batch"], progress: Array
    ) -> tuple[Sums, Variables]:
        model, network = self.model, self.model.network
        stats: Variables = {}
        if isinstance(network, E2ELoad):
            history = model.normalise(batch["history"]) if network.fusion else None
            real = batch["history_is_real"][..., 0] if network.fusion else None
            logits = network.windowed(variables, model.normalise(batch["video"]), history, real, keys, remat=self.remat)
        else:
            logits, _, stats = forward(model, variables, batch, keys, self.prefix)
            logits = logits.swapaxes(0, 1)
        first, stride = network.timing(model.size)
        return per_frame_loss(logits, batch["targets"][:, first::stride], self.trained), stats


def per_frame_loss(
    logits: Float[Array, "... classes"], targets: Bool[Array, "... classes"], trained: Sequence[bool]
) -> Sums:
    """Each of a row's actions counts in full, and an empty row not at all. The softmax is over `trained` classes."""
    columns = np.flatnonzero(trained)
    logs, targets = jax.nn.log_softmax(logits[..., columns]), targets[..., columns]
    return {"loss": -jnp.where(targets, logs, 0).sum(), "count": targets.any(-1).sum(dtype=jnp.float32)}
