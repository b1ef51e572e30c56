"""`train` as users run it, and what it must survive."""

import errno
import json
import random
import shutil
import signal
import socket
import time
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest
from processes import finish, start_command

import praviC_jax as pv
from praviC_jax.main import main, run
from praviC_jax.training import checkpoints, loop
from praviC_jax.weight_files import read_weights


def read(path):
    return json.loads(path.read_text())


def assert_same_weights(one, other, tolerance=0.0):
    trees = (read_weights(workdir / "model" / "weights") for workdir in (one, other))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=tolerance), *trees)


def saved_step(workdir):
    return max((int(path.name) for path in workdir.glob("checkpoints/[0-9]*")), default=0)


def at_step(monkeypatch, wanted, action):
    """Lets `action` tamper with the run just before its step number `wanted`, counted from 1."""
    update = loop._Run.update

    def tampered(self, batch, step):
        if step + 1 == wanted:
            action(self)
        return update(self, batch, step)

    monkeypatch.setattr(loop._Run, "update", tampered)


@pytest.fixture(scope="module")
def unbroken(small_run, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    run([*small_run, f"--workdir={workdir}"])
    return workdir


def test_it_leaves_a_model_a_report_and_its_history(unbroken):
    model, report, history = (
        pv.load(unbroken / "model"),
        read(unbroken / "report.json"),
        read(unbroken / "history.json"),
    )
    assert (model.classes, model.score, model.threshold, model.frames) == (("dark", "light"), "sigmoid", 0.5, 4)
    assert {"accuracy", "net", "accuracy_at_exit", "mean_exit_frame", "threshold", "clips"} <= set(report)
    assert history[0]["lam"] == 1 and history[-1]["lam"] == 0.5
    assert history[-1]["loss"] < history[0]["loss"]


def test_validation_during_training_equals_a_later_evaluation(small_run, unbroken, tmp_path):
    """Echo0125/MAT-Memory-and-Anticipation-Transformer#5."""
    flags = ["--mode=eval", f"--model={unbroken / 'model'}", "--config.eval.split=validation", f"--workdir={tmp_path}"]
    run([*small_run, *flags])
    report, last = read(tmp_path / "report.json"), read(unbroken / "history.json")[-1]
    for name in ("accuracy", "accuracy_at_exit", "net"):
        assert report[name] == last[f"validation/{name}"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_the_run_resumes_exactly(small_run, unbroken, tmp_path, monkeypatch, number):
    flags = [*small_run, f"--workdir={tmp_path}", "--config.train.checkpoint_seconds=1000"]
    at_step(monkeypatch, 5, lambda _: signal.raise_signal(number))
    assert main(flags) == 130
    assert saved_step(tmp_path) == 5 and not (tmp_path / "model").exists()
    run([*flags, "--config.data.workers=3"])
    assert_same_weights(tmp_path, unbroken)
    assert read(tmp_path / "history.json") == read(unbroken / "history.json")


def test_a_full_disk_leaves_the_last_checkpoint_whole(small_run, unbroken, tmp_path, monkeypatch, capsys):
    def fill(folder, _):
        folder.mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        at_step(patch, 3, lambda _: patch.setattr(checkpoints, "write_weights", fill))
        assert main([*small_run, f"--workdir={tmp_path}"]) == 1
    assert "No space left" in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["2"]
    run([*small_run, f"--workdir={tmp_path}"])
    assert_same_weights(tmp_path, unbroken)


def test_a_non_finite_step_is_named_and_not_saved(small_run, tmp_path, monkeypatch):
    def poison(training):
        training.stepper._state = jax.pmap(lambda s: s._replace(params=jax.tree.map(lambda p: p * np.nan, s.params)))(
            training.stepper._state
        )

    at_step(monkeypatch, 3, poison)
    with pytest.raises(pv.InputError, match="not finite at step 3"):
        run([*small_run, f"--workdir={tmp_path}"])
    assert saved_step(tmp_path) == 2


def test_twenty_kills_change_nothing(small_run, tmp_path):
    """Each step is saved, and saving takes most of the time, so most kills fall inside a save."""
    flags = [*small_run, "--config.train.epochs=25", "--config.train.validate_every=0"]
    assert finish(start_command(*flags, f"--workdir={tmp_path / 'unbroken'}")).returncode == 0
    workdir, rng, inside_a_save = tmp_path / "killed", random.Random(0), 0
    for _ in range(20):
        before, process = saved_step(workdir), start_command(*flags, f"--workdir={workdir}")
        while saved_step(workdir) == before and process.poll() is None:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.04))
        process.kill()
        result = finish(process)
        assert result.returncode == -signal.SIGKILL, result.stderr
        inside_a_save += len(list(workdir.glob("checkpoints/*"))) + len(list(workdir.glob("checkpoints/.*"))) > 1
    assert inside_a_save
    assert finish(start_command(*flags, f"--workdir={workdir}")).returncode == 0
    assert_same_weights(workdir, tmp_path / "unbroken")


def test_two_hosts_equal_one(small_run, tmp_path):
    # Adam would turn the rounding error in a gradient near zero into a whole step.
    small_run, unbroken = [*small_run, "--config.train.optimiser=sgd"], tmp_path / "one host"
    run([*small_run, f"--workdir={unbroken}"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        flags = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2", f"--workdir={tmp_path}"]
    for process in [start_command(*small_run, *flags, f"--process={number}") for number in (0, 1)]:
        result = finish(process)
        assert result.returncode == 0, result.stderr
    assert_same_weights(tmp_path, unbroken, 1e-5)
    ours, theirs = read(tmp_path / "report.json"), read(unbroken / "report.json")
    for name in ("clips", "accuracy", "accuracy_at_exit", "mean_exit_frame", "net"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-4)


def test_a_folder_in_use_or_with_another_run_is_refused(small_run, unbroken, tmp_path):
    with pytest.raises(pv.InputError, match="train.lam was 0.5, not 0.2"):
        run([*small_run, f"--workdir={unbroken}", "--config.train.lam=0.2"])
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(pv.InputError, match="Another run is using"):
        run([*small_run, f"--workdir={tmp_path}"])
    shutil.copytree(unbroken / "model", tmp_path / "model")
    with pytest.raises(pv.InputError, match="already holds another run's model"):
        run([*small_run, f"--workdir={tmp_path}"])


def test_fine_tuning_keeps_the_statistics_and_names_an_unreadable_clip(small_run, unbroken, tmp_path):
    """pytorch/vision#1271 and facebookresearch/SlowFast#628: an empty file, and one logit."""
    videos = shutil.copytree(small_run[1].partition("=")[2], tmp_path / "videos")
    (videos / "dark" / "empty.mp4").touch()
    flags = [f"--model={unbroken / 'model'}", f"--config.data.root={videos}", "--config.data.positive=light"]
    run([*small_run, *flags, f"--workdir={tmp_path}"])
    before, after, report = pv.load(unbroken / "model"), pv.load(tmp_path / "model"), read(tmp_path / "report.json")
    assert after.classes == ("light",) and after.saw_background
    jax.tree.map(np.testing.assert_array_equal, after.variables["batch_stats"], before.variables["batch_stats"])
    assert {"sensitivity", "specificity"} <= set(report)
    assert [Path(clip["path"]).name for clip in report["unreadable_in_training"] + report["unreadable"]] == [
        "empty.mp4"
    ]


def test_distilling_needs_no_labels(small_run, unbroken, tmp_path):
    flags = [f"--model={unbroken / 'model'}", small_run[1], "--config.train.epochs=2", f"--workdir={tmp_path}"]
    run(["--config=configs/distil.py", *flags])
    student, teacher = pv.load(tmp_path / "model"), pv.load(unbroken / "model")
    assert (student.classes, student.frames, student.offline) == (teacher.classes, 4, False)
    assert read(tmp_path / "report.json")["agreement"] == read(tmp_path / "agreement.json")
