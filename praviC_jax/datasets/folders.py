"""Data sets that are only folders: one for each class, or none at all."""

import logging
from collections.abc import Iterator
from pathlib import Path

from praviC_jax.datasets.clips import Clip, split_named
from praviC_jax.datasets.manifest import clean_name
from praviC_jax.errors import require
from praviC_jax.video.dicom import is_dicom
from praviC_jax.video.stills import is_image

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    ".3gp", ".asf", ".avi", ".dcm", ".dicom", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v",
    ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".npy", ".ogv", ".ts", ".vob", ".webm", ".wmv",
    ".y4m",
}  # fmt: skip


def read_class_folders(root: Path) -> list[Clip]:
    """Reads ROOT/CLASS/VIDEO, or ROOT/SPLIT/CLASS/VIDEO."""
    splits = {folder: split_named(folder.name) for folder in _subfolders(root)}
    if not any(splits.values()):
        splits = {root: None}
    clips = []
    for folder, split in splits.items():
        if split is None and folder != root:
            logger.warning("%s is ignored: its name is not that of a split.", folder)
            continue
        loose = [path for path in _entries(folder) if path.is_file() and _is_video(path)]
        if loose:
            logger.warning("%d videos, such as %s, are ignored: they are in no class folder.", len(loose), loose[0])
        for class_folder in _subfolders(folder):
            label = clean_name(class_folder.name)
            clips += [Clip(str(path), label, split=split) for path in find_videos(class_folder)]
    require(
        clips,
        f"{root} has no class folders with videos in them. Lay it out as CLASS/VIDEO, give a manifest, "
        "or set data.format (unlabelled, for videos with no classes).",
    )
    return clips


def read_unlabelled(root: Path) -> list[Clip]:
    """Every video under a folder."""
    clips = [Clip(str(path), None) for path in find_videos(root)]
    require(clips, f"{root} has no videos in it. Check the path.")
    return clips


def find_videos(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The video files and frame folders under `folder`, in order. A frame folder has images and no videos."""
    real = folder.resolve()
    if real in _above:  # A link to one of its own parents.
        return
    entries = _entries(folder)
    found = False
    for path in entries:
        if is_image(path.name):
            continue
        for video in find_videos(path, (*_above, real)) if path.is_dir() else [path] * _is_video(path):
            found = True
            yield video
    if _above and not found and any(is_image(path.name) for path in entries):
        yield folder


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _entries(folder: Path) -> list[Path]:
    # Archives and file managers leave hidden copies, which are not videos.
    paths = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(paths, key=lambda path: path.name)


def _is_video(path: Path) -> bool:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return True
    return not path.suffix[1:].isalpha() and path.name != "DICOMDIR" and path.is_file() and is_dicom(path)
