"""Models small enough to compile in a second, with seeded weights."""

import flax.linen as nn
import jax
import numpy as np

import praviC_jax as pv
from praviC_jax.layers import AvgPool, Conv, MaxPool
from praviC_jax.networks.x3d import X3D


class TinyStrided(pv.ConvNetwork):
    """Predicts every fourth frame."""

    def setup(self):
        self.blocks = [
            Conv(4, 3, (1, 2, 2), norm=True),
            nn.relu,
            MaxPool(3, 2, 1),
            Conv(4, 3, groups=4, norm=True),
            AvgPool((2, 1, 1), (2, 1, 1)),
            Conv(6, (2, 1, 1), bias=True),
        ]
        self.head = nn.Dense(self.classes)


def seeded_variables(network, size, seed=0):
    """Weights that keep activations at their size, with batch-norm statistics that matter."""
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        if leaf.ndim > 1:
            return rng.normal(size=leaf.shape) * 1.5 / np.sqrt(np.prod(leaf.shape[:-1]))
        return rng.uniform(0.6, 1.2, leaf.shape) if path[-1].key in ("scale", "var") else rng.normal(0, 0.1, leaf.shape)

    return jax.tree.map_with_path(lambda *item: draw(*item).astype(np.float32), network.outline(size))


def model_of(network, size=16, seed=0, **settings):
    classes = tuple(f"class {i}" for i in range(network.classes))
    preprocessing = pv.Preprocessing(size=size, fps=12.0)
    return pv.Model(seeded_variables(network, size, seed), network, preprocessing, classes, dtype="float32", **settings)


def tiny_model(kind="x3d", classes=3, **settings):
    """`kind` is `x3d` (stride 1) or `strided` (stride 4). `settings` are `size`, `seed` or fields of `Model`."""
    x3d = X3D(classes, width=0.5, depth=1.0, stages=(1,), hidden=16)
    return model_of(x3d if kind == "x3d" else TinyStrided(classes), **settings)


def noise(time, batch, size=16, seed=0):
    """Random uint8 frames whose brightness varies, so that pooled features differ from frame to frame."""
    rng = np.random.default_rng(seed)
    return (rng.random((time, batch, size, size, 3)) * rng.uniform(0, 255, (time, batch, 1, 1, 3))).astype(np.uint8)
