import csv
import json
import shutil

import numpy as np
import pytest

from praviC_jax.commands import train
from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.fingerprints import fingerprints
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError
from praviC_jax.main import run
from praviC_jax.model_folder import load, save, write_videos


def read(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    save(model, folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


@pytest.fixture(scope="module")
def unsplit(videos, tmp_path_factory):
    """Class folders with no splits of their own."""
    root = tmp_path_factory.mktemp("unsplit")
    for i in range(30):
        (root / "abc"[i % 3]).mkdir(exist_ok=True)
        np.save(root / "abc"[i % 3] / f"{i}.npy", videos[i % len(videos)])
    return root


def command(mode, folder, root, *settings):
    flags = [f"--config.{setting}" for setting in (f"data.root={root}", "eval.batch_size=4", *settings)]
    run([f"--mode={mode}", f"--model={folder}", f"--workdir={folder.parent}", *flags])


def test_eval_scores_a_baseline_on_clips_of_the_trained_length(folder, manifest):
    command("eval", folder, manifest, "temporal=delayed", "eval.window=2")
    report = read(folder.parent / "report.json")
    assert (report["clips"], report["unreadable_count"], report["frames"], report["net"]) == (7, 1, 6, 1)
    assert report["mean_exit_frame"] == pytest.approx(24 / 7)


@pytest.mark.parametrize("mode", ["eval", "calibrate"])
def test_a_split_that_holds_training_videos_is_refused_wherever_they_moved(folder, unsplit, tmp_path, mode):
    remember_training(folder, unsplit, seed=7)
    with pytest.raises(InputError, match=r"was trained on \d+ of these"):
        command(mode, folder, shutil.copytree(unsplit, tmp_path / "moved"))


def test_unsplit_data_is_scored_whole_only_if_it_is_new_to_the_model(folder, unsplit):
    command("eval", folder, unsplit)
    assert read(folder.parent / "report.json")["clips"] == 30
    remember_training(folder, unsplit, seed=0)
    command("eval", folder, unsplit)
    assert read(folder.parent / "report.json")["clips"] == 6


def remember_training(folder, root, seed):
    clips = load_clips(DataOptions(root=str(root), seed=seed))
    write_videos(folder, "trained", fingerprints(clip for clip in clips if clip.split == "train"))


def test_the_report_never_replaces_the_manifest(folder, manifest):
    (folder.parent / "predictions.csv").write_text(f"path,label,split\n{manifest.parent / '0.npy'},a,test\n")
    with pytest.raises(InputError, match="would replace"):
        command("eval", folder, folder.parent / "predictions.csv")


def test_calibrate_stores_the_threshold_and_nothing_else(folder, manifest, unsplit):
    before = read(folder / "model.json")
    command(
        "calibrate", folder, manifest, f"calibrate.manifest={unsplit}", "calibrate.risk=miss", "calibrate.alpha=0.3"
    )
    record = read(folder.parent / "calibration.json")
    assert read(folder / "model.json") == before | {"threshold": record["threshold"]}
    assert load(folder).threshold != 0.5 and record["clips"] == 30
    command("eval", folder, unsplit, "eval.split=all")
    assert read(folder.parent / "report.json")["undecided_count"] == record["errors"] <= 4


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("calibrate.alpha=0.05", "at least 59"),
        ("calibrate.split=test", "cannot be 'test'"),
        ("calibrate.split=train", "cannot be 'train'"),
        ("train.schedule=plateau", "steered"),
        ("calibrate.manifest={root}", "belongs to the train or test split"),
        ("calibrate.risk=false_alarm", "there are none"),
        ("temporal=delayed", "would not hold"),
    ],
)
def test_calibrate_refuses_and_changes_nothing(folder, unsplit, setting, message):
    before = (folder / "model.json").read_bytes()
    with pytest.raises(InputError, match=message):
        command("calibrate", folder, unsplit, setting.format(root=unsplit))
    assert (folder / "model.json").read_bytes() == before


def test_agreement_needs_no_labels(folder, manifest):
    command("agreement", folder, manifest.parent)
    report = read(folder.parent / "agreement.json")
    assert (report["temporal"], report["reference_temporal"]) == ("causal", "offline")
    assert (report["clips"], report["unreadable_count"]) == (7, 1)
    assert [point["frames_seen"] for point in report["by_frames_seen"]] == [1, 2, 3, 4, 5, 6]
    assert (folder.parent / "agreement.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_agrees_with_itself_as_teacher_on_held_out_clips(folder, saved, unsplit):
    command("agreement", folder, unsplit, f"train.teacher={saved}", "data.format=unlabelled")
    report = read(folder.parent / "agreement.json")
    assert (report["agreement"], report["split"], report["clips"]) == (1, "test", 6)


def test_sweep_resumes_and_refuses_another_config(folder, unsplit, monkeypatch):
    """Also Echo0125/MAT-Memory-and-Anticipation-Transformer#5: validation and evaluation give the same numbers."""
    settings = ["data.frames=6", "train.epochs=1", "train.batch_size=4", "eval.split=validation"]
    settings += ["sweep.lambdas=0.5", "sweep.seeds=3"]
    workdir, trained = folder.parent, ["per_class-lambda0.5-seed3"]
    with monkeypatch.context() as patch:
        patch.setattr("praviC_jax.commands.sweep.write_sweep", lambda *_: None)
        command("sweep", folder, unsplit, *settings)
    report, history = (read(workdir / trained[0] / name) for name in ("report.json", "history.json"))
    for key in ("accuracy", "accuracy_at_exit", "mean_exit_frame", "net"):
        assert history[-1][f"validation/{key}"] == report[key]

    def fit_without_compiling(task, options, where):
        trained.append(where.name)
        (where / "history.json").write_text(json.dumps(history))
        return task.model

    monkeypatch.setattr(train, "fit", fit_without_compiling)
    command("sweep", folder, unsplit, *settings, "sweep.baseline_lambdas=1")
    assert trained[1:] == ["softmax-lambda1.0-seed3"]
    with (workdir / "sweep.csv").open() as file:
        rows = [(row["loss"], row["lambda"], row["threshold"]) for row in csv.DictReader(file)]
    assert rows == [("per_class", "0.5", "0.5"), ("softmax", "1.0", "0.5")]
    assert load(workdir / trained[1] / "model").threshold is None
    assert len(list(workdir.glob("sweep_*.png"))) == 5

    with pytest.raises(InputError, match="train.epochs was 1, not 2"):
        command("sweep", folder, unsplit, *settings, "train.epochs=2")
    fewer = shutil.copytree(unsplit, workdir / "fewer", ignore=shutil.ignore_patterns("1?.npy"))
    with pytest.raises(InputError, match="clips differ"):
        command("sweep", folder, fewer, *settings)
    assert len(trained) == 2
