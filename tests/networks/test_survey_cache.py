import jax
import pytest
from tiny import TinyStrided

from praviC_jax.networks import survey_cache
from praviC_jax.networks.squeezenet import SqueezeNet
from praviC_jax.networks.x3d import X3D

in_a_new_process = survey_cache.cached_survey.__wrapped__


@pytest.fixture
def folder(tmp_path):
    usual = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield tmp_path
    jax.config.update("jax_compilation_cache_dir", usual)


@pytest.mark.parametrize("network", [X3D(3, width=0.5, depth=1.0, stages=(2,)), SqueezeNet(3)], ids=["x3d", "strided"])
def test_a_stored_survey_equals_a_traced_one_and_a_damaged_one_is_replaced(network, folder, monkeypatch):
    traced = in_a_new_process(network, 32)
    (file,) = folder.glob("survey-*")
    file.write_text(file.read_text()[:100])
    assert in_a_new_process(network, 32) == traced != in_a_new_process(network, 48)
    monkeypatch.delattr(survey_cache, "survey")
    assert in_a_new_process(network, 32) == traced


def test_a_users_own_network_is_never_stored(folder):
    assert in_a_new_process(TinyStrided(3), 16).stages[-1].period == 4
    assert not list(folder.glob("survey-*"))
