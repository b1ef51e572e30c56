"""The head that most backbones share."""

import flax.linen as nn

from praviC_jax.errors import require
from praviC_jax.layers import Dropout
from praviC_jax.shapes import Array


class LinearHead(nn.Module):
    classes: int
    dropout: float

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return nn.Dense(self.classes, name="classifier")(Dropout(self.dropout)(x))


def check_dropout(rate: float) -> None:
    require(0 <= rate < 1, f"dropout must be at least 0 and below 1, not {rate}.")
