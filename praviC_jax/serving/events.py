"""From scores over time to timed events, with hysteresis."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from praviC_jax.labels import BACKGROUND


@dataclasses.dataclass(frozen=True)
class Event:
    """Times are in seconds. `end` is `None` while the event lasts."""

    label: str
    start: float
    peak: float
    end: float | None = None


class EventDetector:
    """A class's event starts when its score reaches `threshold`.

    It ends where the score fell below `release * threshold`, once it has stayed there for `gap` seconds.
    """

    def __init__(self, classes: Sequence[str], threshold: float, release: float = 0.5, gap: float = 0.0) -> None:
        self._classes, self._threshold, self._floor, self._gap = classes, threshold, release * threshold, gap
        self._open: dict[int, Event] = {}
        self._quiet_since: dict[int, float] = {}

    @property
    def open(self) -> list[Event]:
        """The events that have started and not ended."""
        return list(self._open.values())

    def update(self, time: float, scores: np.ndarray) -> list[Event]:
        """Takes in one prediction, and returns the events that ended, then those that started."""
        changes = []
        for index, event in list(self._open.items()):
            score = float(scores[index])
            if score >= self._floor:
                self._quiet_since.pop(index, None)
                self._open[index] = dataclasses.replace(event, peak=max(event.peak, score))
            elif time - self._quiet_since.setdefault(index, time) >= self._gap - 1e-6:
                changes.append(self._end(index, time))
        for index in np.flatnonzero(scores >= self._threshold).tolist():
            if index not in self._open and self._classes[index] != BACKGROUND:
                self._open[index] = Event(self._classes[index], time, float(scores[index]))
                changes.append(self._open[index])
        return changes

    def close(self, time: float) -> list[Event]:
        """Ends every open event, because the video ends or breaks off at `time`."""
        return [self._end(index, time) for index in list(self._open)]

    def _end(self, index: int, time: float) -> Event:
        return dataclasses.replace(self._open.pop(index), end=self._quiet_since.pop(index, time))
