"""Architecture, width and class count are read off the weights, and every mismatch is listed."""

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from praviC_jax.errors import InputError
from praviC_jax.networks.catalogue import build_network
from praviC_jax.pretrained import import_model
from weights_import import efficient_nets, x3d
from weights_import.convert import torch_keys, torch_shape
from weights_import.recognise import recognise


def blank_state(family, **fields):
    network = build_network({"name": family.network, **fields})
    shapes = {path: leaf.shape for path, leaf in flatten_dict(network.outline(32)).items()}
    keys = torch_keys(family.tables(network.describe()), shapes)
    return {key: np.empty(torch_shape(shapes[path]), np.float32) for path, key in keys.items()}


@pytest.mark.parametrize(
    ("family", "width", "features"),
    [
        *((efficient_nets.SHUFFLENET, w, f) for w, f in {0.5: 480, 1.0: 960, 1.5: 1440, 2.0: 1920}.items()),
        *((efficient_nets.SHUFFLENET_V2, w, 2048 if w == 2 else 1024) for w in (0.25, 0.5, 1.0, 1.5, 2.0)),
        *((efficient_nets.MOBILENET_V2, w, 1280) for w in (0.2, 0.45, 0.7, 1.0)),
        (efficient_nets.MOBILENET_V2, 1.4, 1792),
    ],
    ids=lambda value: getattr(value, "title", value),
)
def test_every_published_width(family, width, features):
    state = blank_state(family, width=width, classes=600)
    assert state["classifier.1.weight"].shape == (600, features)
    assert recognise(state)[0] is family
    assert family.describe(state) == {"name": family.network, "classes": 600, "width": width}


def test_x3d_with_stages_of_its_own():
    state = blank_state(x3d.SLOWFAST, width=0.8, depth=1, stages=(2, 1, 1), expansion=3, always_norm_shortcut=True)
    fields = x3d.SLOWFAST.describe(state)
    del fields["name"]
    rebuilt = blank_state(x3d.SLOWFAST, **fields)
    assert jax.tree.map(np.shape, rebuilt) == jax.tree.map(np.shape, state)


def test_every_mismatch_is_listed_under_the_checkpoints_names(state, saved):
    """ahmetgunduz/Real-time-GesRec#40: leftover keys are an error."""
    del state["features.0.weight"], state["features.5.squeeze_bn.running_var"]
    state["features.8.expand3x3.weight"] = np.zeros((128, 32, 1, 3, 3), np.float32)
    state["features.1.running_var"] *= -1
    state = {f"model.{name}": value for name, value in state.items()} | {"criterion.weight": np.ones(11)}
    with pytest.raises(InputError) as caught:
        import_model(saved(state), size=64)
    assert set(str(caught.value).partition("does not fit: ")[2].removesuffix(".").split("; ")) == {
        "missing features.0.weight",
        "missing features.5.squeeze_bn.running_var",
        "unexpected criterion.weight",
        "features.1.running_var is negative",
        "features.8.expand3x3.weight is [128, 32, 1, 3, 3], not [128, 32, 3, 3, 3]",
    }


def test_a_wrong_tensor_does_not_change_the_sizes_found(case_state):
    state = case_state("x3d_pytorchvideo")
    fields = x3d.PYTORCHVIDEO.describe(state)
    assert (fields["width"], fields["depth"], fields["expansion"]) == (2, 2.2, 2.25)
    state["blocks.1.res_blocks.0.branch2.norm_c.bias"] = np.zeros(99)
    del state["blocks.0.conv.conv_t.weight"], state["blocks.5.proj.weight"]
    assert recognise(state)[0].describe(state) == fields


@pytest.mark.parametrize("name", ["resnet18", "squeezenet1_1", "mobilenet_v2"])
def test_image_networks_are_not_mistaken_for_video_ones(name):
    torch, models = pytest.importorskip("torch"), pytest.importorskip("torchvision.models")
    with torch.device("meta"):
        state = {key: np.empty(value.shape) for key, value in getattr(models, name)().state_dict().items()}
    with pytest.raises(ValueError, match="no known architecture"):
        recognise(state)


def test_mvit_starts_e2e_load_in_rgb(saved):
    torch, models = pytest.importorskip("torch"), pytest.importorskip("torchvision.models.video")
    with torch.device("meta"):
        state = {name: np.zeros(value.shape, np.float16) for name, value in models.mvit_v2_s().state_dict().items()}
    model = import_model(saved(state), classes=["background", "jump", "throw"])
    assert (model.network.detects, model.preprocessing.channels, model.size, model.fps) == (True, "rgb", 224, 24)
    assert model.variables["params"]["head"]["bias"].shape == (3,)


def test_e2e_load_checkpoints_are_fed_bgr(case_state, saved):
    model = import_model(saved(case_state("e2eload_small")))
    assert (model.network.detects, model.preprocessing.channels) == (True, "bgr")
