from pathlib import Path

import golden
import pytest
from safetensors.numpy import save_file


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRAVIC_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def case_state():
    """Returns a reference case's state dict, by the case's name."""
    return lambda name: golden.load(Path(golden.__file__).with_name(f"{name}.npz"))[1]


@pytest.fixture
def state(case_state):
    """The smallest network's state dict: SqueezeNet, with 11 classes."""
    return case_state("squeezenet")


@pytest.fixture
def saved(tmp_path):
    """Writes a state dict as safetensors, and returns the file."""

    def save(state, name="weights.safetensors"):
        save_file(state, tmp_path / name)
        return tmp_path / name

    return save
