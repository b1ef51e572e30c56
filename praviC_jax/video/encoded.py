"""A video file, or its bytes: opened without network access, sought, and checked for a missing end."""

import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import av

from praviC_jax.errors import InputError, require
from praviC_jax.video import decode
from praviC_jax.video.frame import Frame

# Frames held back to sort timestamps: one more than the run of B-frames that common encoders write.
_LOOKAHEAD = 4
# Decoding through this many frames is about as quick as seeking.
_SEEK_FRAMES = 16
# The header of a whole file may overstate its length by the delay of its B-frames.
_OVERSTATED_FRAMES = 3.5


class EncodedVideo:
    """Anything that FFmpeg decodes. Time 0 is the first frame that can be decoded."""

    def __init__(self, source: Path | bytes, name: str, threads: bool = True) -> None:
        self._source, self._name, self._threads = source, name, threads
        self._open()
        self.fps = decode.nominal_fps(self._stream)
        self.duration = self._stated_duration()

    def frames(self, start: float = 0.0) -> Iterator[Frame]:
        """Every frame in order, from one at or before `start`."""
        lookahead = _LOOKAHEAD if self._stream.codec_context.has_b_frames else 0
        time, end, interval = math.inf, 0.0, 1 / self.fps
        try:
            pictures = self._seek(start) if start * self.fps > _SEEK_FRAMES else self._pictures
            for frame in decode.timed_frames(pictures, self._stream, self._name, self._origin, lookahead):
                interval = max(interval, frame.duration, frame.time - time)
                time, end = frame.time, frame.time + frame.duration
                yield frame
        except av.FFmpegError as error:
            raise decode.unreadable(self._name, error) from error
        # Other formats only estimate their duration, or count the sound's.
        if self.duration and self._container.format.name.startswith(("mov", "avi", "matroska")):
            require(
                end > self.duration - _OVERSTATED_FRAMES * interval,
                f"{self._name} is cut short: it ends at {end:.2f} s of {self.duration:.2f} s. Copy it again.",
            )

    def close(self) -> None:
        """Releases the file."""
        self._container.close()

    def _open(self) -> None:
        try:
            if isinstance(self._source, bytes):
                self._container = decode.open_container(io.BytesIO(self._source), protocols="none")
            else:
                self._container = decode.open_container(f"file:{self._source.absolute()}", protocols="file")
        except av.FFmpegError as error:
            raise decode.unreadable(self._name, error) from error
        try:
            self._stream = decode.video_stream(self._container, self._name, self._threads)
            pictures = decode.decode(self._stream, self._name)
            first = next(pictures)
        except (av.FFmpegError, StopIteration) as error:
            self.close()
            raise decode.unreadable(self._name, error if error.args else ValueError("no frame decodes")) from error
        except InputError:
            self.close()
            raise
        self._origin = decode.timestamp(first, self._stream)
        self._pictures: Iterator[av.VideoFrame] = itertools.chain([first], pictures)

    def _seek(self, start: float) -> Iterator[av.VideoFrame]:
        stream, origin = self._stream, self._origin
        if origin is None or not stream.time_base:
            return self._pictures
        # Formats without an index land late or between key frames, so back off until one is early enough.
        margin = 0.0
        while margin < start:
            try:
                self._container.seek(int((origin + start - margin) / float(stream.time_base)), stream=stream)
            except av.FFmpegError:
                break
            pictures = decode.decode(stream, self._name)
            key = next((picture for picture in pictures if picture.key_frame), None)
            stamp = None if key is None else decode.timestamp(key, stream)
            if key is not None and stamp is not None and stamp - origin <= start + 1e-6:
                return itertools.chain([key], pictures)
            margin = max(0.5, 4 * margin)
        self.close()
        self._open()
        return self._pictures

    def _stated_duration(self) -> float | None:
        stream, container = self._stream, self._container
        tick, origin = float(stream.time_base or 0), self._origin or 0.0
        if container.format.name == "avi" and stream.frames:
            # The header's count: FFmpeg shrinks the duration of a truncated AVI to fit.
            return stream.frames * tick
        if stream.duration:
            end = ((stream.start_time or 0) + stream.duration) * tick
        elif tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            hours, minutes, seconds = map(float, tag.groups())
            end = 3600 * hours + 60 * minutes + seconds
        elif container.duration and len(container.streams) == 1:
            end = container.duration / av.time_base
        else:
            return None
        return end - origin if end > origin else None
