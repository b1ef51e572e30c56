"""Seeded weights for each network, for the peers and for praviC_jax alike."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file

from praviC_jax.model import Model
from praviC_jax.pretrained import import_model
from tests.golden import golden
from weights_import.checkpoint import State
from weights_import.recognise import recognise

CLASSES = 400
CLIP_FRAMES = 16
MEAN, STD = 0.45, 0.225


class Setting(NamedTuple):
    case: str
    size: int  # Of the published weights' frames.
    stride: int


FAMILIES = {
    "x3d_m": Setting("x3d_pytorchvideo", 224, 1),
    "r3d_18": Setting("r3d_18", 112, 8),
    "mc3_18": Setting("mc3_18", 112, 1),
    "r2plus1d_18": Setting("r2plus1d_18", 112, 8),
    "s3d": Setting("s3d", 224, 8),
    "squeezenet": Setting("squeezenet", 112, 16),
    "shufflenet": Setting("shufflenet", 112, 16),
    "shufflenet_v2": Setting("shufflenetv2", 112, 16),
    "mobilenet_v2": Setting("mobilenetv2", 112, 16),
}


def seeded_state(family: str) -> State:
    """Returns a reference case's state dict, with 400 classes. Its statistics keep activations clear of subnormals."""
    case, state, _ = golden.load(Path(golden.__file__).with_name(f"{FAMILIES[family].case}.npz"))
    known, _ = recognise(state)
    assert known is not None
    for name in f"{known.classifier}.weight", f"{known.classifier}.bias":
        state[name] = golden.draw(case["seed"], name, (CLASSES, *state[name].shape[1:]))
    return state


def our_model(family: str, state: State, temporal: str = "causal", size: int | None = None) -> Model:
    """Returns the same network in praviC_jax, normalising as the peers do."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.safetensors")
        save_file({name: np.ascontiguousarray(value) for name, value in state.items()}, path)
        settings = {"mean": (MEAN,) * 3, "std": (STD,) * 3, "frames": CLIP_FRAMES, "temporal": temporal}
        return import_model(path, size=size or FAMILIES[family].size, **settings)
