"""From a decoded frame to RGB: colour, orientation, proportions, mask, scale and crop."""

import math

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from praviC_jax.errors import InputError, require
from praviC_jax.video.frame import MAX_PIXELS, Frame, View
from praviC_jax.video.preprocessing import Preprocessing

# Without the other flags, swscale halves the colour resolution of its output and darkens it by a level or two.
_SCALING = (
    Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
# Subsampled colour spreads a pixel this far into its neighbours.
_CHROMA_REACH = 2


class Converter:
    """Converts one stream's frames to uint8 RGB. It keeps swscale's tables, so each thread needs its own."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self._preprocessing = preprocessing
        self._to_display = VideoReformatter()
        self._to_model = VideoReformatter()

    def __call__(self, frame: Frame) -> np.ndarray:
        """The model's input, [size, size, 3]."""
        return np.ascontiguousarray(centre_crop(self.resized(frame), self._preprocessing.size))

    def original(self, frame: Frame, size: tuple[int, int] | None = None) -> np.ndarray:
        """The whole frame, upright and unmasked, at its display size or at the (height, width) given."""
        picture = frame.picture()
        size = size or frame.view.size(picture.height, picture.width)
        return np.ascontiguousarray(_scale(self._to_display, picture, frame.view, size))

    def resized(self, frame: Frame) -> np.ndarray:
        """The masked and scaled frame before cropping."""
        picture, view, preprocessing = frame.picture(), frame.view, self._preprocessing
        size = resized_size(view.size(picture.height, picture.width), preprocessing)
        if preprocessing.antialias and not preprocessing.mask:
            return _scale(self._to_model, picture, view, size)

        stored = _scale(self._to_display, picture, View(), (picture.height, picture.width))
        if preprocessing.mask:
            stored = stored.copy()
            subsampled = picture.format.chroma_width(4) < 4
            _black_out(view.upright(stored), preprocessing.mask, margin=_CHROMA_REACH if subsampled else 0)
        if preprocessing.antialias:
            return _scale(self._to_model, av.VideoFrame.from_ndarray(stored, format="rgb24"), view, size)
        width_and_height = size if view.transpose else size[::-1]
        return view.upright(cv2.resize(stored, width_and_height, interpolation=cv2.INTER_LINEAR))


def resized_size(display: tuple[int, int], preprocessing: Preprocessing) -> tuple[int, int]:
    """The (height, width) to which a frame is scaled. The long side rounds down, as in torchvision."""
    resize = preprocessing.resize or preprocessing.size
    if isinstance(resize, tuple):
        return resize
    height, width = (side * resize // min(display) for side in display)
    require(
        height * width <= MAX_PIXELS,
        f"A frame of {display[1]}x{display[0]} pixels is too narrow to scale to {resize}. Crop or pad the video.",
    )
    return height, width


def centre_offset(side: int, size: int) -> int:
    """Where a centred crop begins, rounded as torchvision rounds it."""
    return round((side - size) / 2)


def centre_crop(images: np.ndarray, size: int) -> np.ndarray:
    """The central square of [..., height, width, 3], as a view."""
    top, left = (centre_offset(side, size) for side in images.shape[-3:-1])
    return images[..., top : top + size, left : left + size, :]


def _scale(reformatter: VideoReformatter, picture: av.VideoFrame, view: View, size: tuple[int, int]) -> np.ndarray:
    height, width = size[::-1] if view.transpose else size
    same_size = (height, width) == (picture.height, picture.width)
    interpolation = Interpolation.BILINEAR if same_size else _SCALING
    try:
        rgb = reformatter.reformat(picture, width, height, "rgb24", interpolation=interpolation, threads=1)
    except av.FFmpegError as error:
        raise InputError("FFmpeg cannot convert this video's colours to RGB. Encode it again as BT.709.") from error
    return view.upright(rgb.to_ndarray())


def _black_out(image: np.ndarray, boxes: tuple[tuple[float, float, float, float], ...], margin: int) -> None:
    height, width = image.shape[:2]
    for left, top, right, bottom in boxes:
        rows = slice(max(0, math.floor(top * height) - margin), math.ceil(bottom * height) + margin)
        columns = slice(max(0, math.floor(left * width) - margin), math.ceil(right * width) + margin)
        image[rows, columns] = 0
