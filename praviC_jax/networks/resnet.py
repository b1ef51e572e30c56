"""The 18-layer video ResNets of Tran et al. (CVPR 2018), as torchvision builds them."""

from collections.abc import Sequence

import flax.linen as nn

from praviC_jax.layers import Conv
from praviC_jax.layers.context import Video
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import LinearHead


class Factorised(nn.Module):
    """A spatial convolution and then a temporal one, in place of a 3D one."""

    width: int
    middle: int
    side: int = 3
    stride: int = 1
    time_stride: int = 1

    @nn.compact
    def __call__(self, x: Video) -> Video:
        x = Conv(self.middle, (1, self.side, self.side), (1, self.stride, self.stride), norm=True, name="spatial")(x)
        return Conv(self.width, (3, 1, 1), (self.time_stride, 1, 1), norm=True, name="temporal")(nn.relu(x))


class Block(nn.Module):
    """Two convolutions and a shortcut. `kind` is `3d`, `2d` or `2+1d`."""

    width: int
    stride: int
    kind: str

    @nn.compact
    def __call__(self, x: Video) -> Video:
        inputs, flat = x.shape[-1], self.kind == "2d"

        def strides(stride: int) -> tuple[int, int, int]:
            return 1 if flat else stride, stride, stride

        def conv(stride: int, name: str) -> nn.Module:
            if self.kind == "2+1d":
                # The middle width that gives as many parameters as the block's first 3D convolution would have.
                middle = 27 * inputs * self.width // (9 * inputs + 3 * self.width)
                return Factorised(self.width, middle, stride=stride, time_stride=stride, name=name)
            return Conv(self.width, (1 if flat else 3, 3, 3), strides(stride), norm=True, name=name)

        y = conv(1, "second")(nn.relu(conv(self.stride, "first")(x)))
        if self.stride > 1:
            x = Conv(self.width, 1, strides(self.stride), norm=True, name="shortcut")(x)
        return nn.relu(x + y)


def _stages(kinds: Sequence[str]) -> list[Block]:
    stages = zip((64, 128, 256, 512), (1, 2, 2, 2), kinds, strict=True)
    return [Block(width, stride, kind) for width, first, kind in stages for stride in (first, 1)]


class R3D18(ConvNetwork):
    """3D convolutions throughout. It predicts every 8 frames."""

    def setup(self) -> None:
        self.blocks = [Conv(64, (3, 7, 7), (1, 2, 2), norm=True), nn.relu, *_stages(["3d"] * 4)]
        self.head = LinearHead(self.classes, dropout=0)


class MC3_18(ConvNetwork):
    """3D convolutions in the first stage and 2D ones after it. It predicts at every frame."""

    def setup(self) -> None:
        self.blocks = [Conv(64, (3, 7, 7), (1, 2, 2), norm=True), nn.relu, *_stages(["3d", "2d", "2d", "2d"])]
        self.head = LinearHead(self.classes, dropout=0)


class R2Plus1D18(ConvNetwork):
    """R3D-18 with every convolution factorised. It predicts every 8 frames."""

    def setup(self) -> None:
        self.blocks = [Factorised(64, 45, side=7, stride=2), nn.relu, *_stages(["2+1d"] * 4)]
        self.head = LinearHead(self.classes, dropout=0)
