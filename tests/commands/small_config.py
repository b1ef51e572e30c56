"""The least that trains, with batch norm, dropout and augmentation, so that a resumed run has all of them to repeat."""

import flax.linen as nn

import praviC_jax as pv
from praviC_jax.commands.config import default_config
from praviC_jax.layers import Conv, Dropout


class Smallest(pv.ConvNetwork):
    def setup(self):
        self.blocks = [Conv(4, (2, 1, 1), norm=True), nn.relu]
        self.head = nn.Sequential([Dropout(0.2), nn.Dense(self.classes)])


def get_config():
    config = default_config()
    config.network.name = "Smallest"
    config.preprocessing.size = 8
    config.data.update(frames=4, brightness=0.1)
    config.train.update(epochs=4, batch_size=4, learning_rate=0.02, checkpoint_seconds=0.0)
    return config
