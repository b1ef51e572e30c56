import json
import subprocess
import sys
from pathlib import Path

import pytest

import praviC_jax as pv
from weights_import.__main__ import main

ROOT = Path(__file__).parents[2]


def test_as_a_program(state, saved, tmp_path):
    command = [sys.executable, "-m", "weights_import", saved(state), f"--out={tmp_path / 'model'}", "--preset=jester"]
    result = subprocess.run([*command, "--temporal=offline"], cwd=ROOT, capture_output=True, text=True, check=True)
    assert "SqueezeNet" in result.stdout and "Preset jester: 112 pixels, 6 fps" in result.stdout
    model = pv.load(tmp_path / "model")
    assert (model.offline, model.score, model.threshold, len(model.classes)) == (True, "softmax", None, 11)


def test_the_tables_need_numpy_alone():
    modules = ", ".join(f"weights_import.{path.stem}" for path in (ROOT / "weights_import").glob("[a-z]*.py"))
    code = f"import sys, {modules}; assert not {{'jax', 'torch', 'praviC_jax'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_nothing_is_overwritten_unasked(state, saved, tmp_path, capsys):
    checkpoint, out = saved(state), tmp_path / "model"

    def size_after(*flags, source=checkpoint):
        status = main([str(source), f"--out={out}", *flags])
        return status, json.loads((out / "model.json").read_text())["preprocessing"]["size"]

    assert size_after("--size=64") == (0, 64)
    assert size_after("--size=32") == (1, 64)
    assert "--overwrite" in capsys.readouterr().err
    assert size_after("--size=32", "--overwrite") == (0, 32)
    assert size_after("--size=64", "--overwrite", source=checkpoint.rename(out / "only copy")) == (1, 32)
    assert main([str(out / "only copy"), f"--out={tmp_path}", "--size=64", "--overwrite"]) == 1
    assert (out / "only copy").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--preset: jester"),
        (["--preset=x3d"], "there are x3d_xs"),
        (["--size=0"], "size must be"),
        (["--size=64", "--fps=nan"], "fps must be"),
        (["--size=64", "--frames=0"], "frames must be"),
        (["--size=64", "--mean=114,107,99"], "0-1 scale"),
        (["--size=64", "--std=58,57,57"], "0-1 scale"),
        (["--size=64", "--std=1,1"], "three"),
        (["--size=64", "--temporal=delayed"], "causal or offline"),
        (["--size=64", "--classes=absent.txt"], "absent.txt"),
    ],
)
def test_mistakes_get_one_line(state, saved, tmp_path, capsys, flags, message):
    assert main([str(saved(state)), f"--out={tmp_path / 'model'}", *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "model").exists()
