"""Decoding a window of a clip, through a cache if the data set is small."""

import contextlib
import threading
from collections.abc import Callable, Hashable

import numpy as np

from praviC_jax.datasets.clips import Clip
from praviC_jax.errors import require
from praviC_jax.video.convert import Converter, centre_offset, resized_size
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import open_video, sampled_frames
from praviC_jax.video.sample import count_instants


class ClipCache:
    """Keeps decoded frames until it is full. It evicts nothing, since an epoch would evict each just before its use."""

    def __init__(self, megabytes: int) -> None:
        self.capacity = megabytes * 2**20
        self.used = 0
        self._frames: dict[Hashable, np.ndarray] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
        """The read-only frames for `key`, decoded unless they were kept."""
        frames = self._frames.get(key)
        if frames is None:
            frames = decode()
            frames.flags.writeable = False
            with self._lock:
                if key not in self._frames and self.used + frames.nbytes <= self.capacity:
                    self._frames[key] = frames
                    self.used += frames.nbytes
        return frames


class WindowReader:
    """Reads windows of clips, resized but not cropped. Frame n of a clip is the one at `clip.start + n / fps`."""

    def __init__(self, preprocessing: Preprocessing, cache: ClipCache, clip_count: int) -> None:
        self._preprocessing, self._cache = preprocessing, cache
        height, width = resized_size((1, 1), preprocessing)
        self._cached_frames_per_clip = cache.capacity // (clip_count * height * width * 3)
        self._durations: dict[str, float] = {}

    def read(self, clip: Clip, window: range, reach: range | None = None) -> np.ndarray:
        """The frames in `window` as uint8 [time, height, width, 3]; fewer if the video ends first.

        Args:
            clip: Whose end is not applied: `window` says where to stop.
            window: Consecutive frame numbers, which may begin before the clip does.
            reach: All the frames that windows of this clip can cover. If each clip's fit, they are decoded once.
        """
        reach = reach or window
        if len(reach) > self._cached_frames_per_clip:
            return self._decode(clip, window)
        frames = self._cache.get((clip, self._preprocessing, reach), lambda: self._decode(clip, reach))
        frames = frames[window.start - reach.start : window.stop - reach.start]
        require(len(frames), f"{clip.path} is shorter than its header says. Encode it again.")
        return frames

    def pick(self, clip: Clip, numbers: np.ndarray, count: int) -> tuple[np.ndarray, int]:
        """The frames with the given ascending numbers, of `count` in all. Those between them are not converted.

        If the video ends first there are fewer. Also returns `count`, or the first number that was not there.
        """
        if count > self._cached_frames_per_clip:
            frames = self._decode(clip, range(numbers[0], numbers[-1] + 1), set(numbers.tolist()))
        else:
            frames = self.read(clip, range(count))
            frames = frames[numbers[numbers < len(frames)]]
            require(len(frames), f"{clip.path} is shorter than its header says. Encode it again.")
        return frames, count if len(frames) == len(numbers) else int(numbers[len(frames)])

    def frame_count(self, clip: Clip) -> int:
        """The number of frames from the clip's start to its end, or to the video's if that is sooner."""
        if clip.path not in self._durations:
            source_fps = clip.fps or self._preprocessing.fps
            with contextlib.closing(open_video(clip.source(), source_fps, threads=False)) as video:
                duration = video.duration or max(frame.time + frame.duration for frame in video.frames())
            self._durations[clip.path] = duration
        end = min(clip.end or np.inf, self._durations[clip.path])
        return count_instants(end - (clip.start or 0), self._preprocessing.fps)

    def _decode(self, clip: Clip, window: range, kept: set[int] | None = None) -> np.ndarray:
        fps, converter = self._preprocessing.fps, Converter(self._preprocessing)
        start = max(0.0, (clip.start or 0) + window.start / fps)
        # Clips are decoded side by side, so each gets one thread.
        with contextlib.closing(
            sampled_frames(clip.source(), fps, start, source_fps=clip.fps, threads=False)
        ) as frames:
            numbered = zip(window, frames, strict=False)
            images = [converter.resized(frame) for number, frame in numbered if kept is None or number in kept]
        # A video may change its proportions on the way.
        height, width = (min(image.shape[axis] for image in images) for axis in (0, 1))
        return np.stack([_centre(image, height, width) for image in images])


def _centre(image: np.ndarray, height: int, width: int) -> np.ndarray:
    top, left = centre_offset(image.shape[0], height), centre_offset(image.shape[1], width)
    return image[top : top + height, left : left + width]
