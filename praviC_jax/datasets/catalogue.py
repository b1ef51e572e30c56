"""From options to clips, and from clips' labels to a model's classes."""

import collections
import dataclasses
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from praviC_jax.datasets import folders
from praviC_jax.datasets.clips import BACKGROUND, SPLITS, Clip
from praviC_jax.datasets.manifest import clean_name, read_manifest
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.splits import fill_splits
from praviC_jax.errors import InputError, require

logger = logging.getLogger(__name__)

NEGATIVE = -1


def load_clips(options: DataOptions) -> list[Clip]:
    """The data set's clips, each with its split."""
    clips = fill_splits(read_clips(options), options)
    counts = collections.Counter(clip.split for clip in clips)
    logger.info("Clips: %s.", ", ".join(f"{counts[split]} {split}" for split in SPLITS))
    return clips


def read_clips(options: DataOptions) -> list[Clip]:
    """The data set's clips, with only the splits that it states itself."""
    require(options.root, "No data was given. Set data.root to a manifest or a folder.")
    try:
        clips = _read(options)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror}). Check its permissions.") from error
    if options.source_fps:
        clips = [dataclasses.replace(clip, fps=clip.fps or options.source_fps) for clip in clips]
    return clips


def class_names(clips: Sequence[Clip], options: DataOptions) -> tuple[str, ...]:
    """The sorted labels without `BACKGROUND`, or only the positive one if the task is binary."""
    labels = {clip.label for clip in clips if clip.label is not None}
    names = sorted(labels - {BACKGROUND})
    require(names, "The data has no labelled actions. Give a manifest with labels, or class folders.")
    require(
        len(labels) > 1,
        f"Every clip is labelled {names[0]!r}. Add clips of another class, or clips labelled {BACKGROUND!r}.",
    )
    if options.positive:
        positive = clean_name(options.positive)
        require(positive in names, f"data.positive is {positive!r}, which no clip has. Use one of {_some(names)}.")
        return (positive,)
    for name, alike in _by_spelling(sorted(labels)).items():
        if len(alike) > 1:
            logger.warning("The labels %s are separate classes. If all mean %r, spell them alike.", _some(alike), name)
    return tuple(names)


def label_indices(clips: Sequence[Clip], classes: Sequence[str]) -> np.ndarray:
    """Each clip's index into `classes`, matched by name, as int32.

    Background and unlabelled clips get `NEGATIVE`, as does every other label if there is only one class. A label with
    no exact match may differ from a class in case, quotes, and underscores for spaces, as folder names do.
    """
    index: dict[str | None, int] = {None: NEGATIVE, BACKGROUND: NEGATIVE}
    index |= {name: position for position, name in enumerate(classes)}
    spellings = _by_spelling(classes)
    labels = {clip.label for clip in clips if clip.label is not None}
    unknown = []
    for label in sorted(labels - index.keys()):
        alike = spellings.get(_spelling(label), [])
        if len(alike) == 1:
            index[label] = index[alike[0]]
        else:
            unknown.append(label)
    require(
        not unknown or len(classes) == 1,
        f"The model has no class for the labels {_some(unknown)}. Its classes are {_some(classes)}. "
        "Rename the labels, or train a model on them.",
    )
    return np.array([index.get(clip.label, NEGATIVE) for clip in clips], np.int32)


def _read(options: DataOptions) -> list[Clip]:
    root = Path(options.root).expanduser().absolute()
    require(root.exists(), f"The data {options.root} does not exist. Set data.root to a manifest or a folder.")
    labelled = options.format != "unlabelled"
    if root.is_file():
        require(
            root.suffix.lower() not in folders.VIDEO_SUFFIXES | {".xls", ".xlsx", ".ods", ".zip"},
            f"{root} is neither a CSV manifest nor a folder. Set data.root to one of those.",
        )
        return read_manifest(root, labelled)
    if not labelled:
        return folders.read_unlabelled(root)
    if (root / "manifest.csv").is_file():
        return read_manifest(root / "manifest.csv")
    return folders.read_class_folders(root)


def _spelling(name: str) -> str:
    return clean_name(re.sub("[\"']", "", name).replace("_", " ")).casefold()


def _by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = collections.defaultdict(list)
    for name in names:
        spellings[_spelling(name)].append(name)
    return spellings


def _some(names: Sequence[str], limit: int = 20) -> str:
    return ", ".join(map(repr, names[:limit])) + (f" and {len(names) - limit} more" if len(names) > limit else "")
