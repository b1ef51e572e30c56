import errno
import json
import shutil

import jax
import numpy as np
import pytest
from tiny import tiny_model

import praviC_jax as pv
from praviC_jax import model_folder


@pytest.fixture(scope="module")
def model():
    return tiny_model(score="sigmoid", threshold=0.7, frames=9, saw_background=True).replace(
        classes=("größe", "=1+1", "手"), preprocessing=pv.Preprocessing(16, 7.5, (18, 20), mask=((0, 0, 0.5, 0.25),))
    )


@pytest.fixture
def folder(model, tmp_path):
    pv.save(model, tmp_path / "model")
    return tmp_path / "model"


def test_a_moved_folder_gives_the_same_model(model, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    folder.rename("moved")
    assert not any(bytes(folder.parent) in file.read_bytes() for file in folder.parent.rglob("*") if file.is_file())
    jax.tree.map(np.testing.assert_array_equal, pv.load("moved", dtype="float32"), model)
    assert pv.load("moved", monitor=True).window == 9
    assert pv.load("moved", threshold=0.2).threshold == 0.2


def test_nothing_is_overwritten_unasked(model, folder):
    with pytest.raises(pv.InputError, match="already holds a model"):
        pv.save(model, folder)
    with pytest.raises(pv.InputError, match="not empty"):
        pv.save(model, folder.parent, overwrite=True)
    pv.save(model.replace(threshold=0.1), folder, overwrite=True)
    assert pv.load(folder).threshold == 0.1


def test_a_full_disk_leaves_the_old_model_whole(model, folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(model_folder, "save_settings", fail)
    with pytest.raises(OSError, match="No space"):
        pv.save(model.replace(threshold=0.1), folder, overwrite=True)
    assert pv.load(folder).threshold == 0.7
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format_version=2), "format version 2"),
        (lambda d: d["network"].update(name="os.system"), "no network named 'os.system'"),
        (lambda d: d["network"].update(depth=1e9), "1000 blocks"),
        (lambda d: d["network"].update(hidden=17), r"hidden/kernel should be \[\d+, 17\]"),
        (lambda d: d["preprocessing"].update(size=10**6), "size must be from 1 to 4096"),
        (lambda d: d.update(classes=["one"]), "1 class names for 3 logits"),
        (lambda d: d.pop("score"), "damaged"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(folder, change, message):
    description = json.loads((folder / "model.json").read_bytes())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))
    with pytest.raises(pv.InputError, match=message):
        pv.load(folder)


def test_missing_and_truncated_parts_are_named(folder):
    for file in (folder / "weights").rglob("d/*"):
        file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(pv.InputError, match="weights .* missing or damaged"):
        pv.load(folder)
    with pytest.raises(pv.InputError, match="not a model folder"):
        pv.load(folder.parent)
    shutil.rmtree(folder)
    with pytest.raises(pv.InputError, match="no model folder"):
        pv.load(folder)
