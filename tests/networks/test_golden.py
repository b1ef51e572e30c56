"""Every CNN against the outputs of its original PyTorch code, through the importer's command line."""

from pathlib import Path

import golden
import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

import praviC_jax as pv
from weights_import.__main__ import main

pytestmark = pytest.mark.usefixtures("quick_compilation")

STRIDES = {
    "x3d_pytorchvideo": 1,
    "x3d_pytorchvideo_l": 1,
    "x3d_slowfast": 1,
    "r3d_18": 8,
    "mc3_18": 1,
    "r2plus1d_18": 8,
    "s3d": 8,
    "squeezenet": 16,
    "shufflenet": 16,
    "shufflenetv2": 16,
    "mobilenetv2": 16,
}


def assert_close(logits, expected):
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("name", "stride"), STRIDES.items())
def test_matches_the_original(name, stride, tmp_path):
    """facebookresearch/pytorchvideo#211: networks return logits, and softmax is applied once."""
    case, state, expected = golden.load(Path(golden.__file__).with_name(f"{name}.npz"))
    save_file(state, tmp_path / "weights.safetensors")
    flags = [f"--out={tmp_path / 'model'}", "--size=64", "--mean=0.45,0.45,0.45", "--std=0.225,0.225,0.225"]
    assert main([str(tmp_path / "weights.safetensors"), *flags]) == 0
    video = golden.video(case["seed"], case["frames"], case["size"])[:, None]

    for temporal, logits in expected.items():
        model = pv.load(tmp_path / "model", temporal=temporal, dtype="float32")
        if temporal == "offline":
            assert_close(model.clip(video[: case["offline_frames"]]).logits[-1, 0], logits)
            continue
        assert model.stride == stride
        for out in model.clip(video), jax.lax.scan(model.step, model.init_carry(), video)[1]:
            np.testing.assert_array_equal(out.fresh[:, 0], np.arange(len(video)) % stride == 0)
            assert_close(out.logits[::stride, 0], logits)
            assert_close(out.scores[::stride, 0], jax.nn.softmax(logits))
            assert not out.decided.any()


def test_real_jester_checkpoint_needs_no_flags(real_data, tmp_path):
    pytest.importorskip("torch")
    checkpoint = real_data / "weights" / "jester_shufflenet_0.5x_G3_RGB_16_best.pth"
    assert main([str(checkpoint), f"--out={tmp_path / 'model'}"]) == 0
    expected = np.load(real_data / "weights" / "jester_shufflenet_expected.npz")
    video = golden.video(1, 49, 112)[:, None]

    model = pv.load(tmp_path / "model", dtype="float32")
    assert (model.network.width, model.size, model.fps, model.classes[0]) == (0.5, 112, 6, "Doing other things")
    assert_close(model.clip(video).logits[::16, 0], expected["causal"])
    offline = pv.load(tmp_path / "model", temporal="offline", dtype="float32")
    assert_close(offline.clip(video[:16]).logits[-1, 0], expected["offline"])
