"""3D ShuffleNet with three groups (Köpüklü et al., ICCV Workshops 2019)."""

import flax.linen as nn
import jax.numpy as jnp
from einops import rearrange

from praviC_jax.errors import require
from praviC_jax.layers import AvgPool, Conv, MaxPool
from praviC_jax.layers.context import Video, context_of
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import LinearHead, check_dropout

GROUPS = 3
CHANNELS = (24, 240, 480, 960)


def shuffle(x: Video, groups: int) -> Video:
    """Deals each group's channels out over all groups."""
    return rearrange(x, "... (group channel) -> ... (channel group)", group=groups)


class Unit(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        inputs, inner = x.shape[-1], self.width // 4
        y = nn.relu(Conv(inner, groups=1 if inputs == 24 else GROUPS, norm=True, name="reduce")(x))
        y = Conv(inner, 3, self.stride, groups=inner, norm=True, name="depthwise")(shuffle(y, GROUPS))
        if self.stride == 1:
            return nn.relu(x + Conv(self.width, groups=GROUPS, norm=True, name="project")(y))
        y = Conv(self.width - inputs, groups=GROUPS, norm=True, name="project")(y)
        if context_of(self).offline and len(x) % 2:
            # The original fails here, as its pool is one step short. Zeros, which the convolution reads too, fill it.
            context_of(self).record_stride(len(x), len(x) + 1, 1)
            x = jnp.concatenate([x, jnp.zeros_like(x[-1:])])
        return nn.relu(jnp.concatenate([y, AvgPool((2, 3, 3), 2, (0, 1, 1))(x)], -1))


class ShuffleNet(ConvNetwork):
    """It predicts every 16 frames.

    Attributes:
        width: Multiplies every layer's channels. Weights were published at 0.5, 1, 1.5 and 2.
    """

    width: float = 1.0
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require(
            0 < self.width <= 8 and self.width * 4 % 1 == 0,
            f"ShuffleNet's width must be a multiple of 0.25 up to 8, so that it splits into groups, not {self.width}.",
        )
        check_dropout(self.dropout)
        super().__post_init__()

    def setup(self) -> None:
        stem, *widths = (int(self.width * channels) for channels in CHANNELS)
        blocks: list = [Conv(stem, 3, (1, 2, 2), norm=True), nn.relu, MaxPool(3, 2, 1)]
        for width, units in zip(widths, (4, 8, 4), strict=True):
            blocks += [Unit(width, 1 if i else 2) for i in range(units)]
        self.blocks = blocks
        self.head = LinearHead(self.classes, self.dropout)
