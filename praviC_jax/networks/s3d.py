"""S3D (Xie et al., ECCV 2018): Inception with separable 3D convolutions, as torchvision builds it."""

import flax.linen as nn
import jax.numpy as jnp

from praviC_jax.layers import AvgPool, Conv, MaxPool
from praviC_jax.layers.context import Triple, Video
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import LinearHead, check_dropout


def _conv(width: int, kernel: int | Triple = 1, stride: int | Triple = 1, name: str | None = None) -> Conv:
    return Conv(width, kernel, stride, norm=True, epsilon=1e-3, name=name)


class Separable(nn.Module):
    """Narrows the channels, then convolves in space and then in time."""

    narrow: int
    width: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        x = nn.relu(_conv(self.narrow, name="reduce")(x))
        x = nn.relu(_conv(self.width, (1, 3, 3), name="spatial")(x))
        return nn.relu(_conv(self.width, (3, 1, 1), name="temporal")(x))


class Inception(nn.Module):
    point: int
    wide: tuple[int, int]
    slim: tuple[int, int]
    pooled: int

    @nn.compact
    def __call__(self, x: Video) -> Video:
        branches = [
            nn.relu(_conv(self.point, name="point")(x)),
            Separable(*self.wide, name="wide")(x),
            Separable(*self.slim, name="slim")(x),
            nn.relu(_conv(self.pooled, name="pooled")(MaxPool(3, 1, 1)(x))),
        ]
        return jnp.concatenate(branches, -1)


class HeadPool(nn.Module):
    """The offline head's (2, 7, 7) average, which gives the first and last steps half weight in the mean after it."""

    @nn.compact
    def __call__(self, x: Video) -> Video:
        return AvgPool((min(2, len(x)), min(7, x.shape[2]), min(7, x.shape[3])))(x)


class S3D(ConvNetwork):
    """S3D without feature gating. It predicts every 8 frames."""

    dropout: float = 0.2

    def __post_init__(self) -> None:
        check_dropout(self.dropout)
        super().__post_init__()

    def setup(self) -> None:
        self.blocks = [
            _conv(64, (1, 7, 7), (1, 2, 2)),
            nn.relu,
            _conv(64, (7, 1, 1), (2, 1, 1)),
            nn.relu,
            MaxPool((1, 3, 3), (1, 2, 2), (0, 1, 1)),
            Separable(64, 192),
            MaxPool((1, 3, 3), (1, 2, 2), (0, 1, 1)),
            Inception(64, (96, 128), (16, 32), 32),
            Inception(128, (128, 192), (32, 96), 64),
            MaxPool(3, 2, 1),
            Inception(192, (96, 208), (16, 48), 64),
            Inception(160, (112, 224), (24, 64), 64),
            Inception(128, (128, 256), (24, 64), 64),
            Inception(112, (144, 288), (32, 64), 64),
            Inception(256, (160, 320), (32, 128), 128),
            MaxPool(2, 2),
            Inception(256, (160, 320), (32, 128), 128),
            Inception(384, (192, 384), (48, 128), 128),
            *([HeadPool()] if self.temporal == "offline" else []),
        ]
        self.head = LinearHead(self.classes, self.dropout)
