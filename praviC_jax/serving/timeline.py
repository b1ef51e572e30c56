"""A source's history, kept for drawing in memory that does not grow."""

import collections
from collections.abc import Sequence

import numpy as np

from praviC_jax.serving.events import Event

MAX_POINTS = 1024
MAX_EVENTS = 1000


class Timeline:
    """When it is full, neighbouring points merge into their maximum, so that no peak is lost.

    Attributes:
        span: The number of predictions in each point.
        exit: The time and label of the decision, if there was one.
        events: The latest events that have ended.
    """

    def __init__(self, classes: Sequence[str], threshold: float | None) -> None:
        self.classes, self.threshold = classes, threshold
        self.times: list[float] = []
        self.scores: list[np.ndarray] = []
        self.span = 1
        self.exit: tuple[float, str] | None = None
        self.events: collections.deque[Event] = collections.deque(maxlen=MAX_EVENTS)
        self._count = 0

    def add(self, time: float, scores: np.ndarray) -> None:
        """Takes in one prediction."""
        if self._count == MAX_POINTS * self.span:
            self.times, self.span = self.times[::2], 2 * self.span
            self.scores = list(map(np.maximum, self.scores[::2], self.scores[1::2]))
        if self._count % self.span:
            self.scores[-1] = np.maximum(self.scores[-1], scores)
        else:
            self.times.append(time)
            self.scores.append(scores.copy())
        self._count += 1
