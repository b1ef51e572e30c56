"""How each provider prepared its videos, and which of those ways a checkpoint needs."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Self

from weights_import.family import Fields

Colour = tuple[float, float, float]


@dataclasses.dataclass(frozen=True)
class Preset:
    """The fields of `praviC_jax.Preprocessing`, and two more.

    Attributes:
        frames: The provider's clip length.
        dataset: What the published weights were trained on, where its class names are known.
    """

    size: int
    fps: float
    frames: int
    dataset: str | None = None
    resize: int | tuple[int, int] | None = None
    antialias: bool = False
    channels: str = "rgb"
    mean: Colour = (0.45, 0.45, 0.45)
    std: Colour = (0.225, 0.225, 0.225)

    def at_size(self, size: int) -> Self:
        """Returns the preset whose crop of `size` pixels shows the same part of the frame."""
        resize: Any = self.resize
        if isinstance(resize, tuple):
            resize = tuple(round(side * size / self.size) for side in resize)
        elif resize:
            resize = round(resize * size / self.size)
        return dataclasses.replace(self, size=size, resize=resize)

    def preprocessing(self) -> Fields:
        return {name: value for name, value in vars(self).items() if name not in ("frames", "dataset")}


_TORCHVISION: Fields = {"mean": (0.43216, 0.394666, 0.37645), "std": (0.22803, 0.22145, 0.216989)}
# Pillow scales these frames, and they stay on the 0-255 scale. The means keep this order when the frames are BGR.
_EFFICIENT: Fields = {"antialias": True, "mean": (114.7748 / 255, 107.7354 / 255, 99.475 / 255), "std": (1 / 255,) * 3}

PRESETS = {
    "x3d_xs": Preset(160, 30 / 12, 4, "kinetics400"),
    "x3d_s": Preset(160, 30 / 6, 13, "kinetics400"),
    "x3d_m": Preset(224, 30 / 5, 16, "kinetics400"),
    "x3d_l": Preset(312, 30 / 5, 16, "kinetics400"),
    "torchvision": Preset(112, 15.0, 16, "kinetics400", (128, 171), **_TORCHVISION),
    "s3d": Preset(224, 15.0, 128, "kinetics400", (256, 256), **_TORCHVISION),
    "jester": Preset(112, 12 / 2, 16, "jester", **_EFFICIENT),
    "kinetics600": Preset(112, 30.0, 16, channels="bgr", **_EFFICIENT),
    "mvit": Preset(224, 24.0, 192, resize=256),
    "e2e_load": Preset(224, 24.0, 192, resize=256, channels="bgr"),
}

_BY_CLASS_COUNT = {27: "jester", 600: "kinetics600"}
# How the providers' file names begin, in lower case.
_BY_FILE_NAME = {
    **{name: rf"{name}(?![a-z])" for name in ("x3d_xs", "x3d_s", "x3d_m", "x3d_l")},
    "jester": "jester_",
    "kinetics600": "kinetics_",
}


def choose_preset(candidates: Sequence[str], file_name: str, network: Fields, size: int | None) -> str:
    """Returns the one of `candidates` that fits. If several do, a `size` settles it; without one, it is an error."""
    if network["name"] == "X3D" and network["depth"] in (2.2, 5.0):
        candidates = [name for name in candidates if (name == "x3d_l") == (network["depth"] == 5.0)]
    named = [name for name in candidates if re.match(_BY_FILE_NAME.get(name, "$^"), file_name.lower())]
    counted = [name for name in candidates if name == _BY_CLASS_COUNT.get(network["classes"])]
    fitting = counted or named or candidates
    if len(fitting) > 1 and size is None:
        listed = ", ".join(f"{name} ({PRESETS[name].size} pixels, {PRESETS[name].fps:g} fps)" for name in fitting)
        raise ValueError(
            f"Its name and weights do not tell how to prepare frames. Give --size, or a --preset: {listed}."
        )
    return next((name for name in fitting if PRESETS[name].size == size), fitting[0])
