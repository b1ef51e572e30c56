"""THUMOS'14, TVSeries and HDD, from their annotation files or from .npy targets. Each action becomes one clip."""

import collections
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.folders import VIDEO_SUFFIXES
from praviC_jax.datasets.public import find_lists, find_one_list, parse_lines
from praviC_jax.errors import InputError, require
from praviC_jax.labels import BACKGROUND
from praviC_jax.video.read import probe
from praviC_jax.video.stills import load_array

#: A video's name, a label, and its start and end in seconds.
Segment = tuple[str, str, float, float]

THUMOS_ACTIONS = (
    "BaseballPitch", "BasketballDunk", "Billiards", "CleanAndJerk", "CliffDiving", "CricketBowling", "CricketShot",
    "Diving", "FrisbeeCatch", "GolfSwing", "HammerThrow", "HighJump", "JavelinThrow", "LongJump", "PoleVault",
    "Shotput", "SoccerPenalty", "TennisSwing", "ThrowDiscus", "VolleyballSpiking", "Ambiguous",
)  # fmt: skip
TVSERIES_ACTIONS = (
    "Pick something up", "Point", "Drink", "Stand up", "Run", "Sit down", "Read", "Smoke", "Drive car", "Open door",
    "Give something", "Use computer", "Write", "Go down stairway", "Close door", "Throw something", "Go up stairway",
    "Get in/out of car", "Hang up phone", "Eat", "Answer phone", "Dress up", "Clap", "Undress", "Kiss", "Fall/trip",
    "Wave", "Pour", "Punch", "Fire weapon",
)  # fmt: skip
HDD_ACTIONS = (
    "intersection passing", "left turn", "right turn", "left lane change", "right lane change", "left lane branch",
    "right lane branch", "crosswalk passing", "railroad passing", "merge", "U-turn",
)  # fmt: skip

# The test videos of TRN (Xu et al., 2019), whose splits later work has kept.
_TVSERIES_TEST = (
    "24_ep4", "Breaking_Bad_ep3", "How_I_Met_Your_Mother_ep7", "How_I_Met_Your_Mother_ep8", "Mad_Men_ep3",
    "Modern_Family_ep5", "Sons_of_Anarchy_ep3",
)  # fmt: skip
_HDD_TEST = (
    "201704101118", "201704130952", "201704131020", "201704131047", "201704131123", "201704131537", "201704131634",
    "201704131655", "201704140944", "201704141033", "201704141055", "201704141117", "201704141145", "201704141243",
    "201704141420", "201704141608", "201704141639", "201704141725", "201704150933", "201704151035", "201704151103",
    "201704151140", "201704151315", "201704151347", "201704151502", "201706061140", "201706061309", "201706061536",
    "201706061647", "201706140912", "201710031458", "201710031645", "201710041102", "201710041209", "201710041351",
    "201710041448",
)  # fmt: skip

_SECONDS = r"(\d+(?:\.\d*)?)"
_FRAME_FOLDERS = ("frames", "camera")
# Targets may be this much shorter or longer than their video: a share of it, plus seconds.
_LENGTH_SLACK = 0.02, 2.0


def _thumos_segments(lists: Path) -> Iterator[Segment]:
    for part in ("val", "test"):
        if any(find_lists(lists, f"{action}_{part}.txt") for action in THUMOS_ACTIONS):
            for action in THUMOS_ACTIONS:
                file = find_one_list(lists, f"{action}_{part}.txt")
                for name, start, end in parse_lines(file, rf"(\S+)\s+{_SECONDS}\s+{_SECONDS}", "VIDEO START END"):
                    yield name, action, float(start), float(end)


def _tvseries_segments(lists: Path) -> Iterator[Segment]:
    if find_lists(lists, "GT-*.txt"):
        pattern = rf"(\S+)\s+({'|'.join(TVSERIES_ACTIONS)})\s+{_SECONDS}\s+{_SECONDS}(?:\s.*)?"
        for part in ("train", "val", "test"):
            file = find_one_list(lists, f"GT-{part}.txt")
            for name, action, start, end in parse_lines(file, pattern, "EPISODE CLASS START END"):
                yield name, action, float(start), float(end)


class DetectionSet(NamedTuple):
    """`frame_rate` is that of the usual frame folders, and `target_rate` that of the rows of .npy targets."""

    actions: tuple[str, ...]
    frame_rate: float
    target_rate: float
    is_test: Callable[[str], bool]
    segments: Callable[[Path], Iterator[Segment]]


DETECTION_SETS = {
    "thumos14": DetectionSet(THUMOS_ACTIONS, 24.0, 4.0, lambda name: name.startswith("video_test"), _thumos_segments),
    "tvseries": DetectionSet(TVSERIES_ACTIONS, 24.0, 4.0, lambda name: name in _TVSERIES_TEST, _tvseries_segments),
    "hdd": DetectionSet(HDD_ACTIONS, 3.0, 3.0, lambda name: name in _HDD_TEST, lambda lists: iter(())),
}


def read_detection_set(name: str, root: Path, lists: Path, source_fps: float) -> list[Clip]:
    """Reads the annotation files under `lists` or, if there are none, the targets in it or in its `target*` folder."""
    dataset = DETECTION_SETS[name]
    segments = list(dataset.segments(lists))
    files = [] if segments else find_lists(lists, "target*/*.npy") or sorted(lists.glob("[!.]*.npy"))
    require(
        segments or files,
        f"{lists} has neither {name}'s annotation files nor targets/VIDEO.npy. Set data.annotations to their folder.",
    )
    folders = sorted({str(file.parent) for file in files})
    require(len(folders) < 2, f"There are targets in {' and '.join(folders)}. Set data.annotations to one of them.")
    paths = _locate(root, {segment[0] for segment in segments} | {file.stem for file in files})
    fps = source_fps or dataset.frame_rate
    for file in files:
        targets = _load_targets(file, len(dataset.actions) + 1)
        _check_length(file, len(targets) / dataset.target_rate, paths[file.stem], fps)
        segments += _runs(file.stem, targets, dataset)
    return [
        Clip(str(paths[video]), label, start, end, "test" if dataset.is_test(video) else "train", fps=fps)
        for video, label, start, end in segments
        if start < end
    ]


def _load_targets(file: Path, classes: int) -> np.ndarray:
    array = load_array(file)
    if array.ndim == 1 and np.isin(array, np.arange(classes)).all():
        array = array[:, None] == np.arange(classes)
    require(
        array.shape[1:] == (classes,) and len(array) and np.isin(array, (0, 1)).all(),
        f"{file} must hold zeros and ones as [rows, {classes}], or class numbers as [rows]. Check data.format.",
    )
    return array > 0


def _check_length(file: Path, seconds: float, video: Path, fps: float) -> None:
    try:
        duration = probe(video, fps).duration or seconds
    except InputError:  # It is reported with the other unreadable videos.
        return
    require(
        abs(duration - seconds) <= _LENGTH_SLACK[0] * duration + _LENGTH_SLACK[1],
        f"{file} covers {seconds:.1f} s, but {video} lasts {duration:.1f} s. "
        "Set data.source_fps to the rate of the frames, or make the targets again.",
    )


def _runs(video: str, targets: np.ndarray, dataset: DetectionSet) -> Iterator[Segment]:
    """Row r covers the seconds from r / rate to (r + 1) / rate."""
    if not targets[:, 1:].any():
        yield video, BACKGROUND, 0.0, len(targets) / dataset.target_rate
    for action, column in zip(dataset.actions, targets.T[1:], strict=True):
        edges = np.flatnonzero(np.diff(column, prepend=False, append=False)) / dataset.target_rate
        yield from ((video, action, start, end) for start, end in edges.reshape(-1, 2).tolist())


def _locate(root: Path, names: Collection[str]) -> dict[str, Path]:
    """Each name's frame folder or video file. One that is missing gets a path all the same, so that it is reported."""
    found = collections.defaultdict(list)
    for folder, subfolders, files in os.walk(root, followlinks=True):
        for path in (Path(folder, entry) for entry in files):
            if path.stem in names and path.suffix.lower() in VIDEO_SUFFIXES - {".npy"}:
                found[path.stem].append(path)
        for name in set(subfolders).intersection(names):
            found[name].append(Path(folder, name))
        deep = len(Path(folder).relative_to(root).parts) >= 2
        subfolders[:] = [] if deep else [name for name in subfolders if name not in names]
    require(
        found, f"None of the annotated videos, such as {min(names)}, is under {root}. Set data.root to their folder."
    )
    paths = {}
    for name in names:
        options = sorted([path for path in found[name] if path.parent.name in _FRAME_FOLDERS] or found[name])
        require(
            len(options) < 2,
            f"{name} could be {' or '.join(map(str, options))}. Set data.root to the folder of one, "
            "and data.annotations to that of the labels.",
        )
        paths[name] = options[0] if options else root / _FRAME_FOLDERS[0] / name
    return paths
