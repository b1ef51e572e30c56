"""Every config of the PrAViC paper trains and evaluates on a tiny data set in its real layout.

A small network stands in for the pretrained one, which would have to be downloaded. The backbones have their own tests.
"""

import json
import runpy

import flax.linen as nn
import numpy as np
import pytest
from processes import ROOT
from tiny import model_of

import praviC_jax as pv
from praviC_jax.commands import eval as evaluate
from praviC_jax.commands.config import load_config
from praviC_jax.layers import Conv
from praviC_jax.main import run
from tests.datasets import layouts

LAYOUTS = {
    "ucf101": layouts.ucf101,
    "kinetics": layouts.kinetics,
    "jester": layouts.jester,
    "egogesture": layouts.egogesture,
    "ultrasound": layouts.ultrasound,
}
EXPERIMENTS = [
    f"configs/{name}.py:{variant}"
    for name in ("kinetics_x3d", "ucf101", "gestures", "ultrasound")
    for variant in runpy.run_path(str(ROOT / "configs" / f"{name}.py"))["VARIANTS"]
]


class StandIn(pv.ConvNetwork):
    temporal_modes = ("causal", "offline", "delayed")

    def setup(self):
        self.blocks = [Conv(2, (1, 1, 1), (4, 1, 1), norm=True)]
        self.head = nn.Dense(self.classes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    pv.save(model_of(StandIn(2), 4).replace(classes=("air drumming", "abseiling")), folder / "pretrained")
    return {"model": folder / "pretrained"} | {name: write(folder / name) for name, write in LAYOUTS.items()}


@pytest.mark.parametrize("name", [*EXPERIMENTS, "configs/kinetics_x3d.py --mode=train"])
def test_the_experiment_runs(name, folder, tmp_path, monkeypatch):
    # The figures are tested elsewhere, and would take most of the time here.
    monkeypatch.setattr(evaluate, "write_report", lambda report, *_: (tmp_path / "r").write_text(json.dumps(report)))
    data = next(data for data in LAYOUTS if data in name)
    flags = [f"--model={folder['model']}", f"--config.data.root={folder[data]}", f"--workdir={tmp_path}"]
    flags += ["--config.train.epochs=2", "--config.train.head_epochs=0"]
    run([*f"--config={name}".split(), *flags, *(["--config.data.positive=sick"] if data == "ultrasound" else [])])

    config, report = load_config(name.split()[0]), json.loads((tmp_path / "r").read_text())
    assert report["clips"] >= 2 and not report["unreadable"] and report["temporal"] == config.temporal
    assert not config.data.flip
    if data != "kinetics" or "train" in name:
        history = json.loads((tmp_path / "history.json").read_text())
        assert len(history) == 2 and np.isfinite(history[-1]["loss"]) and "validation/accuracy" in history[-1]
