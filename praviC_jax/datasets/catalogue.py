"""From options to clips, and from clips' labels to a model's classes."""

import collections
import dataclasses
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from praviC_jax.datasets import folders, public
from praviC_jax.datasets.clips import SPLITS, Clip
from praviC_jax.datasets.detection_sets import read_detection_set
from praviC_jax.datasets.manifest import clean_name, read_manifest
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.splits import fill_splits
from praviC_jax.errors import InputError, require
from praviC_jax.labels import BACKGROUND, NO_LABEL

logger = logging.getLogger(__name__)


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

    Background and unlabelled clips get `NO_LABEL`, as does every other label if there is only one class. A label with
    no exact match may differ from a class in case, quotes, and underscores for spaces, as folder names do.
    """
    index: dict[str | None, int] = {None: NO_LABEL, BACKGROUND: NO_LABEL}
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
    return np.array([index.get(clip.label, NO_LABEL) for clip in clips], np.int32)


def _read(options: DataOptions) -> list[Clip]:
    root = Path(options.root).expanduser().absolute()
    if options.format == "tfds" or (root / "dataset_info.json").is_file():
        from praviC_jax.datasets.tfds import read_tfds  # TFDS takes a second to import.

        return read_tfds(options.root)
    require(root.exists(), f"The data {options.root} does not exist. Set data.root to a manifest or a folder.")
    labelled = options.format != "unlabelled"
    # A manifest replaces a public data set's lists, so that its config can train on other data.
    if root.is_file():
        require(
            root.suffix.lower() not in folders.VIDEO_SUFFIXES | {".xls", ".xlsx", ".ods", ".zip"},
            f"{root} is neither a CSV manifest nor a folder. Set data.root to one of those.",
        )
        return read_manifest(root, labelled)
    lists = Path(options.annotations).expanduser() if options.annotations else root
    require(lists.is_dir(), f"data.annotations, {lists}, is not a folder. Give the folder of the list files.")
    match options.format:
        case "unlabelled":
            return folders.read_unlabelled(root)
        case "ucf101":
            return public.read_ucf101(root, lists, options.fold)
        case "kinetics":
            return public.read_kinetics(root, lists)
        case "jester":
            return public.read_jester(root, lists)
        case "egogesture":
            return public.read_egogesture(root, lists)
        case "thumos14" | "tvseries" | "hdd":
            return read_detection_set(options.format, root, lists, options.source_fps)
    manifest = root / "manifest.csv"
    return read_manifest(manifest) if manifest.is_file() else folders.read_class_folders(root)


def _spelling(name: str) -> str:
    return clean_name(re.sub("[\"']", "", name).replace("_", " ")).casefold()


def _by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = collections.defaultdict(list)
    for name in names:
        spellings[_spelling(name)].append(name)
    return spellings


def _some(names: Sequence[str], limit: int = 20) -> str:
    return ", ".join(map(repr, names[:limit])) + (f" and {len(names) - limit} more" if len(names) > limit else "")
