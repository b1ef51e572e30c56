"""3D MobileNetV2 (Köpüklü et al., ICCV Workshops 2019)."""

import flax.linen as nn

from praviC_jax.errors import require
from praviC_jax.layers import Conv
from praviC_jax.layers.context import Video
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import LinearHead, check_dropout

#: Expansion, channels, repeats, and the first repeat's stride.
STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))


class InvertedResidual(nn.Module):
    width: int
    stride: int
    expansion: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        inner = self.expansion * x.shape[-1]
        y = nn.relu6(Conv(inner, norm=True, name="expand")(x)) if self.expansion > 1 else x
        y = nn.relu6(Conv(inner, 3, self.stride, groups=inner, norm=True, name="depthwise")(y))
        y = Conv(self.width, norm=True, name="project")(y)
        return x + y if self.stride == 1 and x.shape[-1] == self.width else y


class MobileNetV2(ConvNetwork):
    """It predicts every 16 frames.

    Attributes:
        width: Multiplies every layer's channels. Weights were published at 0.2, 0.45, 0.7 and 1.
    """

    width: float = 1.0
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require(1 / 16 <= self.width <= 8, f"MobileNetV2's width must be from 0.0625 to 8, not {self.width}.")
        check_dropout(self.dropout)
        super().__post_init__()

    def setup(self) -> None:
        blocks: list = [Conv(int(32 * self.width), 3, (1, 2, 2), norm=True), nn.relu6]
        for expansion, channels, repeats, stride in STAGES:
            width = int(channels * self.width)
            blocks += [InvertedResidual(width, 1 if i else stride, expansion) for i in range(repeats)]
        self.blocks = [*blocks, Conv(int(1280 * max(self.width, 1)), norm=True), nn.relu6]
        self.head = LinearHead(self.classes, self.dropout)
