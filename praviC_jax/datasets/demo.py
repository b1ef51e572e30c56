"""The demo's data: small videos of a square that rests, then moves up, down, left or right.

The world wraps around and the square starts anywhere, so no single frame tells the class.
"""

import csv
import os
from pathlib import Path

import cv2
import numpy as np

from praviC_jax.datasets.manifest import read_manifest, read_rows
from praviC_jax.files import replace_folder
from praviC_jax.labels import BACKGROUND
from praviC_jax.video.write import write_video

SIZE = 32
FRAMES = 16
FPS = 12
# The (row, column) by which the square moves in one frame.
DIRECTIONS = {"down": (2, 0), "left": (0, -2), "right": (0, 2), "up": (-2, 0)}
DISTRACTIONS = ("none", "flicker", "pulse", "jitter")
ONSETS = range(3, 9)

_SQUARE = 7
_SPOT = 4


class Scene:
    """A textured backdrop, a bright square, sensor noise and perhaps a distraction.

    Each call films on from where the last one stopped, so `np.concatenate([scene.idle(40), scene.move("up", 12),
    scene.idle(40)])` is one continuous video, uint8 RGB [time, SIZE, SIZE, 3].
    """

    def __init__(self, rng: np.random.Generator, distraction: str | None = None) -> None:
        self._rng = rng
        self._distraction = distraction or DISTRACTIONS[rng.integers(len(DISTRACTIONS))]
        self._backdrop = cv2.resize(rng.uniform(40, 130, (8, 8, 3)), (SIZE, SIZE))
        self._noise = rng.uniform(2, 7)
        self._colour, self._position = rng.uniform(190, 250, 3), rng.integers(SIZE, size=2)
        self._spot_colour, self._spot_position = rng.uniform(0, 30, 3), rng.integers(SIZE, size=2)
        self._phase, self._pulse_rate = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.5)

    def idle(self, frames: int) -> np.ndarray:
        """Frames in which the square rests."""
        return self._film(frames, (0, 0))

    def move(self, direction: str, frames: int) -> np.ndarray:
        """Frames in each of which, from the first, the square has moved a step further."""
        return self._film(frames, DIRECTIONS[direction])

    def _film(self, frames: int, step: tuple[int, int]) -> np.ndarray:
        video = np.empty((frames, SIZE, SIZE, 3))
        for image in video:
            self._position = self._position + step
            image[:] = self._backdrop
            self._distract(image)
            image[_box(self._position, _SQUARE)] = self._colour
            if self._distraction == "flicker":
                image *= self._rng.uniform(0.85, 1.15)
        return np.clip(video + self._rng.normal(0, self._noise, video.shape), 0, 255).astype(np.uint8)

    def _distract(self, image: np.ndarray) -> None:
        if self._distraction == "jitter":
            image[_box(self._spot_position + self._rng.integers(-1, 2, 2), _SPOT)] = self._spot_colour
        elif self._distraction == "pulse":
            self._phase += self._pulse_rate
            image[_box(self._spot_position, _SPOT)] = self._spot_colour + 70 * (1 + np.sin(self._phase))


def action_clip(rng: np.random.Generator, direction: str, onset: int, stop: int = FRAMES) -> np.ndarray:
    """A clip whose square moves in frames `onset` to `stop - 1`."""
    scene = Scene(rng)
    return np.concatenate([scene.idle(onset), scene.move(direction, stop - onset), scene.idle(FRAMES - stop)])


def background_clip(rng: np.random.Generator) -> np.ndarray:
    """A clip whose square rests. Most cut to another scene."""
    cut = int(rng.integers(1, FRAMES)) if rng.random() < 0.8 else FRAMES
    return np.concatenate([Scene(rng).idle(cut), Scene(rng).idle(FRAMES - cut)])


def generate(
    folder: str | os.PathLike[str], seed: int = 0, train: int = 1536, validation: int = 96, test: int = 96
) -> Path:
    """Writes the videos into a subfolder of `folder`, unless they are there, and returns their manifest's path.

    A quarter of the training and validation clips are background. With only a few hundred to train on, a network may
    learn each one's backdrop by heart, and exit at frame 0.
    """
    target = Path(folder) / f"squares-{seed}-{train}-{validation}-{test}"
    if not target.exists():
        with replace_folder(target) as partial:
            _write(partial, seed, {"train": train, "validation": validation, "test": test})
    return target / "manifest.csv"


def read_onsets(manifest: str | os.PathLike[str]) -> dict[str, int]:
    """For each action clip's `path`, the first frame in which the square has moved: the earliest possible exit."""
    rows = read_rows(Path(manifest), ("onset",))
    clips = read_manifest(Path(manifest))
    return {clip.path: int(row["onset"]) for clip, (_, row) in zip(clips, rows, strict=True) if row["onset"]}


def _write(folder: Path, seed: int, counts: dict[str, int]) -> None:
    rows = [("path", "label", "split", "onset")]
    for number, (split, count) in enumerate(counts.items()):
        actions = count if split == "test" else count - count // 4
        for index in range(count):
            rng = np.random.default_rng([seed, number, index])
            if index < actions:
                label, onset = list(DIRECTIONS)[index % len(DIRECTIONS)], int(rng.choice(ONSETS))
                # A model that monitors must have seen brief motion end, or it takes a stop for a move back.
                stops = split == "train" and rng.random() < 0.6
                video = action_clip(rng, label, onset, onset + int(rng.integers(3, 7)) if stops else FRAMES)
            else:
                label, onset, video = BACKGROUND, None, background_clip(rng)
            path = f"{split}/{index:03d}_{label}.mp4"
            write_video(folder / path, video, FPS)
            rows.append((path, label, split, "" if onset is None else str(onset)))
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _box(corner: np.ndarray, side: int) -> tuple[np.ndarray, ...]:
    return np.ix_(*((start + np.arange(side)) % SIZE for start in corner))
