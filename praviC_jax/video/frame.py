"""What every source yields: a timed picture that is not converted until someone keeps it."""

import dataclasses
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple, Protocol

import av
import numpy as np

from praviC_jax.errors import require

MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192


class View(NamedTuple):
    """How a stored picture is shown: stretched by the pixels' aspect ratio, transposed, then mirrored."""

    pixel_aspect: Fraction = Fraction(1)
    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def size(self, height: int, width: int) -> tuple[int, int]:
        """The (height, width) on display of a stored picture."""
        width = max(1, round(width * self.pixel_aspect))
        return (width, height) if self.transpose else (height, width)

    def upright(self, image: np.ndarray) -> np.ndarray:
        """A transposed and mirrored view of `image`."""
        image = image.swapaxes(0, 1) if self.transpose else image
        return image[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]


@dataclasses.dataclass(frozen=True, slots=True)
class Frame:
    """One frame of a source.

    Attributes:
        time: Seconds since the source's first frame.
        duration: Seconds for which it is shown if no frame follows.
        picture: Returns the stored picture. Image files and arrays are read only then.
        view: How to show the picture.
    """

    time: float
    duration: float
    picture: Callable[[], av.VideoFrame]
    view: View = View()


class Video(Protocol):
    """An open recording. `duration` is in seconds, and `None` if the file does not state it."""

    duration: float | None
    fps: float

    def frames(self, start: float = 0.0) -> Iterator[Frame]:
        """Every frame in order, from one at or before `start`. It may be called once."""

    def close(self) -> None:
        """Releases the file."""


def picture_of(image: np.ndarray) -> av.VideoFrame:
    """Wraps a uint8 RGB [height, width, 3] or grey [height, width] image."""
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24" if image.ndim == 3 else "gray")


def check_size(height: int, width: int, name: str) -> None:
    """Refuses a frame that is too large to be real, before memory is spent on it."""
    require(
        max(height, width) <= MAX_SIDE and height * width <= MAX_PIXELS,
        f"{name} has frames of {width}x{height} pixels, over the limit of {MAX_SIDE} a side "
        f"and {MAX_PIXELS} in all. Scale it down.",
    )
