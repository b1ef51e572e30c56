"""Small recordings whose frames can be told apart, written with PyAV directly."""

from fractions import Fraction

import av
import numpy as np


def numbered(count, height=16, width=16):
    """Grey frames whose level gives their number, which survives lossy coding."""
    return np.broadcast_to((10 + 3 * np.arange(count, dtype=np.uint8))[:, None, None, None], (count, height, width, 3))


def numbers(video):
    return np.rint((np.stack(list(video)).mean(axis=(1, 2, 3)) - 10) / 3).astype(int).tolist()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def encode(path, frames, fps=25, *, codec="libx264", pix_fmt="yuv420p", options=None, ticks=None, setup=None, **muxer):
    """Writes frames at `fps`, or at the multiples `ticks` of 1 / fps."""
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, fps, options or ({"crf": "4"} if codec == "libx264" else {}))
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], pix_fmt
        if setup:
            setup(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = ticks[index] if ticks else index, 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def lossless(path, frames, fps=25, **kwargs):
    return encode(path, frames, fps, codec="libx264rgb", pix_fmt="rgb24", options={"qp": "0"}, **kwargs)
