"""Runs a model over clips, on every device of every process, each clip exactly once."""

import contextlib
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from tqdm import tqdm

from praviC_jax.datasets.catalogue import label_indices
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable, evaluation_batches
from praviC_jax.datasets.windows import ClipCache
from praviC_jax.errors import require
from praviC_jax.evaluation.predictions import Digest, Predictions, digest
from praviC_jax.layers.compilation import tuned_jit
from praviC_jax.model import Model, Prepared
from praviC_jax.shapes import Array, Int, UInt8


def predict(
    model: Model, clips: Sequence[Clip], options: DataOptions, batch_size: int, cache: ClipCache | None = None
) -> Predictions:
    """Returns the model's outputs on the readable clips. Every process must call it, and each gets them all.

    An offline model, or one with the sliding head, answers once, at a clip's last frame.
    Pass one `cache` to repeated calls to decode the clips only once.
    """
    require(clips, "There are no clips to evaluate. Check the data's splits.")
    require(not model.detects, "This model labels every frame, so it cannot be scored by the clip.")
    labels = label_indices(clips, model.classes)
    # The threshold is part of what JAX compiles for, and plays no part here.
    prepared = model.replace(threshold=None).prepared
    processes, devices = jax.process_count(), jax.local_device_count()
    batch_size += -batch_size % (processes * devices)
    shard = (jax.process_index(), processes)
    batches = evaluation_batches(
        clips, labels, model.preprocessing, options, batch_size=batch_size, shard=shard, cache=cache
    )

    unreadable = Unreadable(clips, options.max_unreadable)
    errors: list[tuple[int, str]] = []
    parts: list[tuple[np.ndarray, np.ndarray, Digest]] = []
    progress = tqdm(total=len(clips), desc="Evaluating", unit="clip", leave=False, disable=None)
    with contextlib.closing(batches), progress:
        for batch in batches:
            errors += batch.errors
            if processes == 1:  # Of several, one that gave up alone would leave the others waiting.
                unreadable.add(batch)
            inputs = (x.reshape(devices, -1, *x.shape[1:]) for x in (batch.video, batch.length, batch.label))
            parts.append((batch.index, batch.length, _parallel_digest()(prepared, *inputs)))
            if len(parts) > 1:  # One batch behind, so that the devices never wait for the host.
                parts[-2] = jax.device_get(parts[-2])
            progress.update(min(batch_size, len(clips) - progress.n))

    index, lengths, digests = zip(*jax.device_get(parts), strict=True)
    digested = jax.tree.map(lambda *leaves: np.concatenate([rows for leaf in leaves for rows in leaf]), *digests)
    rows = np.concatenate(index), np.concatenate(lengths), digested
    if processes > 1:
        rows = multihost_utils.process_allgather(rows, tiled=True)
        unreadable.add(batch._replace(errors=gather_errors(errors)))
    readable = np.flatnonzero(rows[1])
    index, lengths, digested = jax.tree.map(lambda leaf: leaf[readable[np.argsort(rows[0][readable])]], rows)
    require(
        not np.isnan(digested.top).any(),
        "The model's scores are not numbers (NaN), so its weights are damaged. Train or import it again.",
    )
    stride = None if model.offline or model.monitor else model.stride
    scored = [clips[i] for i in index]
    return Predictions(scored, labels[index], lengths, digested, model.classes, model.fps, stride, unreadable.report())


def _digest_batch(
    prepared: Prepared,
    video: UInt8[Array, "batch time size size 3"],
    lengths: Int[Array, "batch"],
    labels: Int[Array, "batch"],
) -> Digest:
    model = prepared.model
    network = model.network.for_clip(video.shape[1], lengths=lengths)
    logits, real = network.apply(prepared.variables, model.normalise(video.swapaxes(0, 1)), model.window)
    if model.monitor:
        logits, real = logits[real.sum(0) - 1, jnp.arange(len(video))][None], real[:1]
    return digest(logits, real, labels, model.score)


@functools.cache
def _parallel_digest() -> Callable[..., Any]:
    # Made on first use, because asking for the devices would start JAX before `jax.distributed` can.
    return tuned_jit(jax.pmap(_digest_batch, in_axes=(None, 0, 0, 0), devices=jax.local_devices()))


def gather_errors(errors: list[tuple[int, str]]) -> tuple[tuple[int, str], ...]:
    """Returns the errors of all processes."""
    texts = gather_bytes(json.dumps(errors).encode())
    return tuple((index, cause) for text in texts for index, cause in json.loads(text))


def gather_bytes(data: bytes) -> list[bytes]:
    """Returns each process's `data`. Only arrays of one shape can travel, so they are padded on the way."""
    lengths = multihost_utils.process_allgather(np.int32(len(data)))
    padded = multihost_utils.process_allgather(np.frombuffer(data.ljust(lengths.max()), np.uint8))
    return [row[:length].tobytes() for row, length in zip(padded, lengths, strict=True)]
