"""Which preset is chosen, and that it gives the tensor its provider would (okankop/Efficient-3DCNNs#25)."""

import golden
import numpy as np
import pytest

from praviC_jax.model import Model
from praviC_jax.networks.resnet import R3D18
from praviC_jax.pretrained import import_model
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames
from weights_import import efficient_nets, x3d
from weights_import.presets import PRESETS, choose_preset

X3D_M, X3D_L = ({"name": "X3D", "depth": depth, "classes": 400} for depth in (2.2, 5.0))
VIDEO = golden.video(3, 25, 440)[:, 60:390]  # 440 by 330


def our_input(preset, source_fps=30):
    settings = Preprocessing(**PRESETS[preset].preprocessing())
    model = Model({}, R3D18(classes=1), settings, ("a",), dtype="float32")
    return np.asarray(model.normalise(np.stack(list(iterate_frames(VIDEO, settings, source_fps=source_fps)))))


def assert_within_levels(ours, theirs, std, worst, mean):
    """Frames pass through 8 bits, so errors are counted in grey levels."""
    assert ours.shape == theirs.shape
    levels = np.abs(ours - theirs) * std * 255
    assert levels.max() <= worst and levels.mean() <= mean


@pytest.mark.parametrize(
    ("preset", "weights"),
    [("torchvision", name) for name in ("R3D_18", "MC3_18", "R2Plus1D_18")] + [("s3d", "S3D"), ("mvit", "MViT_V2_S")],
)
def test_torchvision(preset, weights):
    torch, models = pytest.importorskip("torch"), pytest.importorskip("torchvision.models.video")
    transform = getattr(models, f"{weights}_Weights").KINETICS400_V1.transforms()
    theirs = transform(torch.from_numpy(VIDEO[::2].copy()).permute(0, 3, 1, 2)).permute(1, 2, 3, 0).numpy()
    ours = our_input(preset, 48 if preset == "mvit" else 30)
    assert_within_levels(ours, theirs, np.array(transform.std), worst=1.01, mean=0.3)


@pytest.mark.parametrize(
    ("preset", "size", "every"), [("x3d_xs", 160, 12), ("x3d_s", 160, 6), ("x3d_m", 224, 5), ("x3d_l", 312, 5)]
)
def test_x3d(preset, size, every):
    torch, transforms = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.functional")
    clip = (torch.from_numpy(VIDEO[::every].copy()).permute(3, 0, 1, 2) / 255 - 0.45) / 0.225
    clip = torch.nn.functional.interpolate(clip, (size, 440 * size // 330), mode="bilinear", align_corners=False)
    theirs = transforms.center_crop(clip, size).permute(1, 2, 3, 0).numpy()
    assert_within_levels(our_input(preset), theirs, 0.225, worst=1.01, mean=0.3)


@pytest.mark.parametrize(("preset", "source_fps", "every", "order"), [("jester", 12, 2, 1), ("kinetics600", 30, 1, -1)])
def test_efficient_3dcnns(preset, source_fps, every, order):
    pillow = pytest.importorskip("PIL.Image")
    images = [pillow.fromarray(frame[..., ::order]).resize((149, 112), pillow.BILINEAR) for frame in VIDEO[::every]]
    theirs = np.stack(images)[:, :, 18:130] - np.array([114.7748, 107.7354, 99.475])
    # Two libraries' antialiasing filters, each with its own rounding.
    assert_within_levels(our_input(preset, source_fps), theirs, 1 / 255, worst=3, mean=0.5)


@pytest.mark.parametrize(
    ("file_name", "network", "size", "preset"),
    [
        ("X3D_XS.pyth", X3D_M, None, "x3d_xs"),
        ("X3D_S (1).pyth", X3D_M, None, "x3d_s"),
        ("x3d_m.pyth", X3D_M, 160, "x3d_m"),
        ("best.pth", X3D_L, None, "x3d_l"),
        ("best.pth", X3D_M, 64, "x3d_m"),
        ("best.pth", X3D_M, 160, "x3d_s"),
        ("best.pth", {"name": "SqueezeNet", "classes": 600}, None, "kinetics600"),
        ("best.pth", {"name": "SqueezeNet", "classes": 27}, None, "jester"),
        ("kinetics_squeezenet_RGB_16_best.pth", {"name": "SqueezeNet", "classes": 5}, None, "kinetics600"),
    ],
)
def test_choice(file_name, network, size, preset):
    family = x3d.SLOWFAST if network["name"] == "X3D" else efficient_nets.SQUEEZENET
    assert choose_preset(family.presets, file_name, network, size) == preset


@pytest.mark.parametrize("file_name", ["best.pth", "x3d_small.pth"])
def test_an_ambiguous_choice_lists_the_presets(file_name):
    with pytest.raises(ValueError, match="--preset: x3d_m.*x3d_s.*x3d_xs"):
        choose_preset(x3d.SLOWFAST.presets, file_name, X3D_M, None)


def test_settings_override_the_preset_and_colours_keep_their_meaning(state, saved):
    overrides = {"size": 56, "fps": 10, "channels": "bgr", "mean": (0.1, 0.2, 0.3), "std": (0.5, 1, 1)}
    model = import_model(saved(state), preset="torchvision", **overrides).replace(dtype="float32")
    assert (model.size, model.fps, model.preprocessing.resize) == (56, 10, (64, 86))
    np.testing.assert_allclose(model.normalise(np.uint8([255, 0, 0])), [-0.3, -0.2, 1.8], atol=1e-6)
