"""UCF101, Kinetics, Jester and EgoGesture, as they are distributed.

Each reader takes the folder of videos and the folder in or under which the list files lie. A listed video that is
missing still becomes a clip, so that it is reported.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from praviC_jax.datasets.clips import Clip, split_named
from praviC_jax.datasets.folders import find_videos, read_class_folders
from praviC_jax.datasets.manifest import clean_name, read_rows, read_text
from praviC_jax.errors import InputError, require

logger = logging.getLogger(__name__)

UCF101_FPS = 25.0
JESTER_FPS = 12.0
EGOGESTURE_FPS = 30.0

# Some of EgoGesture's frame numbers are written as 98.0.
_WHOLE = r"(\d+)(?:\.0)?"
_EGOGESTURE_HELD_OUT = {
    "validation": (1, 7, 12, 13, 24, 29, 33, 34, 35, 37),
    "test": (2, 9, 11, 14, 18, 19, 28, 31, 41, 47),
}


def read_ucf101(root: Path, lists: Path, fold: int) -> list[Clip]:
    """One of the three official splits. The clips that were cut from one recording form a group."""
    videos = {path.stem.lower(): path for path in find_videos(root)}
    clips = []
    for split in ("train", "test"):
        file = find_one_list(lists, f"{split}list{fold:02d}.txt")
        for label, name, group in parse_lines(file, r"([^/]+)/(v_\w+_(g\d+)_c\d+)\.avi(?:\s+\d+)?", "CLASS/VIDEO.avi"):
            path = videos.get(name.lower(), root / label / f"{name}.avi")
            clips.append(Clip(str(path), label, split=split, group=f"{label}_{group}", fps=UCF101_FPS))
    return clips


def read_kinetics(root: Path, lists: Path) -> list[Clip]:
    """The official CSV files, with trimmed videos named ID or ID_START_END anywhere under `root`.

    Published accuracies are on the validation list, so that is the test split, and the test list is not used.
    """
    files = [file for file in find_lists(lists, "*.csv") if re.search("train|val", file.name, re.IGNORECASE)]
    if not files:
        return read_class_folders(root)
    # The CVDF mirror's replacements for damaged videos sort last, so they win.
    videos = {path.stem: path for path in sorted(find_videos(root), key=lambda path: "replacement" in str(path))}
    clips = []
    for file in files:
        listed, found = [], False
        for line, row in read_rows(file, ("label", "youtube_id", "time_start", "time_end", "split")):
            split, times = split_named(row["split"]), (row["time_start"], row["time_end"])
            require(
                split and all(map(str.isdecimal, times)),
                f"{file}, line {line}: expected whole seconds and a split. Download the list again.",
            )
            name = "{}_{:06d}_{:06d}".format(row["youtube_id"], *map(int, times))
            path = videos.get(name) or videos.get(row["youtube_id"])
            found = found or path is not None
            split = "train" if split == "train" else "test"
            listed.append(Clip(str(path or root / f"{name}.mp4"), clean_name(row["label"]), split=split))
        if found:
            clips += listed
        else:
            logger.warning("%s is ignored: none of its videos is under %s.", file, root)
    require(clips, f"None of the videos that {files[0]} lists is under {root}. Set data.root to their folder.")
    return clips


def read_jester(root: Path, lists: Path) -> list[Clip]:
    """Numbered frame folders. The test list has no labels, so the validation list is the test split."""
    # The numbered folders may lie further down, as in 20bn-jester-v1/.
    numbered = (path for depth in range(3) for path in root.glob("*/" * depth + "[0-9]*") if path.name.isdecimal())
    frames = next((path.parent for path in numbered), root)
    return [
        Clip(str(frames / number), clean_name(label), split=split, fps=JESTER_FPS)
        for split, pattern in (("train", "*train.csv"), ("test", "*validation.csv"))
        for number, label in parse_lines(find_one_list(lists, pattern), r"(\d+)[;,](.+)", "NUMBER;LABEL")
    ]


def read_egogesture(root: Path, lists: Path) -> list[Clip]:
    """The official labels or Real-time-GesRec's lists, with colour videos or their frames. A subject is a group."""
    videos = {_egogesture_key(str(path)): path for path in find_videos(root) if path.stem.lower().startswith("rgb")}
    class_files = find_lists(lists, "classIndAllbutNone.txt")
    names = {row[0]: row[1] for file in class_files for row in parse_lines(file, r"(\d+)\s+(.+)", "NUMBER NAME")}
    clips = []
    for video, number, first, last in _egogesture_segments(lists):
        subject, scene, take = key = _egogesture_key(video)
        path = videos.get(key, root / f"Subject{subject:02d}/Scene{scene}/Color/rgb{take}.avi")
        split = next((split for split, subjects in _EGOGESTURE_HELD_OUT.items() if subject in subjects), "train")
        # Frames count from 1, and the last is included.
        start, end = max(0, int(first) - 1) / EGOGESTURE_FPS, int(last) / EGOGESTURE_FPS
        label = names.get(number, f"{int(number):02d}")
        clips.append(Clip(str(path), label, start, end, split, f"Subject{subject:02d}", EGOGESTURE_FPS))
    require(clips, f"{lists} has neither labels-final-revised1 nor trainlistall_but_None.txt. Set data.annotations.")
    return clips


def _egogesture_segments(lists: Path) -> Iterator[tuple[str, ...]]:
    if files := find_lists(lists, "*listall_but_None.txt"):
        for file in files:
            if file.name.startswith(("trainlist", "vallist", "testlist")):
                yield from parse_lines(file, rf"(\S+)\s+{_WHOLE}\s+{_WHOLE}\s+{_WHOLE}", "VIDEO CLASS FIRST LAST")
        return
    for folder in find_lists(lists, "labels-final*") or [lists]:
        for file in sorted(folder.glob("[Ss]ubject*/[Ss]cene*/[Gg]roup*.csv")):
            for segment in parse_lines(file, f"{_WHOLE},{_WHOLE},{_WHOLE},*", "CLASS,FIRST,LAST"):
                yield str(file), *segment


def _egogesture_key(path: str) -> tuple[int, ...]:
    """The subject, scene and take of a video or of its label file."""
    match = re.search(r"subject(\d+)\W+scene(\d+)\W+(?:color\W+)?(?:rgb|group)(\d+)", path, re.IGNORECASE)
    if not match:
        raise InputError(f"{path} is not laid out as SubjectNN/SceneN/Color/rgbN. Restore EgoGesture's folders.")
    return tuple(map(int, match.groups()))


def find_lists(folder: Path, pattern: str) -> list[Path]:
    """The matches nearest to `folder`, at most two folders down, which is where archives unpack them."""
    for depth in range(3):
        if paths := sorted(path for path in folder.glob("*/" * depth + pattern) if not path.name.startswith(".")):
            return paths
    return []


def find_one_list(folder: Path, pattern: str) -> Path:
    paths = find_lists(folder, pattern)
    require(paths, f"There is no {pattern} in or under {folder}. Put it there, or set data.annotations to its folder.")
    return paths[0]


def parse_lines(file: Path, pattern: str, form: str) -> Iterator[tuple[str, ...]]:
    """The pattern's groups in each line that is not blank."""
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.strip(", \t"):
            match = re.fullmatch(pattern, line.strip())
            if not match:
                raise InputError(f"{file}, line {number}: expected {form}, not {line!r}. Download the list again.")
            yield match.groups()
