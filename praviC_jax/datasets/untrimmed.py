"""Untrimmed videos, and the one rule that turns their timed labels into per-frame targets.

Frame n shows an action if its instant, n / fps, is in [start, end). A frame that shows none is background.
"""

import collections
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from praviC_jax.datasets.catalogue import label_indices
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.detection_sets import DETECTION_SETS
from praviC_jax.datasets.manifest import clean_name
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.windows import ClipCache, WindowReader
from praviC_jax.errors import InputError, require
from praviC_jax.labels import BACKGROUND
from praviC_jax.shapes import Bool, Int
from praviC_jax.video.preprocessing import Preprocessing

logger = logging.getLogger(__name__)

IGNORED = -1
# Times are written to the millisecond, so an instant this near a boundary is on it.
_SLACK = 1e-3


class Action(NamedTuple):
    """`label` is a class's number or `IGNORED`. Times are in seconds."""

    label: int
    start: float
    end: float


class Untrimmed(NamedTuple):
    """A whole video, as an unlabelled clip, and what happens in it."""

    clip: Clip
    actions: tuple[Action, ...]

    def targets(self, frames: Int[np.ndarray, "rows"], fps: float, classes: int) -> Bool[np.ndarray, "rows classes"]:
        """Multi-hot rows for ascending frame numbers. Column 0 is the background. An ignored frame has none."""
        rows, times = np.zeros((len(frames), classes + 1), bool), frames / fps + _SLACK
        for label, start, end in self.actions:
            rows[slice(*np.searchsorted(times, (start, end))), label] = True
        rows[:, 0] = ~rows.any(1)
        return rows[:, :IGNORED] & ~rows[:, IGNORED:]


def detection_classes(clips: Sequence[Clip], options: DataOptions) -> tuple[str, ...]:
    """The background, then the actions: in a public data set's own order, or else sorted."""
    require(not options.positive, "data.positive is for clips. To detect one action, leave the others' rows out.")
    labels = {clip.label for clip in clips if clip.label and not _is_background(clip)}
    public = DETECTION_SETS.get(options.format)
    actions = (
        public.actions if public and labels <= set(public.actions) else sorted(labels - {clean_name(options.ignore)})
    )
    require(labels and actions, "The data has no labelled actions. Give a manifest with path,label,start,end.")
    return (BACKGROUND, *actions)


def untrimmed_videos(clips: Sequence[Clip], classes: Sequence[str], options: DataOptions) -> list[Untrimmed]:
    """Gathers the clips of each video. A clip with no start or end labels the whole of it."""
    require(all(clip.label for clip in clips), "Detection needs labels. Give a manifest with path,label,start,end.")
    ignored = clean_name(options.ignore)
    scored = [clip for clip in clips if clip.label != ignored and not _is_background(clip)]
    numbers = dict(zip((clip.label for clip in scored), label_indices(scored, classes).tolist(), strict=True))
    require(0 not in numbers.values(), f"A detector's first class must be the background, not {classes[0]!r}.")
    actions: dict[Clip, list[Action]] = collections.defaultdict(list)
    wholes: dict[str, Clip] = {}
    for clip in clips:
        own = actions[wholes.setdefault(clip.path, Clip(clip.path, None, fps=clip.fps, fetch=clip.fetch))]
        if not _is_background(clip):
            own.append(Action(numbers.get(clip.label, IGNORED), clip.start or 0.0, clip.end or np.inf))
    return [Untrimmed(wholes[path], tuple(actions[wholes[path]])) for path in sorted(wholes)]


def frame_counts(videos: Sequence[Untrimmed], fps: float) -> tuple[list[int], list[tuple[int, str]]]:
    """Each video's length according to its header, or 0; and the index of each unreadable one, with the cause."""
    reader = WindowReader(Preprocessing(fps=fps), ClipCache(0), 1)
    counts, errors = [], []
    for index, video in enumerate(videos):
        try:
            counts.append(reader.frame_count(video.clip))
        except InputError as error:
            counts.append(0)
            errors.append((index, str(error)))
    return counts, errors


def warn_of_late_actions(videos: Sequence[Untrimmed], counts: Sequence[int], fps: float) -> None:
    """A few of THUMOS'14's own annotations are late, so this cannot be an error."""
    late = [
        video.clip.path
        for video, count in zip(videos, counts, strict=True)
        if count and any(action.start >= count / fps for action in video.actions)
    ]
    if late:
        logger.warning(
            "%d videos, such as %s, end before one of their actions starts. Times must be in seconds, and "
            "data.source_fps the rate of frame folders.",
            len(late),
            late[0],
        )


def _is_background(clip: Clip) -> bool:
    return (clip.label or "").lower() == BACKGROUND
