"""From annotations to per-frame targets, and from videos to training windows."""

import cv2
import numpy as np
import pytest

from praviC_jax.datasets.augment import augment
from praviC_jax.datasets.catalogue import read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.detection_sets import THUMOS_ACTIONS
from praviC_jax.datasets.labelled_windows import LabelledWindows
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.rand_augment import OPERATIONS, rand_augment
from praviC_jax.datasets.untrimmed import detection_classes, untrimmed_videos
from praviC_jax.errors import InputError
from praviC_jax.model import Model
from praviC_jax.networks.e2e_load import E2ELoad
from praviC_jax.training.detection_task import per_frame_loss, window_layout
from praviC_jax.video.preprocessing import Preprocessing


def videos_of(clips, options):
    classes = detection_classes(clips, options)
    return classes, untrimmed_videos(clips, classes, options)


def test_a_frame_shows_the_actions_at_its_instant():
    """TeSTra#7: per-frame targets follow one rule."""
    rows = [("jump", 0.1, 0.3), ("wave", 0.2, 0.41), ("unsure", 0.6, 0.7), ("jump", 0.6, None), ("Background", 0, 1)]
    classes, (video,) = videos_of([Clip("a", *row) for row in rows], DataOptions(ignore="unsure"))
    assert classes == ("background", "jump", "wave")
    targets = video.targets(np.arange(8), 10, 3)
    assert [np.flatnonzero(row).tolist() for row in targets] == [[0], [1], [1, 2], [2], [2], [0], [], [1]]


def test_real_thumos_annotations_give_the_supplements_background(real_data, tmp_path):
    """TeSTra#7. The supplement gives 413 videos, 15.7 actions in each and 71% background."""
    lists = real_data / "annotations/thumos14"
    words = "\n".join(file.read_text() for file in lists.glob("*_durations.txt")).split()
    seconds = {name.removesuffix(".mp4"): float(time) for name, time in zip(words[::2], words[1::2], strict=True)}
    (tmp_path / "video_test_0000004.mp4").touch()
    options = DataOptions(str(tmp_path), "thumos14", str(lists), ignore="Ambiguous")
    clips = read_clips(options)
    classes, videos = videos_of(clips, options)
    assert [len({clip.path for clip in clips if clip.split == split}) for split in ("train", "test")] == [200, 213]
    assert sum(clip.label != "Ambiguous" for clip in clips) / len(videos) == pytest.approx(15.7, abs=0.5)
    counts = [int(24 * seconds[video.clip.path.rpartition("/")[2].removesuffix(".mp4")]) for video in videos]
    rows = np.concatenate(
        [v.targets(np.arange(5, n, 6), 24, len(classes)) for v, n in zip(videos, counts, strict=True)]
    )
    print(f"Background: {rows[:, 0].mean():.1%}")
    assert rows[:, 0].mean() == pytest.approx(0.71, abs=0.03)


def shared_targets(root, targets, frames):
    for name in "frames/video_test_1", "flow/video_test_1", "target_perframe":
        (root / name).mkdir(parents=True)
    for number in range(frames):
        cv2.imwrite(str(root / f"frames/video_test_1/img_{number:05d}.jpg"), np.zeros((8, 8, 3), np.uint8))
    np.save(root / "target_perframe/video_test_1.npy", targets)
    return DataOptions(str(root), "thumos14")


def test_shared_targets_come_back_row_for_row(tmp_path):
    targets = np.random.default_rng(0).random((30, 22)) < 0.05
    targets[:, 0] = ~targets[:, 1:].any(1)
    options = shared_targets(tmp_path, targets.astype(float), 180)
    classes, (video,) = videos_of(read_clips(options), options)
    assert classes[1:] == THUMOS_ACTIONS and video.clip.path.endswith("frames/video_test_1")
    np.testing.assert_array_equal(video.targets(np.arange(180), 24, 22), targets.repeat(6, 0))


@pytest.mark.parametrize(
    ("targets", "message"),
    [(np.zeros((2, 31)), r"\[rows, 22\]"), (np.array([0, 22]), "class numbers"), (np.zeros(12), "covers 3.0 s")],
)
def test_targets_of_another_kind_or_rate_are_refused(tmp_path, targets, message):
    with pytest.raises(InputError, match=message):
        read_clips(shared_targets(tmp_path, targets, 12))


def numbered_windows(folder, **options):
    """Two videos in which each frame's brightness is its number."""
    counts, preprocessing = (61, 5), Preprocessing(size=4, fps=10.0)
    for index, count in enumerate(counts):
        np.save(folder / f"{index}.npy", np.arange(count, dtype=np.uint8)[:, None, None] + np.zeros((8, 8), np.uint8))
    data = DataOptions(**options)
    classes, videos = videos_of([Clip(str(folder / f"{index}.npy"), "a", 0.3, 4.0) for index in (0, 1)], data)
    network = E2ELoad(2, 2, (1,), short_chunks=4, long_chunks=4, history_stride=2)
    layout = window_layout(Model({}, network, preprocessing, classes), data)
    return LabelledWindows(videos, counts, 2, layout, preprocessing, data, seed=0), network


def test_windows_do_not_overlap_and_move_with_the_epoch(tmp_path):
    windows, _ = numbered_windows(tmp_path)
    epochs = [[windows.locate(index, epoch) for index in range(len(windows))] for epoch in range(30)]
    for *long, short in epochs:
        assert np.diff([start for _, start in long]).tolist() == [8] * 6 and short == (1, 0)
    assert {places[0][1] for places in epochs} == {0, 2, 4, 6}


@pytest.mark.parametrize("cache_mb", [0, 1])
def test_a_window_has_the_history_that_a_stream_has_at_its_end(tmp_path, cache_mb):
    windows, network = numbered_windows(tmp_path, cache_mb=cache_mb)
    for index in range(len(windows)):
        (video, start), arrays = windows.locate(index, 3), windows.load(index, np.random.default_rng(0), 3).arrays
        frames = (start + np.arange(8))[: arrays["length"]]
        assert len(frames) == (5 if video else min(8, 61 - start))
        assert arrays["video"][arrays["video_is_real"]][:, 0, 0, 0].tolist() == frames[1::2].tolist()
        chunks = network.history_chunks(start // 2 + 3)
        assert arrays["history_is_real"][:, 0].tolist() == (chunks >= 0).tolist()
        assert arrays["history"][chunks >= 0, 0, 0, 0, 0].tolist() == (2 * chunks[chunks >= 0] + 1).tolist()
        assert arrays["targets"][: len(frames), 1].tolist() == ((frames >= 3) & (frames < 40)).tolist()
        assert not arrays["targets"][len(frames) :].any()


def test_window_and_history_are_augmented_apart(tmp_path):
    windows, _ = numbered_windows(tmp_path, brightness=0.1)
    start, arrays = windows.locate(6, 0)[1], windows.load(6, np.random.default_rng(0), 0).arrays
    plain = numbered_windows(tmp_path)[0].load(6, np.random.default_rng(0), 0).arrays
    lifts = [np.unique(arrays[name].astype(int) - plain[name]).tolist() for name in ("video", "history")]
    assert start >= 48 and len(lifts[0]) == len(lifts[1]) == 1 and lifts[0] != lifts[1]


def test_strong_augmentation_adds_no_motion():
    still = np.random.default_rng(0).integers(40, 200, (1, 20, 30, 3), np.uint8).repeat(2, 0)
    still.flags.writeable = False
    rng, options = np.random.default_rng(0), DataOptions(rand_augment=4, min_crop_area=0.08, flip=True)
    for frames in (augment(still, 16, options, rng) for _ in range(10 * len(OPERATIONS))):
        assert (frames.shape, frames.dtype) == ((2, 16, 16, 3), np.uint8) and (frames[0] == frames[1]).all()
    assert 0.3 < np.mean([(rand_augment(still, 1, 7, rng) != still).any() for _ in range(200)]) < 0.7
    square = still[:, :, :20]
    assert 0 < (augment(square, 20, DataOptions(erase=1.0), rng) != square).mean() < 0.4


def test_hdd_is_never_mirrored():
    with pytest.raises(InputError, match="left and right"):
        DataOptions(format="hdd", flip=True)


def test_the_loss_is_unnormalised_and_leaves_the_ambiguous_class_out():
    logits = np.log(np.float32([[1, 1, 2, 50]] * 3))
    targets = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]], bool)
    sums = per_frame_loss(logits, targets, (True, True, True, False))
    assert (sums["loss"], sums["count"]) == (pytest.approx(np.log(4 * 2 * 4)), 2)
