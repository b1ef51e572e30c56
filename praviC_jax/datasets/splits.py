"""Filling in the train, validation and test splits without separating a group or a video."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError

logger = logging.getLogger(__name__)


def fill_splits(clips: Sequence[Clip], options: DataOptions) -> list[Clip]:
    """Gives every clip a split, keeping those that the data states.

    Missing splits are carved from the training clips. Data with a validation split but no test split is tested on
    the former, so that what its authors held out stays held out.
    """
    if not options.allow_overlap:
        _refuse_overlap(clips)
    given = {clip.split for clip in clips}
    renamed: dict[str | None, str] = {}
    if "validation" in given and "test" not in given and options.test_share:
        logger.info("The data has no test split, so its validation split is the test split.")
        renamed, given = {"validation": "test"}, given - {"validation"} | {"test"}
    wanted = {"test": options.test_share, "validation": options.validation_share}
    shares = {split: share for split, share in wanted.items() if share and split not in given}

    splits = [renamed.get(clip.split, clip.split) for clip in clips]
    if shares or None in splits:
        free = []
        for unit in _units(clips):
            held_out = next((splits[i] for i in unit if splits[i] not in (None, "train")), None)
            if held_out is None:
                free.append(unit)
            for i in unit:
                splits[i] = splits[i] or held_out
        labels = [[clips[i].label for i in unit] for unit in free]
        sides = _deal(labels, {"train": 1 - sum(shares.values())} | shares, options.seed)
        for unit, side in zip(free, sides, strict=True):
            for i in unit:
                splits[i] = side
    return [
        clip if clip.split == split else dataclasses.replace(clip, split=split)
        for clip, split in zip(clips, splits, strict=True)
    ]


def _refuse_overlap(clips: Sequence[Clip]) -> None:
    for kind, field in (("video", "path"), ("group", "group")):
        seen: dict[str, str] = {}
        for clip in clips:
            key = getattr(clip, field)
            if key is not None and clip.split and seen.setdefault(key, clip.split) != clip.split:
                raise InputError(
                    f"The {kind} {key} is in both the {seen[key]} and the {clip.split} split, which would inflate "
                    "accuracy. Move it to one, or set data.allow_overlap=True."
                )


def _units(clips: Sequence[Clip]) -> list[list[int]]:
    """The sets of clips that a video or a group ties together, ordered by path so that row order does not matter."""
    videos = {path: node for node, path in enumerate(sorted({clip.path for clip in clips}))}
    first_video: dict[str, int] = {}
    nodes = [videos[clip.path] for clip in clips]
    tied_to = [
        node if clip.group is None else first_video.setdefault(clip.group, node)
        for clip, node in zip(clips, nodes, strict=True)
    ]
    ties = coo_array((np.ones(len(clips), bool), (nodes, tied_to)), shape=(len(videos), len(videos)))
    count, component = connected_components(ties, directed=False)
    units: list[list[int]] = [[] for _ in range(count)]
    for index, unit in enumerate(component[nodes].tolist()):
        units[unit].append(index)
    return units


def _deal(units: list[list[str | None]], shares: dict[str, float], seed: int) -> list[str]:
    """Deals units of labels, in random order, each to the side that has the least of its share of them so far."""
    totals = collections.Counter(label for unit in units for label in unit)
    # How full each side is of each label, where 1 is its share.
    filled = {side: dict.fromkeys(totals, 0.0) for side in shares}
    sides = ["train"] * len(units)
    order = np.random.default_rng(seed).permutation(len(units)).tolist()
    # A unit that would overfill a side goes first, while the others can still make up for it.
    room = min(shares.values()) * totals.total()
    for index in sorted(order, key=lambda index: -len(units[index]) if len(units[index]) > room else 0):
        labels = sorted(units[index], key=str)
        # Training comes first for every label, however rare.
        if all(filled["train"][label] for label in labels):
            sides[index] = min(shares, key=lambda side: sum(filled[side][label] / totals[label] for label in labels))
        for label in labels:
            filled[sides[index]][label] += 1 / (totals[label] * shares[sides[index]])
    return sides
