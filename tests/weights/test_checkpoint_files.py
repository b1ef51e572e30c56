"""Checkpoint files as training scripts leave them, whole and damaged."""

import argparse
import io
import os
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.pretrained import import_model
from weights_import.checkpoint import read_state
from weights_import.recognise import recognise

torch = pytest.importorskip("torch")


def tensors(state, prefix=""):
    return {prefix + name: torch.tensor(value) for name, value in state.items()}


def assert_reads_as(path, state):
    family, found = recognise(read_state(path))
    assert family.title == "SqueezeNet"
    np.testing.assert_equal(found, {k: v for k, v in state.items() if not k.endswith("num_batches_tracked")})


def refusal(path):
    with pytest.raises(InputError) as caught:
        import_model(path, size=64)
    assert "\n" not in str(caught.value) and str(path) in str(caught.value)
    return str(caught.value)


EXTRAS = {
    "epoch": 3,
    "best_prec1": np.float64(93.1),
    "history": np.arange(3),
    "cfg": "MODEL:\n  ARCH: x3d\n",
    "args": argparse.Namespace(lr=0.1, out=Path("runs")),
    "optimizer": {"state": {0: {"momentum_buffer": torch.ones(2)}}},
    "loss": torch.tensor(0.5),
}


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    ("wrapper", "prefix"),
    [
        (None, ""),
        (None, "module."),
        ("state_dict", "module."),
        ("state_dict", "model."),
        ("model_state", ""),
        ("model_state_dict", "_orig_mod.module."),
    ],
)
def test_formats_and_wrappers(state, tmp_path, zipped, wrapper, prefix):
    """facebookresearch/SlowFast#290: zip and legacy files both load."""
    contents = {wrapper: tensors(state, prefix), **EXTRAS} if wrapper else tensors(state, prefix)
    torch.save(contents, tmp_path / "a.ckpt", _use_new_zipfile_serialization=zipped)
    assert_reads_as(tmp_path / "a.ckpt", state)


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_tagged_for_cuda_load_on_a_cpu(state, tmp_path, monkeypatch, zipped):
    """ahmetgunduz/Real-time-GesRec#40."""
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    torch.save({"state_dict": tensors(state, "module.")}, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert b"cuda:3" in (tmp_path / "a.pth").read_bytes()
    assert_reads_as(tmp_path / "a.pth", state)


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
def test_half_precision(state, tmp_path, saved, name, dtype):
    halved = {key: value.astype(dtype) for key, value in state.items()}
    widened = {key: value.astype(np.float32) for key, value in halved.items()}
    torch.save({key: value.to(getattr(torch, name)) for key, value in tensors(widened).items()}, tmp_path / "a.pt")
    assert_reads_as(tmp_path / "a.pt", widened)
    assert_reads_as(saved(halved), widened)


def test_only_pytorch_files_need_pytorch(state, tmp_path, saved, monkeypatch):
    torch.save(tensors(state), tmp_path / "a.pth")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert_reads_as(saved(state, "misnamed.pth"), state)
    assert "praviC_jax[torch]" in refusal(tmp_path / "a.pth")


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_file_is_not_run(state, tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    contents = {"state_dict": tensors(state), "hook": MakesFolder()}
    torch.save(contents, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert "mkdir" in refusal(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (torch.nn.Linear(2, 2), "state_dict()"),
        (torch.ones(3), "holds a Tensor"),
        ({"epoch": 1, "weights": {"a": torch.ones(1)}}, "'epoch', 'weights', but no tensors"),
        (torch.nn.Linear(2, 3).state_dict(), "'weight' [3, 2]"),
        (torch.nn.Linear(2, 3).state_dict(), "Supported are X3D"),
        ({"a": torch.tensor([np.nan])}, "NaN or infinite values in a"),
    ],
)
def test_other_contents_are_named(tmp_path, contents, message):
    torch.save(contents, tmp_path / "a.pth")
    assert message in refusal(tmp_path / "a.pth")


@pytest.mark.parametrize("kind", ["zip", "legacy", "safetensors"])
@pytest.mark.parametrize("kept", [0.0001, 0.5, 0.999])
def test_cut_off_files(state, saved, kind, kept):
    path = saved(state)
    if kind != "safetensors":
        torch.save(tensors(state), path, _use_new_zipfile_serialization=kind == "zip")
    os.truncate(path, int(kept * path.stat().st_size))
    assert "Download it again" in refusal(path)


def test_a_changed_byte_is_noticed(state, tmp_path):
    file = io.BytesIO()
    torch.save(tensors(state), file)
    file.getbuffer()[file.getvalue().index(state["features.0.weight"].tobytes())] ^= 1
    (tmp_path / "a.pth").write_bytes(file.getvalue())
    assert "damaged" in refusal(tmp_path / "a.pth")


def test_files_of_other_kinds(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "page").write_text("<!DOCTYPE html><title>Quota exceeded</title>")
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr("notes.txt", "hello")
    assert "empty" in refusal(tmp_path / "empty")
    assert "<!DOCTYPE html>" in refusal(tmp_path / "page")
    assert "zip file that torch.save did not write" in refusal(tmp_path / "archive")
    assert "not a file" in refusal(tmp_path)
    assert "x3d_m" in refusal(tmp_path / "absent")
