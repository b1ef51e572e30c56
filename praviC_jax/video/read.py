"""Reading recordings: video files, frame folders, NumPy arrays and DICOM cine loops."""

import contextlib
import itertools
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from praviC_jax.errors import InputError, require
from praviC_jax.video import dicom, stills
from praviC_jax.video.convert import Converter
from praviC_jax.video.decode import DEFAULT_FPS
from praviC_jax.video.encoded import EncodedVideo
from praviC_jax.video.frame import Frame, Video
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.sample import count_instants, sample

# A path, a video file's bytes, an array of frames, or a list of image files' bytes.
Source = str | os.PathLike[str] | bytes | np.ndarray | Sequence[bytes]


class Probe(NamedTuple):
    """Seconds (`None` if the file does not say), average frames per second, and the upright size on display."""

    duration: float | None
    fps: float
    height: int
    width: int


def read_video(path: Source, size: int | None = None, fps: float | None = None) -> np.ndarray:
    """Reads a whole video as upright uint8 RGB [time, height, width, 3].

    Args:
        path: A video file, a folder of frames, a .npy array or a DICOM cine loop.
        size: Scales the short side to this and crops the central square. By default frames keep their display size.
        fps: Samples the video at this rate, by timestamp. By default every frame is kept.
    """
    preprocessing = Preprocessing(size=1 if size is None else size, fps=DEFAULT_FPS if fps is None else fps)
    converter = Converter(preprocessing)
    images: list[np.ndarray] = []
    with contextlib.closing(open_video(path, preprocessing.fps)) as video:
        frames = video.frames() if fps is None else sample(video.frames(), fps)
        if size is not None:
            return np.stack(list(convert_frames(frames, converter)))
        for frame in frames:
            # A stream may change its resolution on the way.
            images.append(converter.original(frame, images[0].shape[:2] if images else None))
    return np.stack(images)


def iterate_frames(
    path: Source,
    preprocessing: Preprocessing,
    start: float | None = None,
    end: float | None = None,
    *,
    source_fps: float | None = None,
) -> Generator[np.ndarray, None, None]:
    """Lazily yields a model's inputs, uint8 RGB [size, size, 3], for the frames that `sampled_frames` picks."""
    with contextlib.closing(sampled_frames(path, preprocessing.fps, start, end, source_fps=source_fps)) as frames:
        yield from convert_frames(frames, Converter(preprocessing))


def sampled_frames(
    path: Source,
    fps: float,
    start: float | None = None,
    end: float | None = None,
    *,
    source_fps: float | None = None,
    threads: bool = True,
) -> Generator[Frame, None, None]:
    """Lazily yields the frame on display at each `start + n / fps` before `end`, not yet converted.

    Args:
        path: As for `read_video`.
        fps: The rate at which to sample.
        start: Seconds from the first frame.
        end: Likewise. The video may end sooner.
        source_fps: The rate of a frame folder or an array, which states none. By default `fps`.
        threads: Whether to decode large frames on all cores.
    """
    start = start or 0.0
    require(0 <= start < math.inf, f"start must be 0 seconds or more, not {start}.")
    require(end is None or start < end < math.inf, f"end must come after start ({start} s), not at {end} s.")
    count = None if end is None else count_instants(end - start, fps)
    with contextlib.closing(open_video(path, source_fps or fps, threads)) as video:
        frames = itertools.islice(sample(video.frames(start), fps, start), count)
        first = next(frames, None)
        if first is None:
            raise InputError(f"{_name(path)} ends before {start:g} s. Check the clip's start, which is in seconds.")
        yield first
        yield from frames


def convert_frames(frames: Iterable[Frame], convert: Callable[[Frame], np.ndarray]) -> Iterator[np.ndarray]:
    """Converts each frame once, however often sampling repeats it."""
    previous, image = None, np.empty(0)
    for frame in frames:
        if frame is not previous:
            previous, image = frame, convert(frame)
        # A copy, so that drawing on one frame cannot change its repeats.
        yield image.copy()


def probe(path: Source, source_fps: float | None = None) -> Probe:
    """Describes a video from its header and first frame."""
    with contextlib.closing(open_video(path, source_fps or DEFAULT_FPS, threads=False)) as video:
        frame = next(video.frames())
        picture = frame.picture()
        return Probe(video.duration, video.fps, *frame.view.size(picture.height, picture.width))


def open_video(source: Source, source_fps: float, threads: bool = True) -> Video:
    """Opens any kind of recording, but never a network address. `source_fps` is for those that state no rate."""
    name = _name(source)
    if isinstance(source, bytes):
        require(source, f"{name} is empty. Prepare the data again.")
        return EncodedVideo(source, name, threads)
    if isinstance(source, np.ndarray):
        return stills.open_array(source, name, source_fps)
    if not isinstance(source, str | os.PathLike):
        require(source, f"{name} has no frames. Prepare it again.")
        return stills.Stills(lambda i: stills.decode_image(source[i]), stills.even_times(len(source), source_fps))
    require("://" not in name, "A network address was given where a file is needed. Download the video first.")
    path = Path(source)
    try:
        if path.is_dir():
            return stills.open_folder(path, source_fps)
        require(path.is_file(), f"{name} does not exist, or is not a file. Check the path.")
        require(path.stat().st_size, f"{name} is empty. Copy it again.")
        if path.suffix.lower() == ".npy":
            return stills.open_array(stills.load_array(path), name, source_fps)
        if dicom.is_dicom(path):
            return dicom.open_dicom(path, source_fps)
        return EncodedVideo(path, name, threads)
    except OSError as error:
        raise InputError(f"{name} cannot be opened ({error.strerror}). Check the path and its permissions.") from error


def _name(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The video"
