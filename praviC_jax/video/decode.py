"""The frames of an open FFmpeg container, file or live, on a clock that only runs forward."""

import collections
import heapq
import logging
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from praviC_jax.errors import InputError, require
from praviC_jax.video.frame import MAX_PIXELS, Frame, View, check_size

logger = logging.getLogger(__name__)

DEFAULT_FPS = 25.0

_DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
# Old files have tags that are not UTF-8. PyAV 19 tolerates them, and no longer takes this argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# Below this size, starting threads costs more than they save.
_THREADED_PIXELS = 320 * 240
# A timestamp that jumps by more than these seconds comes from a new clock, as where two recordings were joined.
_LONGEST_STEP_BACK = 1.0
_LONGEST_BROADCAST_GAP = 10.0


def open_container(file: Any, protocols: str, options: dict[str, str] | None = None, **kwargs: Any) -> InputContainer:
    """`av.open` for reading. FFmpeg may use only the comma-separated `protocols`, whatever a playlist names."""
    options = {**(options or {}), "protocol_whitelist": protocols}
    # Opening may decode a frame to learn its size, so the decoder's limits apply already.
    return av.open(file, "r", options=dict(_DECODER_OPTIONS), container_options=options, **_LENIENT_TAGS, **kwargs)


def video_stream(container: InputContainer, name: str, threads: bool = True) -> av.VideoStream:
    """The container's first moving picture, ready to decode. Threads delay each frame by one per core."""
    streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    # FFmpeg would render a text file as a scrolling terminal.
    require(streams and container.format.name != "tty", f"{name} has no video stream. Give a video file.")
    stream = streams[0]
    codec = stream.codec_context
    require(codec, f"{name} is in a codec that FFmpeg cannot decode. Convert it to H.264.")
    check_size(*View(_pixel_aspect(stream)).size(codec.height, codec.width), name)
    codec.options = dict(_DECODER_OPTIONS)
    if threads and codec.height * codec.width > _THREADED_PIXELS:
        codec.thread_type = "AUTO"
    else:
        codec.thread_count = 1
    return stream


def nominal_fps(stream: av.VideoStream) -> float:
    """The rate that the stream states."""
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def decode(stream: av.VideoStream, name: str) -> Iterator[av.VideoFrame]:
    """Decodes from the container's position, going on past damaged packets as a player does."""
    started = warned = False
    container = stream.container
    assert isinstance(container, InputContainer)
    for packet in container.demux(stream):
        if not packet.size and packet.pts is not None:  # Theora's "show the last frame again".
            continue
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            # Before the first key frame, failures are normal.
            if started and not warned:
                logger.warning("%s has damaged frames, which were skipped.", name)
                warned = True
            continue
        started = started or bool(pictures)
        yield from pictures


def timestamp(picture: av.VideoFrame, stream: av.VideoStream) -> float | None:
    """Seconds on the container's clock, if the picture has a timestamp."""
    # AVI stores no presentation times, and FFmpeg's guesses at them have gaps.
    ticks = picture.dts if stream.container.format.name == "avi" else picture.pts
    return None if ticks is None or not stream.time_base else ticks * float(stream.time_base)


def timed_frames(
    pictures: Iterable[av.VideoFrame],
    stream: av.VideoStream,
    name: str,
    origin: float | None = None,
    lookahead: int = 0,
) -> Iterator[Frame]:
    """Gives every picture, in the decoder's order, a time later than the one before.

    Args:
        pictures: From `decode`.
        stream: Their stream.
        name: What to call the source in errors.
        origin: The timestamp of time 0. By default the first picture's.
        lookahead: Pictures to hold back, so that timestamps which are out of order can be dealt out sorted.
    """
    view = None
    previous = -np.inf
    for picture, time, duration in _sorted_times(_continuous_times(pictures, stream), lookahead):
        if view is None:
            view = View(_pixel_aspect(stream), *_orientation(picture))
            check_size(*view.size(picture.height, picture.width), name)
        origin = time if origin is None else origin
        previous = time if time > previous else previous + duration
        yield Frame(previous - origin, duration, lambda picture=picture: picture, view)  # type: ignore[misc]


def decoded_frames(container: InputContainer, name: str, threads: bool = False) -> Iterator[Frame]:
    """Every frame of a container that cannot seek, such as a camera or a pipe, as soon as it is decoded."""
    stream = video_stream(container, name, threads)
    return timed_frames(decode(stream, name), stream, name)


def unreadable(name: str, error: Exception) -> InputError:
    """The error for a file that FFmpeg refuses."""
    cause = getattr(error, "strerror", None) or error
    return InputError(f"{name} is damaged, cut short or not a video ({cause}). Check that it plays.")


_Timed = tuple[av.VideoFrame, float, float]


def _continuous_times(pictures: Iterable[av.VideoFrame], stream: av.VideoStream) -> Iterator[_Timed]:
    tick, nominal_duration = float(stream.time_base or 0), 1 / nominal_fps(stream)
    broadcast = av.format.Flags.ts_discont in av.format.Flags(stream.container.format.flags)
    longest_gap = _LONGEST_BROADCAST_GAP if broadcast else np.inf
    previous, expected, offset = None, 0.0, 0.0
    for picture in pictures:
        duration = max(0, picture.duration or 0) * tick or nominal_duration
        stamp = timestamp(picture, stream)
        time = expected if stamp is None else stamp + offset
        if previous is not None and not -_LONGEST_STEP_BACK <= time - previous <= longest_gap:
            offset, time = offset + expected - time, expected
        yield picture, time, duration
        previous, expected = time, time + duration


def _sorted_times(timed: Iterable[_Timed], lookahead: int) -> Iterator[_Timed]:
    pictures: collections.deque[av.VideoFrame] = collections.deque()
    times: list[tuple[float, float]] = []
    for picture, time, duration in timed:
        pictures.append(picture)
        heapq.heappush(times, (time, duration))
        if len(pictures) > lookahead:
            yield pictures.popleft(), *heapq.heappop(times)
    for picture in pictures:
        yield picture, *heapq.heappop(times)


def _pixel_aspect(stream: av.VideoStream) -> Fraction:
    aspect = stream.sample_aspect_ratio
    return Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1)


def _orientation(picture: av.VideoFrame) -> tuple[bool, bool, bool]:
    """(transpose, mirror_x, mirror_y), from the matrix that shows (x, y) at (ax + cy, bx + dy)."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
