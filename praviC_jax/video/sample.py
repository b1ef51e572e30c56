"""Sampling frames at a fixed rate, by timestamp."""

import math
from collections.abc import Iterable, Iterator

from praviC_jax.video.frame import Frame


def sample(frames: Iterable[Frame], fps: float, start: float = 0.0) -> Iterator[Frame]:
    """Yields the frame on display at `start + n / fps` for n = 0, 1, ... until the last frame ends.

    A frame that falls on an instant is yielded at once; any other waits for the next frame's timestamp.
    """
    count = 0
    shown = None
    for frame in frames:
        slack = _slack(frame.duration)
        while shown is not None and start + count / fps < frame.time - slack:
            yield shown
            count += 1
        shown = frame
        if abs(start + count / fps - frame.time) <= slack:
            yield shown
            count += 1
    while shown is not None and start + count / fps < shown.time + shown.duration - 2 * _slack(shown.duration):
        yield shown
        count += 1


def count_instants(seconds: float, fps: float) -> int:
    """How many of the instants 0, 1 / fps, ... come before `seconds`: at least the first."""
    return max(1, math.ceil((seconds - _slack(1 / fps)) * fps))


def _slack(interval: float) -> float:
    # Matroska and manifests round times to the millisecond, which would put every third frame just too late.
    return min(1e-3, interval / 4)
