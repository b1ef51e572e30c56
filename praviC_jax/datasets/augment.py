"""Augmentation. One draw serves all the frames of a clip, so that it adds no motion."""

import cv2
import numpy as np

from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.rand_augment import rand_augment
from praviC_jax.video.convert import centre_offset


def augment(frames: np.ndarray, size: int, options: DataOptions, rng: np.random.Generator) -> np.ndarray:
    """Turns resized uint8 [time, height, width, 3] into [time, size, size, 3]. It may return a view."""
    if options.rand_augment:
        frames = rand_augment(frames, options.rand_augment, options.rand_magnitude, rng)
    if options.min_crop_area < 1:
        rows, columns = _random_box(frames, (options.min_crop_area, 1), 4 / 3, rng)
        frames = np.stack([cv2.resize(frame[rows, columns], (size, size)) for frame in frames])
    frames = _relight(_crop(frames, size, options, rng), options, rng)
    return _erase(frames, rng) if options.erase and rng.random() < options.erase else frames


def _random_box(frames: np.ndarray, areas: tuple[float, float], aspect: float, rng: np.random.Generator) -> list[slice]:
    """The rows and columns of a box with a share of the area in `areas`, and sides in a ratio up to `aspect`."""
    sides = np.array(frames.shape[1:3])
    for _ in range(10):
        stretch = aspect ** rng.uniform(-1, 1)
        box = np.sqrt(sides.prod() * rng.uniform(*areas) * np.array([stretch, 1 / stretch])).round().astype(int)
        if (box <= sides).all():
            break
    box = box.clip(1, sides)
    return [slice(start, start + side) for start, side in zip(rng.integers(sides - box + 1), box, strict=True)]


def _erase(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    frames, (rows, columns) = frames.copy(), _random_box(frames, (0.02, 1 / 3), 1 / 0.3, rng)
    frames[:, rows, columns] = rng.integers(0, 256, frames[:, rows, columns].shape, np.uint8)
    return frames


def _crop(frames: np.ndarray, size: int, options: DataOptions, rng: np.random.Generator) -> np.ndarray:
    sides = np.array(frames.shape[1:3])
    corner = rng.integers(sides - size + 1) if options.random_crop else [centre_offset(side, size) for side in sides]
    reach = round(options.shift * size)
    top, left = corner + rng.integers(-reach, reach + 1, 2)
    step = 1 / (1 + options.scale_jitter * rng.uniform(-1, 1))
    mirror = -1 if options.flip and rng.random() < 0.5 else 1
    if step == mirror == 1 and 0 <= top <= sides[0] - size and 0 <= left <= sides[1] - size:
        return frames[:, top : top + size, left : left + size]

    # Maps each output pixel to its source, zooming and mirroring about the crop's centre.
    half = (size - 1) / 2
    matrix = np.array([[mirror * step, 0, left + half * (1 - mirror * step)], [0, step, top + half * (1 - step)]])
    cropped = np.empty((len(frames), size, size, 3), np.uint8)
    for frame, out in zip(frames, cropped, strict=True):
        cv2.warpAffine(frame, matrix, (size, size), out, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
    return cropped


def _relight(frames: np.ndarray, options: DataOptions, rng: np.random.Generator) -> np.ndarray:
    if not options.brightness and not options.contrast:
        return frames
    gain, lift = 1 + options.contrast * rng.uniform(-1, 1), 255 * options.brightness * rng.uniform(-1, 1)
    # Contrast turns about mid-grey: the clip's mean would tell early frames about later ones.
    table = np.clip(np.rint((np.arange(256) - 127.5) * gain + 127.5 + lift), 0, 255).astype(np.uint8)
    return cv2.LUT(frames.reshape(len(frames), -1), table).reshape(frames.shape)
