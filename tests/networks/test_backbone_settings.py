import jax
import jax.numpy as jnp
import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.networks.catalogue import build_network
from praviC_jax.networks.squeezenet import SqueezeNet


def logits_of(name, frames, size):
    network = build_network({"name": name, "classes": 3, "temporal": "offline"})
    video = jax.ShapeDtypeStruct((frames, 1, size, size, 3), jnp.float32)
    return jax.eval_shape(lambda variables, x: network.predict(variables, x, None), network.outline(size), video)


def test_squeezenet_can_give_low_sigmoids_after_a_new_head(quick_compilation):
    assert SqueezeNet().with_new_head(3, "softmax") == SqueezeNet(classes=3)
    network = SqueezeNet().with_new_head(3, "sigmoid")
    variables = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), network.outline(16))
    (head,) = (layer for layer in variables["params"].values() if set(layer) == {"kernel", "bias"})
    head["bias"] -= 5
    assert (jax.jit(network.predict)(variables, jnp.ones((1, 1, 16, 16, 3)), None) == -5).all()


def test_offline_shufflenet_takes_any_length():
    assert logits_of("ShuffleNet", 17, 32).shape == (1, 1, 3)


def test_offline_s3d_refuses_a_clip_that_leaves_no_step():
    with pytest.raises(InputError, match="too short"):
        logits_of("S3D", 4, 32)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "ShuffleNet", "width": 0.3},
        {"name": "ShuffleNetV2", "width": 0.75},
        {"name": "MobileNetV2", "width": 0},
        {"name": "S3D", "dropout": 1},
    ],
)
def test_impossible_settings_are_refused(fields):
    with pytest.raises(InputError, match="must be"):
        build_network(fields)
