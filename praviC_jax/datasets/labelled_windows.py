"""Training batches for detection: windows of untrimmed videos, with a target for every frame."""

import dataclasses
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

from praviC_jax.datasets.augment import augment
from praviC_jax.datasets.batching import shuffled_batches
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.untrimmed import Untrimmed
from praviC_jax.datasets.windows import ClipCache, WindowReader
from praviC_jax.errors import InputError
from praviC_jax.video.preprocessing import Preprocessing


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a network needs to see of a window.

    Attributes:
        frames: The window's length.
        unit: It starts at a multiple of this, which divides `frames`.
        views: Given its first frame, names arrays of frame numbers. Each is read, and augmented by its own draw.
    """

    frames: int
    unit: int
    views: Callable[[int], dict[str, np.ndarray]]


class WindowBatch(NamedTuple):
    """`errors` has the index of each unreadable video, and the cause.

    `arrays` holds each view as uint8 [batch, ..., size, size, 3], and as VIEW_is_real which of its frames are in the
    video; `length` [batch]; and `targets` [batch, frames, classes], which are empty past the video's end.
    """

    arrays: dict[str, np.ndarray]
    errors: tuple[tuple[int, str], ...]


class LabelledWindows:
    """Cuts each video into windows that do not overlap, from an offset that is drawn anew in each epoch."""

    def __init__(
        self,
        videos: Sequence[Untrimmed],
        counts: Sequence[int],
        classes: int,
        layout: Layout,
        preprocessing: Preprocessing,
        options: DataOptions,
        seed: int,
    ) -> None:
        self._videos, self._counts, self._classes, self._layout = videos, counts, classes, layout
        self._preprocessing, self._options, self._seed = preprocessing, options, seed
        self._reader = WindowReader(preprocessing, ClipCache(options.cache_mb), len(videos))
        self._windows = [
            (video, number)
            for video, count in enumerate(counts)
            for number in range(max(count // layout.frames, count >= layout.unit))
        ]

    def __len__(self) -> int:
        return len(self._windows)

    def batches(self, batch_size: int, start_step: int, shard: tuple[int, int]) -> Generator[WindowBatch, None, None]:
        """Endless batches. The one at step n depends only on the seed and n."""
        return shuffled_batches(
            self.load,
            _collate,
            len(self),
            batch_size=batch_size,
            seed=self._seed,
            start_step=start_step,
            shard=shard,
            workers=self._options.workers,
        )

    def locate(self, index: int, epoch: int) -> tuple[int, int]:
        """Returns a window's video and first frame. A video's first window is whole, if the video is long enough."""
        (video, number), layout = self._windows[index], self._layout
        latest = np.clip(self._counts[video] - layout.frames, 0, layout.frames - 1) // layout.unit
        offset = np.random.default_rng([self._seed, epoch, video, 1]).integers(latest + 1)
        return video, int(offset) * layout.unit + number * layout.frames

    def load(self, index: int, rng: np.random.Generator, epoch: int) -> WindowBatch:
        """Returns one window, without the batch's axis."""
        number, start = self.locate(index, epoch)
        video, count, size = self._videos[number], self._counts[number], self._preprocessing.size
        views = self._layout.views(start)
        wanted = np.unique(np.concatenate([view.ravel() for view in views.values()]).clip(0, count - 1))
        errors: tuple[tuple[int, str], ...] = ()
        try:
            frames, count = self._reader.pick(video.clip, wanted, count)
        except InputError as error:
            frames, count, errors = np.zeros((1, size, size, 3), np.uint8), 0, ((number, str(error)),)
        arrays = {}
        for name, view in views.items():
            rows = np.searchsorted(wanted, view.ravel()).clip(max=len(frames) - 1)
            arrays[name] = augment(frames[rows], size, self._options, rng).reshape(*view.shape, size, size, 3)
            arrays[f"{name}_is_real"] = (view >= 0) & (view < count)
        window = start + np.arange(self._layout.frames)
        targets = video.targets(window, self._preprocessing.fps, self._classes) & (window < count)[:, None]
        return WindowBatch(arrays | {"targets": targets, "length": np.sum(window < count, dtype=np.int32)}, errors)


def _collate(windows: Sequence[WindowBatch]) -> WindowBatch:
    arrays = {name: np.stack([window.arrays[name] for window in windows]) for name in windows[0].arrays}
    return WindowBatch(arrays, tuple(error for window in windows for error in window.errors))
