from pathlib import Path

import golden
import jax
import numpy as np
import pytest

from praviC_jax import pretrained
from praviC_jax.commands.config import load_config
from praviC_jax.commands.models import starting_model
from praviC_jax.networks.catalogue import build_network
from weights_import import e2e_load as importer


@pytest.fixture(scope="module")
def small():
    return golden.load(Path(golden.__file__).with_name("e2eload_small.npz"))[1]


@pytest.fixture(scope="module")
def mvit():
    torch, video = pytest.importorskip("torch"), pytest.importorskip("torchvision.models.video")
    with torch.device("meta"):
        shapes = {name: value.shape for name, value in video.mvit_v2_s().state_dict().items()}
    rng = np.random.default_rng(0)
    return {name: rng.random(tuple(shape), np.float32) for name, shape in shapes.items()}


def assert_fits(description, variables, size):
    network = build_network(description)
    assert description.items() <= network.describe().items()
    fresh = network.outline(size)
    assert jax.tree.map(np.shape, variables) == jax.tree.map(np.shape, fresh)


def test_mvit_from_torchvision(mvit):
    assert importer.recognises(mvit) and importer.channels(mvit) == "rgb"
    description, variables = importer.convert(mvit, classes=31)
    assert_fits(description, variables, 224)
    params = variables["params"]
    for ours, block in {"buffer_3": 3, "short_0": 5, "short_10": 15, "long_0": 12, "long_3": 15}.items():
        _, key, _ = np.split(mvit[f"blocks.{block}.attn.qkv.weight"], 3)
        np.testing.assert_array_equal(params[ours]["key"]["kernel"], key.T)
        pool = mvit[f"blocks.{block}.attn.pool_v.pool.weight"].transpose(2, 3, 4, 1, 0)
        expected = pool if ours.startswith("long") else pool.mean(axis=0, keepdims=True)
        np.testing.assert_allclose(params[ours]["pool_value"]["kernel"], expected, atol=1e-6)

    torch = pytest.importorskip("torch")
    table = torch.from_numpy(mvit["blocks.5.attn.rel_pos_t"].T[None])
    resized = torch.nn.functional.interpolate(table, 63, mode="linear")[0].numpy().T
    np.testing.assert_allclose(params["short_0"]["temporal"]["table"], resized, atol=1e-5)
    assert params["head"]["kernel"].std() == pytest.approx(0.02, rel=0.05)
    assert (params["fuse"]["gamma_1"] == 0.5).all() and (params["fuse"]["norm1"]["scale"] == 1).all()


def test_a_configs_sizes_reach_the_importer(mvit, monkeypatch):
    monkeypatch.setattr(pretrained, "read_state", lambda path: mvit)
    config = load_config("configs/hdd.py")
    config.weights, config.network.short_chunks = __file__, 8
    model = starting_model(config)
    assert (model.stride, model.fps, model.network.stream_long_chunks) == (1, 3, 128)
    assert len(model.variables["params"]["short_0"]["temporal"]["table"]) == 2 * 8 - 1


def test_mvit_under_slowfast_names(mvit):
    names = {
        "conv_proj": "patch_embed.proj",
        "project.0": "proj",
        "project": "proj",
        ".pool.weight": ".weight",
        "mlp.0": "mlp.fc1",
        "mlp.3": "mlp.fc2",
        "head.1": "head.projection",
        **{f"pool_{role}.norm_act.0": f"norm_{role}" for role in "qkv"},
    }
    state = dict(mvit)
    state["cls_token"] = state.pop("pos_encoding.class_token")[None, None]
    for old, new in names.items():
        state = {name.replace(old, new): value for name, value in state.items()}
    assert importer.recognises(state)
    assert jax.tree.all(jax.tree.map(np.array_equal, importer.convert(state)[1], importer.convert(mvit)[1]))


def test_other_lengths_and_sizes(small):
    assert importer.recognises(small) and importer.channels(small) == "bgr"
    assert_fits(*importer.convert(small, size=50, short_chunks=7, long_chunks=20), 50)


def test_checkpoint_trained_without_history(small):
    state = {name: value for name, value in small.items() if "compressor" not in name and "fusion" not in name}
    description, variables = importer.convert(state)
    assert not description["fusion"]
    assert_fits(description, variables, 96)


def test_every_mismatch_is_listed(small):
    """ahmetgunduz/Real-time-GesRec#40: leftover keys are an error."""
    state = {**small, "extra.weight": np.zeros(1), "norm.bias": np.zeros(3)}
    del state["cls_token"]
    with pytest.raises(ValueError, match=r"missing cls_token; unexpected extra.weight; norm.bias is \(3,\), not"):
        importer.convert(state)
    with pytest.raises(ValueError, match=r"head.projection.weight is \(22, 128\), not \(5, 128\)"):
        importer.convert(small, classes=5)
    assert not importer.recognises({"stem.0.weight": np.zeros(1)})


def test_another_mvit_is_refused(mvit):
    with pytest.raises(ValueError, match="not one of MViTv2-S: unexpected blocks.16.norm1.weight"):
        importer.convert({**mvit, "blocks.16.norm1.weight": np.zeros(768)})
