"""The detection configs, for a few steps on tiny data in each data set's own layout."""

import json

import cv2
import numpy as np
import pytest
import tiny
from sklearn.metrics import average_precision_score

import praviC_jax as pv
from praviC_jax import main
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.detection_sets import THUMOS_ACTIONS
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.untrimmed import untrimmed_videos
from praviC_jax.evaluation.detection_summary import position_baseline
from praviC_jax.evaluation.frame_scores import PIECE_FRAMES, stream_videos
from praviC_jax.evaluation.options import EvalOptions

QUICK = {"preprocessing.size": 8, "preprocessing.resize": 8, "train.epochs": 2, "train.batch_size": 2, "weights": ""}
TINY = {
    "width": 4,
    "patch_stride": 8,
    "buffer_strides": (1,),
    "short_strides": (1,),
    "short_chunks": 2,
    "fusion": False,
}
# Compiling is what takes the time here, so only one config's run has a history, noise and figures.
HISTORY = {"fusion": True, "compression": False, "fusion_after": 0, "long_chunks": 2, "stream_long_chunks": 4}
PLAIN = {"eval.examples": 0, "train.remat": False, "network.drop_path": 0.0, "network.dropout": 0.0}


def run(config, root, workdir, network=TINY, **settings):
    settings = (
        QUICK | {"train.accumulate": 1, "data.root": root} | {f"network.{k}": v for k, v in network.items()} | settings
    )
    overrides = (f"--config.{name}={value}" for name, value in settings.items())
    main.run([f"--config=configs/{config}", f"--workdir={workdir}", *overrides])
    return json.loads((workdir / "report.json").read_text())


def write_frames(folder, count, name="img_{:05d}.jpg", first=0):
    folder.mkdir(parents=True)
    for number, frame in enumerate(tiny.noise(count, 1, 12)[:, 0], first):
        cv2.imwrite(str(folder / name.format(number)), frame)


def test_thumos14(tmp_path):
    for part, name in ("val", "video_validation_0000051"), ("test", "video_test_0000004"):
        write_frames(tmp_path / "frames" / name, 50)
        (tmp_path / f"annotations_{part}").mkdir()
        times = {"Diving": "0.5 1.2", "CliffDiving": "0.5 1.0", "Ambiguous": "1.5 1.8"}
        for action in THUMOS_ACTIONS:
            text = f"{name}  {times[action]}\r\n" if action in times else ""
            (tmp_path / f"annotations_{part}/{action}_{part}.txt").write_text(text)
    (tmp_path / "annotations_test/GolfSwing_test.txt").write_text("video_test_0000006 1.0 2.0\n")
    report = run("thumos14.py", tmp_path, tmp_path / "run", network=TINY | HISTORY)
    assert (report["videos"], report["frames"], report["ignored_frames"]) == (1, 7, 1)
    assert {name: own["frames"] for name, own in report["per_class"].items()} == {"CliffDiving": 2, "Diving": 2}
    assert report["position_baseline_map"] == 1
    assert report["unreadable"][0]["path"].endswith("video_test_0000006")
    assert (tmp_path / "run/report.html").read_text().count("<img") == 3


def test_tvseries(tmp_path):
    for part, name in ("train", "24_ep1"), ("val", "24_ep3"), ("test", "24_ep4"):
        write_frames(tmp_path / "frames" / name, 18)
        (tmp_path / f"GT-{part}.txt").write_text(f"{name}\tGet in/out of car\t0.2\t0.48\t1\t0\t0\ta comment\n")
    report = run("tvseries.py", tmp_path, tmp_path / "run", **PLAIN)
    assert (report["videos"], report["frames"], list(report["per_class"])) == (1, 3, ["Get in/out of car"])
    assert json.loads((tmp_path / "run/history.json").read_text())[-1]["step"] == 2


def test_hdd(tmp_path):
    (tmp_path / "target").mkdir()
    for name in "201702271017", "201704101118":
        write_frames(tmp_path / "camera" / name, 6, "{:05d}.jpg", first=1)
        np.save(tmp_path / f"target/{name}.npy", [0, 2, 2, 0, 3, 0])
    report = run("hdd.py", tmp_path, tmp_path / "run", **PLAIN)
    assert {name: own["frames"] for name, own in report["per_class"].items()} == {"left turn": 2, "right turn": 1}
    assert (report["frames"], report["fps"]) == (6, 3)


def test_a_cnn_trained_per_frame_validates_evaluates_and_streams_alike(tmp_path, capsys):
    rows = ["path,label,start,end,split"]
    for seed, split in enumerate(("train", "train", "validation", "test")):
        np.save(tmp_path / f"{seed}.npy", tiny.noise(20, 1, 8, seed)[:, 0])
        rows += [f"{seed}.npy,<b>$x,0.1,0.3,{split}", f"{seed}.npy,two,0.4,0.6,{split}"]
    (tmp_path / "words.csv").write_text("\n".join(rows))
    workdir, network = tmp_path / "run", {"width": 0.5, "stages": (1,), "hidden": 8}
    settings = {"data.frames": 8, "eval.split": "validation", "eval.examples": 1}
    report = run("grid_words.py:x3d", tmp_path / "words.csv", workdir, network=network, **settings)
    assert report["map"] == json.loads((workdir / "history.json").read_text())[-1]["validation/map"]
    assert "<b>" not in (workdir / "report.html").read_text()

    model, stored = pv.load(workdir / "model"), np.load(workdir / "scores.npz")
    assert model.window == 2 and not model.rule.latch
    capsys.readouterr()
    main.run([f"--model={workdir / 'model'}", f"--source={tmp_path / '2.npy'}", "--config.stream.predictions=True"])
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    scores = [record["score"] for record in records if record["type"] == "prediction"]
    np.testing.assert_allclose(scores, stored["scores"].max(1), atol=1e-5)
    precisions = [average_precision_score(stored["targets"][:, i], stored["scores"][:, i]) for i in (1, 2)]
    assert report["map"] == pytest.approx(np.mean(precisions))


def test_each_video_is_streamed_once_and_whole(tmp_path):
    model = tiny.tiny_model("strided", per_frame=True, frames=8).replace(classes=("background", "a", "b"))
    lengths, video = (2 * PIECE_FRAMES + 3, 1, PIECE_FRAMES), tiny.noise(2 * PIECE_FRAMES + 3, 3)
    for index, length in enumerate(lengths):
        np.save(tmp_path / f"{index}.npy", video[:length, index])
    write_frames(tmp_path / "damaged", 5)
    (tmp_path / "damaged/img_00003.jpg").write_bytes(b"no image")
    clips = [Clip(str(path), "a", 0.0, 1.0) for path in tmp_path.iterdir()]
    videos = untrimmed_videos(clips, model.classes, DataOptions())

    scored, unreadable = stream_videos(model, videos, DataOptions(), EvalOptions(batch_size=2, every=3))
    assert [entry["path"] for entry in unreadable.report()] == [str(tmp_path / "damaged")]
    whole = np.asarray(model.clip(video).scores)
    for index, (each, length) in enumerate(zip(scored, lengths, strict=True)):
        np.testing.assert_allclose(each.scores, whole[2:length:3, index], atol=1e-5)
    assert position_baseline(scored, videos, model, every=3) == 1
    assert position_baseline(scored, [], model, every=3) is None
