import flax.linen as nn
import jax
import numpy as np

import praviC_jax as pv
from praviC_jax.layers import BatchNorm, MaxPool


class Normed(pv.ConvNetwork):
    def setup(self):
        self.blocks = [MaxPool(1, (2, 1, 1)), BatchNorm(3)]
        self.head = nn.Dense(self.classes)


def test_prefix_statistics_come_from_the_first_real_frames():
    x = np.random.default_rng(0).normal(3, 2, (9, 2, 4, 4, 3)).astype(np.float32)
    network = Normed(2)
    variables = network.initialise(jax.random.key(0), 4)
    training = network.for_clip(9, lengths=np.array([9, 3]), prefix=5)
    y, changed = training.apply(variables, x, range(2), method="run_blocks", mutable="batch_stats")

    counted = np.concatenate([x[[0, 2, 4], 0], x[[0, 2], 1]]).reshape(-1, 3)
    np.testing.assert_allclose(y, (x[::2] - counted.mean(0)) / np.sqrt(counted.var(0) + 1e-5), atol=1e-4)
    stored = changed["batch_stats"]["blocks_1"]
    np.testing.assert_allclose(stored["mean"], 0.1 * counted.mean(0), rtol=1e-5)
    np.testing.assert_allclose(stored["var"], 0.9 + 0.1 * counted.var(0), rtol=1e-5)
