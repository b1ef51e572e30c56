"""3D SqueezeNet 1.1 with simple bypasses (Köpüklü et al., ICCV Workshops 2019)."""

from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from praviC_jax.layers import Conv, Dropout, MaxPool
from praviC_jax.layers.context import Video
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.linear_head import check_dropout


class Fire(nn.Module):
    squeezed: int
    bypass: bool = False

    @nn.compact
    def __call__(self, x: Video) -> Video:
        y = nn.relu(Conv(self.squeezed, bias=True, norm=True, name="squeeze")(x))
        expanded = [Conv(4 * self.squeezed, k, bias=True, norm=True, name=f"expand{k}")(y) for k in (1, 3)]
        y = jnp.concatenate(expanded, -1)
        return nn.relu(x + y if self.bypass else y)


class SqueezeNet(ConvNetwork):
    """Its logits are the mean of a class map. It predicts every 16 frames.

    Attributes:
        final_relu: Rectifies the class map, as the original does. No logit is then negative.
    """

    dropout: float = 0.5
    final_relu: bool = True

    def __post_init__(self) -> None:
        check_dropout(self.dropout)
        super().__post_init__()

    def setup(self) -> None:
        blocks: list = [Conv(64, 3, (1, 2, 2), bias=True, norm=True), nn.relu]
        for squeezed in (16, 32, 48, 64):
            blocks += [MaxPool(3, 2, 1), Fire(squeezed), Fire(squeezed, bypass=True)]
        blocks += [Dropout(self.dropout), Conv(self.classes, bias=True)]
        self.blocks = [*blocks, nn.relu] if self.final_relu else blocks
        self.head = jax.nn.identity

    @nn.nowrap
    def with_new_head(self, classes: int, score: str) -> Self:
        # The sigmoid of a rectified logit could never fall below one half.
        return self.clone(classes=classes, final_relu=self.final_relu and score != "sigmoid")
