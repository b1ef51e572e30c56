import collections
import functools

import numpy as np
import pytest

from praviC_jax.datasets.catalogue import class_names, label_indices, load_clips, read_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import evaluation_batches
from praviC_jax.errors import InputError
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.write import write_video
from tests.datasets import layouts


def sizes(clips):
    counts = collections.Counter(clip.split for clip in clips)
    return counts["train"], counts["validation"], counts["test"]


def everything(clips, options, fps):
    labels = label_indices(clips, class_names(clips, options))
    return next(evaluation_batches(clips, labels, Preprocessing(8, fps), options, batch_size=len(clips)))


@pytest.mark.parametrize(
    ("format", "write", "fps", "length", "tested"),
    [
        ("auto", layouts.class_folders, 25, 8, 2),
        ("auto", layouts.ultrasound, 25, 8, 4),
        ("ucf101", layouts.ucf101, 25, 8, 4),
        ("kinetics", layouts.kinetics, 15, 4, 4),
        ("kinetics", functools.partial(layouts.kinetics, by_class=True), 30, 8, 4),
        ("jester", layouts.jester, 6, 4, 4),
        ("egogesture", layouts.egogesture, 30, 7, 2),
        ("egogesture", functools.partial(layouts.egogesture, official=True), 30, 7, 2),
    ],
)
def test_each_layout_gives_the_right_frames_labels_and_splits(tmp_path, format, write, fps, length, tested):
    if write is layouts.ultrasound:
        pytest.importorskip("pydicom")
    options = DataOptions(root=str(write(tmp_path)), format=format)
    clips = load_clips(options)
    assert all(sizes(clips)) and sizes(clips)[2] == tested
    batch = everything(clips, options, fps)
    assert not batch.errors and set(batch.length) == {length}
    np.testing.assert_array_equal(batch.video.mean(axis=(1, 2, 3, 4)) > 100, batch.label)


def test_class_folders_under_split_folders_hold_any_kind_of_video(tmp_path):
    write_video(tmp_path / "Train" / "a" / "day 1" / "x.MOV", layouts.video(0), 25)
    layouts.write_frames(tmp_path / "Train" / "b" / "y", layouts.video(1))
    for split in ("val", "test"):
        (tmp_path / split / "b").mkdir(parents=True)
        np.save(tmp_path / split / "b" / "z.npy", layouts.video(1))
    for litter in ("._x.mp4", "Thumbs.db", "cover.jpg", "LICENSE"):
        (tmp_path / "Train" / "a" / litter).write_text("not a video")
    (tmp_path / "Train" / "a" / "loop").symlink_to(tmp_path / "Train" / "a")
    options = DataOptions(root=str(tmp_path), source_fps=50)
    clips = load_clips(options)
    assert [(c.label, c.split) for c in clips] == [("a", "train"), ("b", "train"), ("b", "test"), ("b", "validation")]
    assert everything(clips, options, 25).length.tolist() == [8, 4, 4, 4]
    assert [clip.label for clip in load_clips(DataOptions(root=str(tmp_path), format="unlabelled"))] == [None] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": ""}, "No data"),
        ({"root": "absent"}, "does not exist"),
        ({"root": "a.mp4"}, "neither a CSV manifest nor a folder"),
        ({"root": "."}, "no class folders"),
        ({"root": ".", "format": "ucf101", "fold": 2}, "no trainlist02.txt"),
        ({"root": ".", "format": "jester"}, "data.annotations"),
        ({"root": ".", "format": "egogesture"}, "data.annotations"),
        ({"root": ".", "format": "ucf"}, "data.format must be one of"),
        ({"root": ".", "frames": 0}, "data.frames must be from 1"),
        ({"root": ".", "test_share": 0.95}, "nothing to train on"),
    ],
)
def test_wrong_options_are_explained(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").touch()
    with pytest.raises(InputError, match=message):
        load_clips(DataOptions(**options))


def real(real_data, root, name):
    return DataOptions(root=str(root), format=name, annotations=str(real_data / "annotations" / name))


def test_real_ucf101_lists(real_data, tmp_path):
    options = real(real_data, tmp_path, "ucf101")
    clips = load_clips(options)
    train, validation, test = sizes(clips)
    assert (train + validation, test, len(class_names(clips, options))) == (9537, 3783, 101)
    assert len({clip.label for clip in clips if clip.split == "validation"}) == 101
    assert len({(clip.group, clip.split) for clip in clips}) == len({clip.group for clip in clips}) == 2525


def test_real_kinetics_list(real_data, tmp_path):
    options = real(real_data, tmp_path, "kinetics")
    write_video(tmp_path / "val" / "0wR5jVB-WPk_000417_000427.mp4", layouts.video(0), 30)
    clips = load_clips(options)
    assert sizes(clips)[:2] == (0, 0) and len(class_names(clips, options)) == 400
    assert clips[0].path == str(tmp_path / "val" / "0wR5jVB-WPk_000417_000427.mp4")
    assert "air drumming" in class_names(clips, options)


@pytest.mark.parametrize(
    ("name", "classes", "given"), [("jester", 27, (2000, 0, 2000)), ("egogesture", 83, (2000,) * 3)]
)
def test_real_gesture_lists(real_data, tmp_path, name, classes, given):
    options = real(real_data, tmp_path, name)
    clips = read_clips(options)
    assert (len(class_names(clips, options)), sizes(clips)) == (classes, given)
