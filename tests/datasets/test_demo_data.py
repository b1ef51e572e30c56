import collections

import numpy as np
import pytest

from praviC_jax.datasets import demo
from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.video.read import probe, read_video


def square(video):
    """The bright square's centre in each frame, as an angle on each wrapped axis."""
    weights = np.clip(video.mean(-1) - 155, 0, None)
    turn = np.exp(2j * np.pi * np.arange(demo.SIZE) / demo.SIZE)
    return np.stack([weights.sum(2) @ turn, weights.sum(1) @ turn], -1)


def steps(video):
    centre = square(video)
    return np.rint(np.angle(centre[1:] / centre[:-1]) * demo.SIZE / (2 * np.pi)).astype(int)


def test_files_move_in_their_labels_direction_from_their_onset(tmp_path):
    manifest = demo.generate(tmp_path, train=16, validation=4, test=8)
    clips, onsets = load_clips(DataOptions(root=str(manifest))), demo.read_onsets(manifest)
    assert collections.Counter(clip.split for clip in clips if clip.label == "background") == {
        "train": 4,
        "validation": 1,
    }
    assert len(onsets) == 23 and probe(clips[0].path) == pytest.approx((16 / 12, 12, 32, 32))
    for clip in clips:
        moves = steps(read_video(clip.path))
        if clip.label == "background":
            assert moves.any(-1).sum() <= 1
        else:
            onset = onsets[clip.path]
            assert not moves[: onset - 1].any()
            # Only a training clip may stop, after three moves or more.
            end = onset + 2 if clip.split == "train" else None
            assert (moves[onset - 1 : end] == demo.DIRECTIONS[clip.label]).all()


def test_an_interrupted_run_leaves_nothing_and_a_finished_one_is_reused(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    sizes = {"train": 4, "validation": 0, "test": 0}
    manifest = demo.generate(tmp_path / "done", **sizes)
    monkeypatch.setattr(demo, "background_clip", interrupt)
    with pytest.raises(KeyboardInterrupt):
        demo.generate(tmp_path / "cut", **sizes)
    assert not list((tmp_path / "cut").iterdir())
    assert demo.generate(tmp_path / "done", **sizes) == manifest


def test_a_scene_films_one_continuous_video():
    scene = demo.Scene(np.random.default_rng(0), "jitter")
    video = np.concatenate([scene.idle(5), scene.move("left", 20), scene.idle(5)])
    assert steps(video).tolist() == [[0, 0]] * 4 + [[0, -2]] * 20 + [[0, 0]] * 5


def test_the_squares_place_does_not_tell_the_class():
    ends = np.stack([square(demo.action_clip(np.random.default_rng(seed), "up", 3))[-1] for seed in range(100)])
    assert (abs((ends / abs(ends)).mean(0)) < 0.25).all()
