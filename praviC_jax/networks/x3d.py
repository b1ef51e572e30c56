"""X3D (Feichtenhofer, CVPR 2020). XS, S and M are one network on different inputs; L has a `depth` of 5."""

import math
from typing import Self

import flax.linen as nn

from praviC_jax.errors import require
from praviC_jax.layers import Conv, Delay, Dropout, SqueezeExcitation
from praviC_jax.layers.context import Video
from praviC_jax.layers.lowering import store_residual
from praviC_jax.layers.swish import swish
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.shapes import Array


def round_width(width: float) -> int:
    """Rounds to a multiple of 8, losing no more than a tenth."""
    rounded = max(8, int(width + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * width else rounded


class Stem(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        x = Conv(self.width, (1, 3, 3), (1, 2, 2), name="spatial")(x)
        return nn.relu(Conv(self.width, (5, 1, 1), groups=self.width, norm=True, name="temporal")(x))


class Block(nn.Module):
    width: int
    inner: int
    stride: int
    squeezed: int | None
    always_norm_shortcut: bool
    delayed: bool

    @nn.compact
    def __call__(self, x: Video) -> Video:
        stride = (1, self.stride, self.stride)
        y = nn.relu(Conv(self.inner, norm=True, name="expand")(x))
        y = Conv(self.inner, 3, stride, groups=self.inner, norm=True, name="depthwise")(y)
        if self.squeezed:
            y = SqueezeExcitation(self.squeezed, name="excitation")(y)
        y = Conv(self.width, norm=True, name="project")(swish(y))
        if self.stride > 1:
            norm = self.always_norm_shortcut or x.shape[-1] != self.width
            x = Conv(self.width, 1, stride, norm=norm, name="shortcut")(x)
        return store_residual(nn.relu(y + (Delay()(x) if self.delayed else x)))


class Head(nn.Module):
    hidden: int
    classes: int
    dropout: float

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = nn.relu(nn.Dense(self.hidden, use_bias=False, name="hidden")(x))
        return nn.Dense(self.classes, name="classifier")(Dropout(self.dropout)(x))


class X3D(ConvNetwork):
    """X3D of any width and depth.

    Attributes:
        width: Multiplies the first stage's 12 channels; each later stage doubles them.
        depth: Multiplies `stages`, rounding up.
        stages: Blocks per stage, before `depth`. Each stage halves the height and width.
        expansion: A block's inner width over its outer one.
        hidden: The head's inner width.
        always_norm_shortcut: SlowFast's form. pytorchvideo has no batch norm in a shortcut that keeps the width.
        alignment: Rounds the inner widths up to a multiple of this. See `Network.aligned`.
    """

    width: float = 2.0
    depth: float = 2.2
    stages: tuple[int, ...] = (1, 2, 5, 3)
    expansion: float = 2.25
    hidden: int = 2048
    dropout: float = 0.5
    always_norm_shortcut: bool = False
    alignment: int = 1

    temporal_modes = ("causal", "offline", "delayed")

    def __post_init__(self) -> None:
        require(
            0 < self.width <= 64 and 0 < self.expansion <= 16, "X3D's width is up to 64 and its expansion up to 16."
        )
        require(1 <= len(self.stages) <= 8 and min(self.stages) > 0, "X3D has 1 to 8 stages, each with some blocks.")
        require(0 < self.depth * sum(self.stages) <= 1000, "X3D's depth must give 1 to 1000 blocks.")
        require(self.hidden > 0 and 0 <= self.dropout < 1, "X3D needs a positive `hidden` and a dropout in [0, 1).")
        require(1 <= self.alignment <= 128, "X3D's alignment must be from 1 to 128.")
        super().__post_init__()

    @nn.nowrap
    def aligned(self, multiple: int) -> Self:
        return self.clone(alignment=multiple)

    def setup(self) -> None:
        blocks: list = [Stem(round_width(12 * self.width))]
        base, delayed = 12, self.temporal == "delayed"
        for repeats in self.stages:
            width = round_width(base * self.width)
            inner = max(1, int(self.expansion * width))
            aligned = -(-inner // self.alignment) * self.alignment
            for i in range(math.ceil(self.depth * repeats)):
                stride, squeezed = 1 if i else 2, None if i % 2 else round_width(inner / 16)
                blocks.append(Block(width, aligned, stride, squeezed, self.always_norm_shortcut, delayed))
            base = round_width(2 * base)
        self.blocks = [*blocks, Conv(inner, norm=True), nn.relu]
        self.head = Head(self.hidden, self.classes, self.dropout)
