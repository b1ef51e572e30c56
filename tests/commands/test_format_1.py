"""A model folder and a checkpoint of format version 1 must open in every release. Never regenerate `format_1/`."""

import json
import shutil
from pathlib import Path

import golden
import numpy as np
import pytest

import praviC_jax as pv
from praviC_jax.main import run
from tests.datasets import layouts

STORED = Path(__file__).parent / "format_1"


def resume(workdir):
    shutil.copytree(STORED / "run", workdir, dirs_exist_ok=True)
    data = layouts.class_folders(workdir / "videos")
    return [f"--config={STORED / 'config.py'}", f"--config.data.root={data}", f"--workdir={workdir}"]


def logits(folder):
    return pv.load(folder, dtype="float32").clip(golden.video(0, 5, 8)[:, None]).logits[:, 0]


def test_the_model_folder_opens_and_gives_its_logits():
    model = pv.load(STORED / "model")
    assert (model.classes, model.size, model.fps, model.threshold) == (("dark", "light"), 8, 25, 0.5)
    np.testing.assert_allclose(logits(STORED / "model"), np.loadtxt(STORED / "logits.txt"), atol=1e-5)


def test_the_checkpoint_resumes_to_that_model(tmp_path, caplog):
    caplog.set_level("INFO")
    run(resume(tmp_path))
    assert "Resuming after step 3 of 4" in caplog.text
    np.testing.assert_allclose(logits(tmp_path / "model"), np.loadtxt(STORED / "logits.txt"), atol=1e-3)


def test_a_newer_checkpoint_is_refused_by_name(tmp_path):
    flags, file = resume(tmp_path), tmp_path / "checkpoints" / "3" / "progress.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    with pytest.raises(pv.InputError, match="format version 2"):
        run(flags)
