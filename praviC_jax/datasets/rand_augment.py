"""RandAugment (Cubuk et al., 2020) on Pillow, in the form whose operations all grow with the magnitude."""

from collections.abc import Callable

import numpy as np
from PIL import ImageEnhance, ImageOps
from PIL.Image import Image, Resampling, Transform, fromarray

MAX_MAGNITUDE = 10
_MAGNITUDE_DEVIATION = 0.5
_GREY = (128, 128, 128)


def _affine(image: Image, *matrix: float) -> Image:
    return image.transform(image.size, Transform.AFFINE, matrix, Resampling.BICUBIC, fillcolor=_GREY)


#: Each takes an image and a strength from -1 to 1.
OPERATIONS: dict[str, Callable[[Image, float], Image]] = {
    "autocontrast": lambda image, _: ImageOps.autocontrast(image),
    "equalise": lambda image, _: ImageOps.equalize(image),
    "invert": lambda image, _: ImageOps.invert(image),
    "posterise": lambda image, s: ImageOps.posterize(image, max(1, 4 - int(4 * abs(s)))),
    "solarise": lambda image, s: ImageOps.solarize(image, 256 - int(256 * abs(s))),
    "solarise_add": lambda image, s: image.point(lambda value: value + int(110 * abs(s)) * (value < 128)),
    "colour": lambda image, s: ImageEnhance.Color(image).enhance(1 + 0.9 * s),
    "contrast": lambda image, s: ImageEnhance.Contrast(image).enhance(1 + 0.9 * s),
    "brightness": lambda image, s: ImageEnhance.Brightness(image).enhance(1 + 0.9 * s),
    "sharpness": lambda image, s: ImageEnhance.Sharpness(image).enhance(1 + 0.9 * s),
    "rotate": lambda image, s: image.rotate(30 * s, Resampling.BICUBIC, fillcolor=_GREY),
    "shear_x": lambda image, s: _affine(image, 1, 0.3 * s, 0, 0, 1, 0),
    "shear_y": lambda image, s: _affine(image, 1, 0, 0, 0.3 * s, 1, 0),
    "translate_x": lambda image, s: _affine(image, 1, 0, 0.45 * s * image.width, 0, 1, 0),
    "translate_y": lambda image, s: _affine(image, 1, 0, 0, 0, 1, 0.45 * s * image.height),
}


def rand_augment(frames: np.ndarray, count: int, magnitude: float, rng: np.random.Generator) -> np.ndarray:
    """Draws `count` operations, and applies each to all of uint8 [time, height, width, 3] with probability 1/2."""
    names = [name for name in rng.choice(list(OPERATIONS), count) if rng.random() < 0.5]
    if not names:
        return frames
    images = [fromarray(frame) for frame in frames]
    for name in names:
        strength = rng.choice((-1, 1)) * np.clip(rng.normal(magnitude, _MAGNITUDE_DEVIATION) / MAX_MAGNITUDE, 0, 1)
        images = [OPERATIONS[name](image, float(strength)) for image in images]
    return np.stack([np.asarray(image) for image in images])
