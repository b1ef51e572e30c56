"""Writing video files."""

import contextlib
import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from PIL import Image

from praviC_jax.errors import InputError, require
from praviC_jax.files import replace_file
from praviC_jax.video.frame import picture_of

_H264 = "libx264", {"crf": "16", "preset": "veryfast"}
_CODECS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".avi": _H264,
    ".webm": ("libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "8"}),
    ".gif": ("gif", {}),
}
_LOSSLESS = "libx264rgb", {"qp": "0", "preset": "ultrafast"}
_SMPTE170M = 6  # FFmpeg's tag for the BT.601 matrix. Untagged, players guess the matrix from the frame's size.


class VideoWriter:
    """Writes uint8 RGB frames one at a time. The file appears, whole, when the `with` block ends.

    An error leaves no file. Ctrl-C keeps the frames written so far, since it is how a live recording ends.
    """

    def __init__(self, path: str | os.PathLike[str], fps: float, *, lossless: bool = False) -> None:
        self._path = Path(path)
        suffix = self._path.suffix.lower()
        require(suffix in _CODECS, f"Cannot write a video named {path}. End the name in {', '.join(_CODECS)}.")
        require(not self._path.is_dir(), f"{path} is a folder. Give the name of a video file.")
        require(not lossless or _CODECS[suffix] is _H264, f"{path} cannot be lossless. End the name in .mp4.")
        require(0 < fps <= 10_000, f"fps must be above 0 and at most 10000, not {fps}.")
        self._codec, self._options = _LOSSLESS if lossless else _CODECS[suffix]
        self._rate = Fraction(fps).limit_denominator(1001)
        self._reformatter = VideoReformatter()
        self._stream: av.VideoStream | None = None
        self._count = 0

    def write(self, frame: np.ndarray) -> None:
        """Appends a uint8 RGB [height, width, 3] frame. One of another size is scaled to the first's."""
        require(
            frame.dtype == np.uint8 and frame.ndim == 3 and frame.shape[2] == 3,
            f"A frame must be uint8 [height, width, 3], not {frame.dtype} {list(frame.shape)}.",
        )
        stream = self._stream = self._stream or self._add_stream(frame.shape[0], frame.shape[1])
        codec = stream.codec_context
        picture = _with_palette(frame, codec) if codec.pix_fmt == "pal8" else self._reformat(frame, codec)
        picture.pts, picture.time_base = self._count, 1 / self._rate
        self._container.mux(stream.encode(picture))
        self._count += 1

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            try:
                partial = stack.enter_context(replace_file(self._path))
                partial.touch()
            except OSError as error:
                raise InputError(f"Cannot write {self._path} ({error.strerror}). Choose another place.") from error
            self._container = stack.enter_context(av.open(f"file:{partial}", "w"))
            self._files = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._stream is not None and kind in (None, KeyboardInterrupt):
            with self._files:
                self._container.mux(self._stream.encode(None))
            return
        failure = error or InputError(f"There are no frames to write to {self._path}.")
        self._files.__exit__(type(failure), failure, None)
        if error is None:
            raise failure

    def _reformat(self, frame: np.ndarray, codec: av.VideoCodecContext) -> av.VideoFrame:
        is_yuv = codec.pix_fmt != "rgb24"
        return self._reformatter.reformat(
            picture_of(frame),
            codec.width,
            codec.height,
            codec.pix_fmt,
            dst_colorspace=Colorspace.ITU601 if is_yuv else None,
            dst_color_range=ColorRange.MPEG if is_yuv else None,
            interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
            threads=1,
        )

    def _add_stream(self, height: int, width: int) -> av.VideoStream:
        stream = self._container.add_stream(self._codec, self._rate, dict(self._options))
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.height, codec.width = height, width
        # Players prefer 4:2:0, which needs even sides.
        yuv = "yuv444p" if height % 2 or width % 2 else "yuv420p"
        codec.pix_fmt = {"gif": "pal8", "libx264rgb": "rgb24"}.get(self._codec, yuv)
        if codec.pix_fmt == yuv:
            codec.colorspace, codec.color_range = _SMPTE170M, ColorRange.MPEG
        return stream


def _with_palette(frame: np.ndarray, codec: av.VideoCodecContext) -> av.VideoFrame:
    """A GIF frame with its own 255 best colours. FFmpeg would dither to a fixed palette."""
    image = Image.fromarray(frame).resize((codec.width, codec.height)).quantize(255)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(image), argb), format="pal8")  # type: ignore[arg-type, unused-ignore]


def write_video(
    path: str | os.PathLike[str], frames: Iterable[np.ndarray], fps: float, *, lossless: bool = False
) -> None:
    """Writes uint8 RGB [height, width, 3] frames in the format that the name's suffix says."""
    with VideoWriter(path, fps, lossless=lossless) as writer:
        for frame in frames:
            writer.write(np.asarray(frame))
