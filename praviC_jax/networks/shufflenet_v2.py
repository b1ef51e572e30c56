"""3D ShuffleNetV2 (Köpüklü et al., ICCV Workshops 2019)."""

import flax.linen as nn
import jax.numpy as jnp

from praviC_jax.errors import require
from praviC_jax.layers import Conv, MaxPool
from praviC_jax.layers.context import Video
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import LinearHead, check_dropout
from praviC_jax.networks.shufflenet import shuffle

#: The channels of the three stages and of the last convolution, by width.
CHANNELS = {
    0.25: (32, 64, 128, 1024),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}


class Unit(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        half = self.width // 2
        if self.stride == 1:
            side, x = jnp.split(x, 2, -1)
        else:
            side = Conv(x.shape[-1], 3, self.stride, groups=x.shape[-1], norm=True, name="side_depthwise")(x)
            side = nn.relu(Conv(half, norm=True, name="side_project")(side))
        y = nn.relu(Conv(half, norm=True, name="mix")(x))
        y = Conv(half, 3, self.stride, groups=half, norm=True, name="depthwise")(y)
        y = nn.relu(Conv(half, norm=True, name="project")(y))
        return shuffle(jnp.concatenate([side, y], -1), 2)


class ShuffleNetV2(ConvNetwork):
    """It predicts every 16 frames.

    Attributes:
        width: 0.25, 0.5, 1, 1.5 or 2.
    """

    width: float = 1.0
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require(self.width in CHANNELS, f"ShuffleNetV2's width must be one of {list(CHANNELS)}, not {self.width}.")
        check_dropout(self.dropout)
        super().__post_init__()

    def setup(self) -> None:
        *widths, features = CHANNELS[self.width]
        blocks: list = [Conv(24, 3, (1, 2, 2), norm=True), nn.relu, MaxPool(3, 2, 1)]
        for width, units in zip(widths, (4, 8, 4), strict=True):
            blocks += [Unit(width, 1 if i else 2) for i in range(units)]
        self.blocks = [*blocks, Conv(features, norm=True), nn.relu]
        self.head = LinearHead(self.classes, self.dropout)
