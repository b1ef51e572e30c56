"""Every backbone takes a training step that reaches all of its weights. X3D's is among the training tests."""

import jax
import numpy as np
import pytest
from tiny import model_of, noise

from praviC_jax.networks.catalogue import build_network
from praviC_jax.training.objectives import EarlyExit

BACKBONES = ("R3D18", "MC3_18", "R2Plus1D18", "S3D", "SqueezeNet", "ShuffleNet", "ShuffleNetV2", "MobileNetV2")


@pytest.mark.parametrize("name", BACKBONES)
def test_the_loss_has_a_gradient_for_every_weight(name):
    network = build_network({"name": name}).with_new_head(3, "sigmoid")
    model = model_of(network, 32, score="sigmoid")
    frames = model.stride + 1
    batch = {"video": noise(frames, 2, 32).swapaxes(0, 1), "length": np.full(2, frames), "label": np.arange(2)}
    objective = EarlyExit(model.replace(variables=None), None, "per_class")

    def loss(params):
        keys = jax.random.split(jax.random.key(0), 2)
        return objective(model.variables | {"params": params}, batch, keys, 0.0)[0]["loss"]

    gradient = jax.tree.leaves(jax.device_get(jax.jit(jax.grad(loss))(model.variables["params"])))
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in gradient)
