"""Batches of labelled clips, for training and for evaluation."""

import logging
import math
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from praviC_jax.datasets.augment import augment
from praviC_jax.datasets.batching import PADDING, ordered_batches, shuffled_batches
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.windows import ClipCache, WindowReader
from praviC_jax.errors import InputError
from praviC_jax.labels import NO_LABEL
from praviC_jax.video.convert import centre_crop
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.sample import count_instants

logger = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Clips of one fixed shape.

    Attributes:
        video: uint8 RGB [batch, frames, size, size, 3]. A short clip is padded with its last frame.
        length: int32 [batch], the number of real frames. 0 for an unreadable clip or a padding row.
        label: int32 [batch].
        index: int32 [batch], into the clips. -1 for a padding row.
        errors: The index of each unreadable clip, and the cause.
    """

    video: np.ndarray
    length: np.ndarray
    label: np.ndarray
    index: np.ndarray  # type: ignore[assignment]
    errors: tuple[tuple[int, str], ...] = ()


def training_batches(
    clips: Sequence[Clip],
    labels: Sequence[int] | np.ndarray,
    preprocessing: Preprocessing,
    options: DataOptions,
    *,
    batch_size: int,
    seed: int,
    start_step: int = 0,
    shard: tuple[int, int] = (0, 1),
    cache: ClipCache | None = None,
) -> Generator[Batch, None, None]:
    """Endless augmented batches. The one at step n depends only on `seed` and n; see `shuffled_batches`."""
    loader = _Loader(clips, labels, preprocessing, options, options.frames, cache)
    return shuffled_batches(
        lambda index, rng, _: loader.load(index, rng),
        loader.collate,
        len(clips),
        batch_size=batch_size,
        seed=seed,
        start_step=start_step,
        shard=shard,
        workers=options.workers,
    )


def evaluation_batches(
    clips: Sequence[Clip],
    labels: Sequence[int] | np.ndarray,
    preprocessing: Preprocessing,
    options: DataOptions,
    *,
    batch_size: int,
    shard: tuple[int, int] = (0, 1),
    cache: ClipCache | None = None,
) -> Generator[Batch, None, None]:
    """Every clip once, in order, with the last batch padded. Pass one `cache` to repeated calls to decode once."""
    frames = options.eval_frames or options.frames
    loader = _Loader(clips, labels, preprocessing, options, frames, cache or ClipCache(0))
    return ordered_batches(
        loader.load, loader.collate, len(clips), batch_size=batch_size, shard=shard, workers=options.workers
    )


class Unreadable:
    """Counts the clips that could not be read, and stops the run when they are too many."""

    def __init__(self, clips: Sequence[Clip], max_unreadable: float) -> None:
        self._clips = clips
        # Rounded up, so that one bad file does not end a run on a small data set.
        self._allowed = min(math.ceil(max_unreadable * len(clips)), len(clips) - 1)
        self._causes: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._causes)

    def add(self, batch: Batch) -> None:
        """Notes a batch's `errors`."""
        self.note(batch.errors)

    def note(self, errors: Sequence[tuple[int, str]]) -> None:
        """Notes each clip's index and cause, logging it once."""
        for index, cause in errors:
            if index not in self._causes:
                self._causes[index] = cause
                logger.warning("Skipping an unreadable clip: %s", cause)
            if len(self) > self._allowed:
                raise InputError(
                    f"{len(self)} of {len(self._clips)} clips are unreadable so far, which is more than "
                    f"data.max_unreadable allows. The last: {cause}"
                )

    def report(self) -> list[dict[str, str]]:
        """The `path` and `cause` of each, in the clips' order."""
        return [{"path": str(self._clips[i].path), "cause": cause} for i, cause in sorted(self._causes.items())]


class _Example(NamedTuple):
    clip: int
    frames: np.ndarray | None = None
    error: str | None = None


class _Loader:
    def __init__(
        self,
        clips: Sequence[Clip],
        labels: Sequence[int] | np.ndarray,
        preprocessing: Preprocessing,
        options: DataOptions,
        frames: int,
        cache: ClipCache | None,
    ) -> None:
        self._clips, self._labels, self._options, self._frames = clips, labels, options, frames
        self._size, self._fps = preprocessing.size, preprocessing.fps
        self._reader = WindowReader(preprocessing, cache or ClipCache(options.cache_mb), max(1, len(clips)))

    def load(self, index: int, rng: np.random.Generator | None = None) -> _Example:
        """A training example if given `rng`, else an evaluation example."""
        if index == PADDING:
            return _Example(index)
        clip = self._clips[index]
        try:
            length = self._frames
            if clip.end is not None:
                length = min(length, count_instants(clip.end - (clip.start or 0), self._fps))
            starts = self._evaluation_starts(clip) if rng is None else self._training_starts(clip)
            first = starts[0 if rng is None else rng.integers(len(starts))]
            frames = self._reader.read(clip, range(first, first + length), range(starts[0], starts[-1] + length))
        except InputError as error:
            return _Example(index, error=str(error) if str(clip.path) in str(error) else f"{clip.path}: {error}")
        if rng is None:
            return _Example(index, centre_crop(frames, self._size))
        return _Example(index, augment(frames, self._size, self._options, rng))

    def collate(self, examples: Sequence[_Example]) -> Batch:
        video = np.zeros((len(examples), self._frames, self._size, self._size, 3), np.uint8)
        length = np.zeros(len(examples), np.int32)
        for row, (_, frames, _) in enumerate(examples):
            if frames is not None:
                if self._options.loop:
                    frames = frames[np.arange(self._frames) % len(frames)]
                length[row] = len(frames)
                video[row, : len(frames)], video[row, len(frames) :] = frames, frames[-1]
        index = np.array([example.clip for example in examples], np.int32)
        label = np.array([NO_LABEL if i == PADDING else self._labels[i] for i in index], np.int32)
        errors = tuple((example.clip, example.error) for example in examples if example.error)
        return Batch(video, length, label, index, errors)

    def _evaluation_starts(self, clip: Clip) -> range:
        centred = self._options.eval_window == "centre"
        first = max(0, self._reader.frame_count(clip) - self._frames) // 2 if centred else 0
        return range(first, first + 1)

    def _training_starts(self, clip: Clip) -> range:
        window, jitter = self._options.train_window, self._options.temporal_jitter
        anywhere = window == "random" or (window == "auto" and clip.start is None and clip.end is None)
        if not anywhere and not jitter:
            return range(1)
        count = self._reader.frame_count(clip)
        # Jitter stays inside the video, and keeps more than half of the clip in view.
        jitter = min(jitter, (count - 1) // 2)
        earliest = -min(jitter, math.floor((clip.start or 0) * self._fps + 1e-6))
        return range(earliest, (max(0, count - self._frames) if anywhere else 0) + jitter + 1)
