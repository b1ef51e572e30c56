import collections

import numpy as np
import pytest

from praviC_jax.datasets.catalogue import class_names, label_indices
from praviC_jax.datasets.clips import SPLITS, Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.splits import fill_splits
from praviC_jax.errors import InputError
from praviC_jax.labels import BACKGROUND


def labelled(*labels, split=None):
    return [Clip(f"{split}{number}.mp4", label, split=split) for number, label in enumerate(labels)]


def count(clips):
    return collections.Counter((clip.label, clip.split) for clip in clips)


def test_splits_are_stratified_and_depend_on_the_seed_alone():
    clips = labelled(*"a" * 100, *"b" * 20, *"c" * 3, "d")
    split = fill_splits(clips, DataOptions())
    sizes = [[count(split)[label, side] for side in SPLITS] for label in "abcd"]
    assert sizes == [[70, 10, 20], [14, 2, 4], [1, 1, 1], [1, 0, 0]]
    assert fill_splits(clips[::-1], DataOptions())[::-1] == split != fill_splits(clips, DataOptions(seed=1))


@pytest.mark.parametrize("seed", range(10))
def test_no_group_or_video_is_separated(seed):
    rng = np.random.default_rng(seed)
    clips = [
        Clip(f"{rng.integers(900)}.mp4", str(rng.integers(4)), group=str(rng.integers(100)) if n % 3 == 0 else None)
        for n in range(600)
    ]
    split = fill_splits(clips, DataOptions(seed=seed))
    for keys in ([(c.path, c.split) for c in split], [(c.group, c.split) for c in split if c.group]):
        assert len(set(keys)) == len(dict(keys))
    assert len(count(split)) == 12
    assert sum(clip.split == "test" for clip in split) == pytest.approx(120, abs=30)


@pytest.mark.parametrize("held_out", ["test", "validation"])
@pytest.mark.parametrize("rest", ["train", None])
def test_what_the_data_holds_out_is_the_test_split(held_out, rest):
    clips = fill_splits(labelled(*"a" * 20, split=rest) + labelled("a", "a", split=held_out), DataOptions())
    assert count(clips[:20]) == {("a", "train"): 18, ("a", "validation"): 2}
    assert count(clips[20:]) == {("a", "test"): 2}


def test_a_blank_split_follows_its_group():
    clips = [Clip("a", "x", split="test", group="p"), Clip("b", "x", group="p"), Clip("c", "x")]
    assert [clip.split for clip in fill_splits(clips, DataOptions())] == ["test", "test", "train"]


@pytest.mark.parametrize(("other", "message"), [({"path": "a"}, "video a"), ({"path": "b", "group": "p"}, "group p")])
def test_a_given_split_that_leaks_is_refused(other, message):
    clips = [Clip("a", "x", split="train", group="p"), Clip(label="x", split="test", **other)]
    with pytest.raises(InputError, match=f"{message} is in both"):
        fill_splits(clips, DataOptions())
    assert fill_splits(clips, DataOptions(allow_overlap=True)) == clips


def test_classes():
    clips = labelled("up", BACKGROUND, "down", "up")
    assert class_names(clips, DataOptions()) == ("down", "up")
    assert class_names(clips, DataOptions(positive="up")) == ("up",)
    assert label_indices(clips, ("up",)).tolist() == [0, -1, -1, 0]
    with pytest.raises(InputError, match="'Upp'.*'down', 'up'"):
        class_names(clips, DataOptions(positive="Upp"))
    with pytest.raises(InputError, match="Every clip is labelled 'up'"):
        class_names(labelled("up", "up"), DataOptions())


def test_labels_are_matched_to_a_models_classes_by_name():
    """facebookresearch/SlowFast#95."""
    classes = ("zumba", "air drumming", "abseiling")
    clips = labelled("abseiling", "Air_Drumming", BACKGROUND, "zumba", None)
    assert label_indices(clips, classes).tolist() == [2, 1, -1, 0, -1]
    with pytest.raises(InputError, match="no class for the labels 'judo', 'yoga'"):
        label_indices(labelled("yoga", "zumba", "judo"), classes)
