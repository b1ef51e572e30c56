"""Videos that are stored as separate images: frame folders and NumPy arrays."""

import bisect
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from praviC_jax.errors import InputError, require
from praviC_jax.video.frame import Frame, View, check_size, picture_of

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


class Stills:
    """Images that can be read in any order. `times` holds when each begins, then when the last ends."""

    def __init__(self, image: Callable[[int], np.ndarray], times: Sequence[float], view: View | None = None) -> None:
        self._image, self._times, self._view = image, times, view or View()
        self.duration: float | None = times[-1]
        self.fps = (len(times) - 1) / times[-1]

    def frames(self, start: float = 0.0) -> Iterator[Frame]:
        """Every frame in order, from the one on display at `start`."""
        times = self._times
        for index in range(max(0, bisect.bisect_right(times, start) - 1), len(times) - 1):
            picture = functools.partial(self._picture, index)
            yield Frame(times[index], times[index + 1] - times[index], picture, self._view)

    def close(self) -> None:
        """Does nothing: no file stays open."""

    def _picture(self, index: int) -> av.VideoFrame:
        return picture_of(self._image(index))


def even_times(count: int, fps: float) -> list[float]:
    """The `times` of `count` images at a constant rate."""
    return [index / fps for index in range(count + 1)]


def is_image(name: str) -> bool:
    """Whether a file's name is that of a frame."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, with 2.jpg before 10.jpg."""
    paths = sorted((path for path in folder.iterdir() if is_image(path.name)), key=_natural_order)
    require(paths, f"{folder} is a folder with no images in it. Give a video file or a folder of its frames.")
    return paths


def open_folder(folder: Path, fps: float) -> Stills:
    """A folder of frames."""
    paths = list_images(folder)
    return Stills(lambda index: decode_image(paths[index]), even_times(len(paths), fps))


def decode_image(source: Path | bytes) -> np.ndarray:
    """An image file, or its bytes, as upright uint8 RGB."""
    name = str(source) if isinstance(source, Path) else "A stored frame"
    try:
        data = source.read_bytes() if isinstance(source, Path) else source
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise InputError(f"{name} is damaged, cut short or not an image. Extract the frames again.")
    check_size(image.shape[0], image.shape[1], name)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def load_array(path: Path) -> np.ndarray:
    """Maps a .npy file into memory, so that only the frames that are kept get read."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is cut short or not an array of numbers. Write it with numpy.save.") from error


def open_array(array: np.ndarray, name: str, fps: float) -> Stills:
    """RGB(A) [time, height, width, 3 or 4] or grey [time, height, width(, 1)]: integers to 255, or floats to 1."""
    shape = array.shape
    require(
        array.size and (shape[3:] in ((1,), (3,), (4,)) or (array.ndim == 3 and shape[2] > 4)),
        f"{name} has shape {shape}. Save it as [time, height, width, 3], or [time, height, width] if grey.",
    )
    require(array.dtype.kind in "uif", f"{name} has dtype {array.dtype}. Save it as uint8.")
    check_size(shape[1], shape[2], name)
    images = array if array.ndim == 3 else array[..., 0] if shape[3] == 1 else array[..., :3]
    return Stills(lambda index: _to_uint8(images[index], name), even_times(len(images), fps))


def _to_uint8(image: np.ndarray, name: str) -> np.ndarray:
    if image.dtype == np.uint8:
        return image
    white = 1 if image.dtype.kind == "f" else 255
    require(
        image.min() >= 0 and image.max() <= white,
        f"{name} has {image.dtype} values outside 0 to {white}. Scale it to 0-255 and save it as uint8.",
    )
    return np.rint(image * (255 / white)).astype(np.uint8)


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]
