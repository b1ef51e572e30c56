import json

import numpy as np

import praviC_jax as pv
from praviC_jax.datasets.demo import read_onsets
from praviC_jax.datasets.manifest import read_manifest


def test_a_config_with_nothing_to_work_on_runs_the_demo_and_says_so(demo_run):
    log = (demo_run / "stderr.txt").read_text()
    assert all(word in log for word in ("--mode", "--config.data.root", "--source", "the demo's"))
    records = [json.loads(line) for line in (demo_run / "stdout.txt").read_text().splitlines()]
    assert all({"source", "frame", "time", "label", "score"} <= set(record) for record in records)
    assert records[-1]["decided"] and records[-1]["label"] in records[-1]["source"]
    assert (demo_run / "scores.png").read_bytes().startswith(b"\x89PNG")
    assert list(demo_run.glob("tensorboard/events.*"))


def test_the_demo_exits_rightly_and_soon_and_streams_as_it_was_evaluated(demo_run):
    """tensorflow/models#10730: train, save, reload and stream gives what evaluation gave."""
    report = json.loads((demo_run / "report.json").read_text())
    (manifest,) = demo_run.glob("data/*/manifest.csv")
    onsets, clips = read_onsets(manifest), [clip for clip in read_manifest(manifest) if clip.split == "test"]
    assert report["clips"] == len(clips) and report["accuracy_at_exit"] >= 0.95
    assert 0 <= report["mean_exit_frame"] - np.mean([onsets[clip.path] for clip in clips]) <= 3

    model = pv.load(demo_run / "model")
    video = np.stack([pv.read_video(clip.path, model.size, model.fps) for clip in clips], 1)
    out = model.scan(model.init_carry(len(clips)), video)[0].verdict.output
    assert np.where(out.decided, out.exit_frame, len(video) - 1).mean() == report["mean_exit_frame"]
    right = [model.class_name(label) == clip.label for label, clip in zip(out.label, clips, strict=True)]
    assert np.mean(right) == report["accuracy_at_exit"]
