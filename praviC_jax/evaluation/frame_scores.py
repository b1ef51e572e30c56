"""Streams whole videos through a detector, a piece at a time, on every device of every process."""

import contextlib
import functools
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.datasets.untrimmed import Untrimmed, frame_counts
from praviC_jax.errors import InputError, require
from praviC_jax.evaluation.options import EvalOptions
from praviC_jax.evaluation.predict import gather_bytes, gather_errors
from praviC_jax.layers.compilation import tuned_jit
from praviC_jax.model import Carry, Model, Prepared
from praviC_jax.shapes import Array, Bool, Float, Int
from praviC_jax.video.read import iterate_frames

PIECE_FRAMES = 40


class ScoredVideo(NamedTuple):
    """One row for each scored frame. An ignored frame's targets are empty."""

    video: Untrimmed
    frames: Int[np.ndarray, "rows"]
    scores: Float[np.ndarray, "rows classes"]
    targets: Bool[np.ndarray, "rows classes"]


def scored_frames(count: int, every: int) -> Int[np.ndarray, "rows"]:
    """The last of each `every` frames, which is where E2E-LOAD answers if that is its chunk's length."""
    return np.arange(every - 1, count, every)


def stream_videos(
    model: Model, videos: Sequence[Untrimmed], data: DataOptions, options: EvalOptions
) -> tuple[list[ScoredVideo], Unreadable]:
    """Scores each readable video once, with predictions held. Every process must call it, and each gets them all."""
    unreadable = Unreadable([video.clip for video in videos], data.max_unreadable)
    counts, errors = frame_counts(videos, model.fps)
    unreadable.note(errors)
    # Videos of like length share a batch, so that few streams idle.
    order = [index for index in np.argsort(counts, kind="stable").tolist() if counts[index]]
    own = order[jax.process_index() :: jax.process_count()]
    streams = -(-min(options.batch_size, max(len(order), 1)) // jax.device_count())
    slots = streams * jax.local_device_count()

    scores: dict[int, np.ndarray] = {}
    errors = []
    progress = tqdm(total=sum(counts[i] for i in own), desc="Evaluating", unit="frame", leave=False, disable=None)
    with progress, ThreadPoolExecutor(data.workers or None) as decoders:
        for first in range(0, len(own), slots):
            with contextlib.ExitStack() as files:
                feeds = {index: _Feed(videos[index], model, files) for index in own[first : first + slots]}
                _stream_together(model, list(feeds.values()), streams, options.every, decoders, progress)
            errors += [(index, feed.error) for index, feed in feeds.items() if feed.error]
            scores |= {index: np.concatenate(feed.scores) for index, feed in feeds.items() if not feed.error}
    if jax.process_count() > 1:
        scores, errors = _gather_scores(scores), list(gather_errors(errors))
    unreadable.note(errors)
    require(scores, "There are no videos to evaluate. Check the data's splits.")

    scored = []
    for index, rows in sorted(scores.items()):
        frames = scored_frames(len(rows) * options.every, options.every)
        targets = videos[index].targets(frames, model.fps, len(model.classes))
        scored.append(ScoredVideo(videos[index], frames, rows, targets))
    return scored, unreadable


class _Feed:
    def __init__(self, video: Untrimmed, model: Model, files: contextlib.ExitStack) -> None:
        self.scores: list[np.ndarray] = []
        self.error = ""
        self._frames = self._decode(video, model)
        files.callback(self._frames.close)  # type: ignore[attr-defined]

    def _decode(self, video: Untrimmed, model: Model) -> Iterator[np.ndarray]:
        try:
            yield from iterate_frames(video.clip.source(), model.preprocessing, source_fps=video.clip.fps)
        except InputError as error:
            self.error = str(error)

    def fill(self, piece: np.ndarray) -> int:
        """Writes the next frames into `piece`, and returns how many there were."""
        count = 0
        for count, frame in enumerate(itertools.islice(self._frames, len(piece)), 1):
            piece[count - 1] = frame
        return count


def _stream_together(
    model: Model, feeds: Sequence[_Feed], streams: int, every: int, decoders: ThreadPoolExecutor, progress: tqdm
) -> None:
    devices = jax.local_device_count()
    start, scan = _parallel_functions()

    def read() -> tuple[np.ndarray, list[int]]:
        piece = np.zeros((devices * streams, PIECE_FRAMES, model.size, model.size, 3), np.uint8)
        return piece.reshape(devices, streams, *piece.shape[1:]), list(decoders.map(_Feed.fill, feeds, piece))

    carry, (piece, lengths), seen = start(model.prepared, np.zeros((devices, streams))), read(), 0
    while any(lengths):
        carry, scores = scan(model.prepared, carry, piece)
        following = read()  # While the devices work.
        rows = np.asarray(scores).reshape(devices * streams, PIECE_FRAMES, -1)
        for feed, own, length in zip(feeds, rows, lengths, strict=False):
            feed.scores.append(own[(every - 1 - seen) % every : length : every].copy())
        progress.update(sum(lengths))
        (piece, lengths), seen = following, seen + PIECE_FRAMES


@functools.cache
def _parallel_functions() -> tuple[Callable[..., Any], Callable[..., Any]]:
    def start(prepared: Prepared, streams: Array) -> Carry:
        return prepared.start(len(streams))

    def scan(prepared: Prepared, carry: Carry, piece: Array) -> tuple[Carry, Array]:
        carry, outputs = prepared.scan(carry, piece.swapaxes(0, 1))
        return carry, outputs.scores.swapaxes(0, 1)

    parallel = functools.partial(jax.pmap, devices=jax.local_devices())
    return parallel(start, in_axes=(None, 0)), tuned_jit(parallel(scan, in_axes=(None, 0, 0)), donate_argnums=1)


def _gather_scores(scores: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    own = io.BytesIO()
    np.savez(own, allow_pickle=False, **{str(index): rows for index, rows in scores.items()})
    return {
        int(index): rows for part in gather_bytes(own.getvalue()) for index, rows in np.load(io.BytesIO(part)).items()
    }
