import dataclasses
import itertools
import threading

import numpy as np
import pytest

from praviC_jax.datasets.augment import augment
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Batch, Unreadable, evaluation_batches, training_batches
from praviC_jax.datasets.windows import ClipCache
from praviC_jax.errors import InputError
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames
from tests.video.recordings import encode, noise, numbered, numbers

SMALL = Preprocessing(8, resize=10)
AUGMENTED = DataOptions(
    frames=4, random_crop=True, scale_jitter=0.2, shift=0.1, brightness=0.2, contrast=0.2, temporal_jitter=1, flip=True
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    return [Clip(str(encode(folder / f"{n}.mp4", noise(6 + 4 * n, 16, 24, 3, seed=n))), "a") for n in range(7)]


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """A video of 40 numbered frames."""
    return str(encode(tmp_path_factory.mktemp("counter") / "a.mp4", numbered(40)))


def train(clips, options, steps, batch_size=4, seed=0, **kwargs):
    batches = training_batches(clips, range(len(clips)), SMALL, options, batch_size=batch_size, seed=seed, **kwargs)
    return list(itertools.islice(batches, steps))


def evaluate(clips, options, batch_size=4, **kwargs):
    return list(evaluation_batches(clips, range(len(clips)), SMALL, options, batch_size=batch_size, **kwargs))


def join(batches):
    return Batch(*(np.concatenate(arrays) for arrays in zip(*(batch[:4] for batch in batches), strict=True)))


def test_a_batch_depends_only_on_seed_and_step(clips):
    whole = train(clips, AUGMENTED, 5)
    for changes in ({"workers": 1}, {"workers": 5, "cache_mb": 0}):
        np.testing.assert_equal(train(clips, dataclasses.replace(AUGMENTED, **changes), 2, start_step=3), whole[3:])
    halves = [train(clips, AUGMENTED, 1, start_step=2, shard=(part, 2))[0] for part in range(2)]
    np.testing.assert_equal(join(halves), whole[2])
    assert not np.array_equal(train(clips, AUGMENTED, 1, seed=1)[0].video, whole[0].video)


def test_each_epoch_has_every_clip_once_in_a_new_order(clips):
    batch = join(train(clips, AUGMENTED, 7))
    epochs = batch.index.reshape(4, 7)
    assert (np.sort(epochs) == np.arange(7)).all() and len(np.unique(epochs, axis=0)) > 2
    np.testing.assert_array_equal(batch.label, batch.index)


@pytest.mark.parametrize(("batch_size", "parts"), [(1, 1), (4, 1), (7, 1), (6, 3), (16, 2)])
def test_evaluation_has_every_clip_once_as_streaming_reads_it(clips, batch_size, parts):
    options = dataclasses.replace(AUGMENTED, eval_frames=8)
    shards = [evaluate(clips, options, batch_size, shard=(part, parts)) for part in range(parts)]
    batches = [part for step in zip(*shards, strict=True) for part in step]
    assert {batch.video.shape for batch in batches} == {(batch_size // parts, 8, 8, 8, 3)}
    batch = join(batches)
    padding = -7 % batch_size
    assert batch.index.tolist() == [*range(7)] + [-1] * padding
    assert batch.length.tolist() == [6] + [8] * 6 + [0] * padding
    np.testing.assert_array_equal(batch.video[3], list(iterate_frames(clips[3].path, SMALL))[:8])


def test_no_clips(clips):
    assert evaluate([], AUGMENTED) == []
    with pytest.raises(InputError, match="no clips to train on"):
        train([], AUGMENTED, 1)


@pytest.mark.parametrize(
    ("span", "options", "frames", "length"),
    [
        ((None, None), {}, [0, 1, 2, 3], 4),
        ((None, None), {"eval_window": "centre"}, [18, 19, 20, 21], 4),
        ((0.8, 1.2), {"eval_window": "centre"}, [23, 24, 25, 26], 4),
        ((1.2, 9.0), {"eval_window": "centre"}, [33, 34, 35, 36], 4),
        ((0.8, 0.92), {}, [20, 21, 22, 22], 3),
        ((0.8, 0.92), {"loop": True}, [20, 21, 22, 20], 4),
        ((1.52, 9.0), {}, [38, 39, 39, 39], 2),
    ],
)
def test_evaluation_windows(counter, span, options, frames, length):
    (batch,) = evaluate([Clip(counter, "a", *span)], DataOptions(frames=4, **options), 1)
    assert (numbers(batch.video[0]), batch.length[0]) == (frames, length)


@pytest.mark.parametrize(
    ("span", "options", "starts"),
    [
        ((0.8, 1.08), {}, [20]),
        ((0.8, 1.08), {"train_window": "random"}, [20, 21, 22, 23]),
        ((0.04, 0.4), {"temporal_jitter": 2}, [0, 1, 2, 3]),
        ((None, None), {"train_window": "start"}, [0]),
        ((None, None), {"frames": 38}, [0, 1, 2]),
    ],
)
def test_training_windows(counter, span, options, starts):
    options = DataOptions(**{"frames": 4} | options)
    (batch,) = train([Clip(counter, "a", *span)], options, 1, batch_size=32)
    seen = sorted({tuple(numbers(video)) for video in batch.video})
    assert seen == [tuple(range(start, start + options.frames)) for start in starts]


def test_the_cache_spares_decoding_and_keeps_to_its_size(tmp_path):
    clips = [Clip(str(encode(tmp_path / "a.mp4", numbered(6))), "a")]
    cache = ClipCache(1)
    before = evaluate(clips, AUGMENTED, cache=cache)
    (tmp_path / "a.mp4").unlink()
    np.testing.assert_equal(evaluate(clips, AUGMENTED, cache=cache), before)
    for key in range(5):
        cache.get(key, lambda: np.zeros(400_000, np.uint8))
    assert 800_000 < cache.used <= 2**20


def test_unreadable_clips_are_named_and_counted_but_not_replaced(clips, tmp_path, caplog):
    """pytorch/vision#1271."""
    (tmp_path / "empty.mp4").touch()
    whole = encode(tmp_path / "cut.mp4", noise(8, 16, 16, 3)).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    clips = [Clip(str(tmp_path / f"{name}.mp4"), "a") for name in ("empty", "cut", "missing")] + clips
    batches = train(clips, AUGMENTED, 5) + evaluate(clips, AUGMENTED)
    tally = Unreadable(clips, 0.3)
    for batch in batches:
        tally.add(batch)
        np.testing.assert_array_equal(batch.length == 0, batch.index < 3)
    assert len(tally) == caplog.text.count("unreadable clip") == 3
    for entry, clip, cause in zip(tally.report(), clips, ("empty", "cut short", "does not exist"), strict=False):
        assert entry["path"] == clip.path and cause in entry["cause"]
    strict = Unreadable(clips, 0.2)
    with pytest.raises(InputError, match="3 of 10 clips are unreadable"):
        for batch in batches:
            strict.add(batch)


def test_closing_the_batches_ends_their_threads(clips):
    before = set(threading.enumerate())
    batches = training_batches(clips, range(7), SMALL, AUGMENTED, batch_size=4, seed=0)
    next(batches)
    workers = set(threading.enumerate()) - before
    batches.close()
    for worker in workers:
        worker.join(10)
    assert workers and not any(worker.is_alive() for worker in workers)


@pytest.mark.parametrize("name", ["random_crop", "scale_jitter", "shift", "brightness", "contrast", "flip"])
def test_augmentation_changes_clips_but_adds_no_motion(name):
    still = noise(1, 20, 24, 3).repeat(3, 0)
    options = DataOptions(**{name: getattr(AUGMENTED, name)})
    draws = np.stack([augment(still, 16, options, np.random.default_rng(seed)) for seed in range(8)])
    assert draws.shape == (8, 3, 16, 16, 3)
    assert (draws == draws[:, :1]).all() and (draws != draws[:1]).any()


def test_nothing_is_mirrored_unless_asked():
    video = noise(2, 20, 24, 3)
    centre = video[:, 2:18, 4:20]
    for options, expected in ((DataOptions(), [centre]), (DataOptions(flip=True), [centre, centre[:, :, ::-1]])):
        draws = {augment(video, 16, options, np.random.default_rng(seed)).tobytes() for seed in range(16)}
        assert draws == {clip.tobytes() for clip in expected}
