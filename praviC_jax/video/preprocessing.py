"""How a video becomes a model's input. It travels in the model folder, so training and streaming cannot differ."""

import dataclasses
import math

from praviC_jax.errors import require

MAX_SIZE = 4096


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """The readers apply the rate, mask and geometry; the model applies the channel order, mean and deviation.

    Attributes:
        size: Side of the square centre crop.
        fps: Frames per second at which video is sampled, by timestamp.
        resize: The short side, or the (height, width), to scale to before cropping. `None` means `size`.
        antialias: Whether shrinking averages over source pixels. Off for weights whose provider sampled bilinearly.
        mask: Boxes (left, top, right, bottom), as fractions of the upright frame, blacked out before scaling.
        channels: The order that the weights expect. Frames are always given as RGB.
        mean: Per-channel mean on the 0-1 scale, in the order of `channels`.
        std: Per-channel standard deviation, likewise.
    """

    size: int = 112
    fps: float = 25.0
    resize: int | tuple[int, int] | None = None
    antialias: bool = True
    mask: tuple[tuple[float, float, float, float], ...] = ()
    channels: str = "rgb"
    mean: tuple[float, float, float] = (0.45, 0.45, 0.45)
    std: tuple[float, float, float] = (0.225, 0.225, 0.225)

    def __post_init__(self) -> None:
        require(1 <= self.size <= MAX_SIZE, f"size must be from 1 to {MAX_SIZE} pixels, not {self.size}.")
        require(0 < self.fps <= 10_000, f"fps must be above 0 and at most 10000, not {self.fps}.")
        sides = self.resize if isinstance(self.resize, tuple) else (self.resize or self.size,)
        require(
            all(self.size <= side <= MAX_SIZE for side in sides),
            f"resize must be from size ({self.size}) to {MAX_SIZE} pixels, not {self.resize}.",
        )
        require(self.channels in ("rgb", "bgr"), f"channels must be rgb or bgr, not {self.channels!r}.")
        require(
            len(self.mean) == 3 and all(0 <= value <= 1 for value in self.mean),
            f"mean must be three values on the 0-1 scale, not {self.mean}.",
        )
        require(
            len(self.std) == 3 and all(0 < value < math.inf for value in self.std),
            f"std must be three positive values, not {self.std}.",
        )
        for box in self.mask:
            require(
                len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1,
                f"A mask box is (left, top, right, bottom) in fractions of the frame, not {box}.",
            )
