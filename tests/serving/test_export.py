import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from tiny import noise, tiny_model

from praviC_jax.errors import InputError
from praviC_jax.main import main
from praviC_jax.serving.export import export
from tests.serving.colours import colour_model, film

PAGE = Path(__file__).parents[2] / "docs" / "streaming.md"

WITHOUT_THE_PACKAGE = """
import sys
sys.modules.update(dict.fromkeys(["praviC_jax", "flax", "orbax", "einops", "av"]))
import numpy as np
video = np.load("red.npy")
"""

REPLAY = """
for name in ("x3d", "strided"):
    init, step = (jax.export.deserialize(Path(name, file).read_bytes()).call for file in ("init.jax", "step.jax"))
    _, outputs = jax.lax.scan(lambda carry, inputs: step(carry, *inputs), init(), list(np.load("inputs.npz").values()))
    np.savez(name, **outputs)
"""


def test_exports_match_over_100_frames_in_a_process_without_this_package(colour_folder, tmp_path):
    """tensorflow/models#10347, and open-edge-platform/geti#3551 through the manual's example."""
    models = {"x3d": tiny_model(score="sigmoid", threshold=0.8), "strided": tiny_model("strided", monitor=True)}
    rng = np.random.default_rng(0)
    inputs = noise(100, 2), rng.random((100, 2)) < 0.05, rng.random((100, 2)) < 0.8
    np.savez(tmp_path / "inputs.npz", *inputs)
    np.save(tmp_path / "red.npy", film(("idle", 1), ("red", 20)))
    for name, model in models.items():
        export(model, tmp_path / name, batch=2)
    assert main([f"--model={colour_folder}", "--mode=export", f"--workdir={tmp_path / 'run'}"]) == 0

    (example,) = (code for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S) if "step.jax" in code)
    program = WITHOUT_THE_PACKAGE + example + REPLAY
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
    assert printed.split() == [b"red", b"6"]
    for name, model in models.items():
        _, expected = jax.lax.scan(
            lambda carry, x, model=model: model.step(carry, x[0], reset=x[1], active=x[2]), model.init_carry(2), inputs
        )
        for field, values in expected._asdict().items():
            np.testing.assert_allclose(np.load(tmp_path / f"{name}.npz")[field], values, atol=1e-5, err_msg=field)


def test_the_command_exports_a_monitor_with_its_facts(colour_folder, tmp_path):
    settings = ["--config.stream.mode=monitor", "--config.stream.export_batch=3", "--threshold=0.7"]
    assert main([f"--model={colour_folder}", "--mode=export", f"--workdir={tmp_path}", *settings]) == 0
    facts = json.loads((tmp_path / "export" / "export.json").read_text())
    assert facts.items() >= {"mode": "monitor", "batch": 3, "threshold": 0.7, "size": 16, "fps": 50}.items()


def test_an_export_replaces_only_another_and_only_if_asked(tmp_path):
    export(colour_model(), tmp_path)
    with pytest.raises(InputError, match="already holds an export"):
        export(colour_model(), tmp_path)
    export(colour_model(), tmp_path, overwrite=True)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="something other"):
        export(colour_model(), tmp_path, overwrite=True)
