"""The offline networks against their providers' code, run here on weights and sizes that no stored case has."""

import golden
import numpy as np
import pytest

from praviC_jax.pretrained import import_model

torch = pytest.importorskip("torch")


def check_against(original, folder, frames, **settings):
    """Gives `original` random weights and statistics, under which activations keep their size, and compares."""
    for name, tensor in original.state_dict().items():
        if tensor.ndim:
            tensor.copy_(torch.from_numpy(golden.draw(2, name.replace("running_mean", "mean.bias"), tensor.shape)))
            if name.endswith("running_var"):
                tensor.mul_(0.5)
    torch.save(original.state_dict(), folder / "weights.pth")
    model = import_model(folder / "weights.pth", temporal="offline", **settings).replace(dtype="float32")

    video = golden.video(2, frames, model.size)
    mean, std = np.float32([model.preprocessing.mean, model.preprocessing.std])
    clip = torch.from_numpy((np.float32(video) / 255 - mean) / std).permute(3, 0, 1, 2)[None]
    with torch.no_grad():
        expected = original.eval()(clip)[0].numpy()
    assert expected.std() > 0.1
    np.testing.assert_allclose(model.clip(video[:, None]).logits[-1, 0], expected, rtol=0, atol=1e-4)
    return model


# S3D's 24 frames leave three steps, which its head weighs unequally.
@pytest.mark.parametrize(
    ("name", "size", "frames"), [("r3d_18", 112, 9), ("mc3_18", 112, 4), ("r2plus1d_18", 112, 9), ("s3d", 224, 24)]
)
def test_torchvision_at_its_native_size(name, size, frames, tmp_path):
    models = pytest.importorskip("torchvision.models.video")
    assert check_against(getattr(models, name)(), tmp_path, frames).size == size


def test_pytorchvideo_x3d_of_free_width_and_depth(tmp_path, quick_compilation):
    x3d = pytest.importorskip("pytorchvideo.models.x3d")
    sizes = {"width_factor": 2.9, "depth_factor": 0.6, "bottleneck_factor": 1.5, "head_dim_out": 96}
    original = x3d.create_x3d(input_clip_length=8, input_crop_size=72, model_num_class=7, head_activation=None, **sizes)
    check_against(original, tmp_path, 8, size=72)
