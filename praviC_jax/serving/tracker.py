"""Follows one source's outputs, and turns them into records and drawings."""

import contextlib
import logging
import math
from typing import TYPE_CHECKING, Any

import av
import numpy as np

from praviC_jax.early_exit.decision import Output
from praviC_jax.errors import InputError
from praviC_jax.labels import BACKGROUND, NO_LABEL
from praviC_jax.model import Model
from praviC_jax.serving.display import printable
from praviC_jax.serving.events import Event, EventDetector
from praviC_jax.serving.feed import Input
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.sources import Source
from praviC_jax.serving.timeline import Timeline
from praviC_jax.video.write import VideoWriter

if TYPE_CHECKING:
    from praviC_jax.serving.overlay import Overlay

logger = logging.getLogger(__name__)

Record = dict[str, Any]


class Tracker:
    """`threshold` is the one for events if the source is monitored, and for the exit if not."""

    def __init__(self, source: Source, model: Model, options: StreamOptions, threshold: float | None) -> None:
        self.decided = False
        self.error: str | None = None
        self._source, self._options, self._classes, self._fps = source, options, model.classes, model.fps
        self._detector = None
        if source.monitor and threshold is not None:
            self._detector = EventDetector(model.classes, threshold, options.release, options.gap)
        self._timeline = Timeline(model.classes, threshold) if source.plot or source.video else None
        self._frame: int | None = None
        self._label: str | None = None
        self._score: float | None = None
        self._peak = 0.0
        self._frames = self._events = self._losses = 0
        self._files = contextlib.ExitStack()
        self._film: tuple[Overlay, VideoWriter] | None = None

    def observe(self, item: Input, output: Output, dropped: int) -> list[Record]:
        """Takes in the model's output for one frame."""
        self._frame, self._frames = item.number, self._frames + 1
        records = self._predict(item.number / self._fps, output, dropped) if output.fresh else []
        if item.display is not None and not self.error:
            self._draw(item.display, item.number / self._fps, np.asarray(output.scores))
        return records

    def lose(self, reason: str) -> list[Record]:
        """Notes that the connection broke."""
        self._losses += 1
        return [*self._close_events(), self._record("lost", reason=reason)]

    def finish(self, error: str | None, dropped: int, stopped: bool) -> list[Record]:
        """Closes open events, completes the drawings and gives the source's answer."""
        self.error = self.error or error
        records = self._close_events()
        try:
            self._files.close()
            if self._timeline and self._source.plot and self._label is not None:
                from praviC_jax.serving.plot import plot_timeline

                plot_timeline(self._timeline, self._source.address.name, self._source.plot)
        except (OSError, av.FFmpegError) as problem:
            self._fail_to_write(problem)
        if self.error:
            logger.error("%s", printable(self.error))
        end = self._record("end", frames=self._frames, dropped=dropped, losses=self._losses)
        end |= {"stopped": stopped, "error": self.error}
        if self._source.monitor:
            end |= {"mode": "monitor", "events": self._events}
        else:
            end |= {"mode": "once", "score": None if self._score is None else round(self._peak, 6)}
        return [*records, end]

    def _predict(self, time: float, output: Output, dropped: int) -> list[Record]:
        scores, label = np.asarray(output.scores), int(output.label)
        score = float(scores[label])  # With NO_LABEL there is one class, and this is its score.
        if math.isnan(score):
            self.error = f"The model's scores for {self._source.address.name} are not numbers. Check its weights."
            return []
        self._label, self._score = BACKGROUND if label == NO_LABEL else self._classes[label], score
        self._peak, self.decided = max(self._peak, score), bool(output.decided)
        if self._timeline:
            self._timeline.add(time, scores)
            self._timeline.exit = (time, self._label) if self.decided else None
        records = [self._record("prediction", dropped=dropped)] if self._options.predictions else []
        return records + self._report(self._detector.update(time, scores)) if self._detector else records

    def _close_events(self) -> list[Record]:
        if self._detector is None or self._frame is None:
            return []
        return self._report(self._detector.close((self._frame + 1) / self._fps))

    def _report(self, events: list[Event]) -> list[Record]:
        records = []
        for event in events:
            peak, start = round(event.peak, 6), round(event.start, 4)
            if event.end is None:
                self._events += 1
                records.append(self._record("event_start", label=event.label, score=peak, start=start))
            else:
                end = round(event.end, 4)
                records.append(self._record("event", label=event.label, score=peak, start=start, end=end, peak=peak))
                if self._timeline:
                    self._timeline.events.append(event)
        return records

    def _record(self, kind: str, **fields: Any) -> Record:
        return {
            "type": kind,
            "source": self._source.address.name,
            "frame": self._frame,
            "time": None if self._frame is None else round(self._frame / self._fps, 4),
            "label": self._label,
            "score": None if self._score is None else round(self._score, 6),
            "decided": self.decided,
            **fields,
        }

    def _draw(self, image: np.ndarray, time: float, scores: np.ndarray) -> None:
        assert self._source.video and self._timeline
        try:
            if self._film is None:
                from praviC_jax.serving.overlay import Overlay

                writer = self._files.enter_context(VideoWriter(self._source.video, self._fps))
                self._film = Overlay(self._timeline), writer
            overlay, writer = self._film
            events = self._detector.open if self._detector else None
            writer.write(overlay.draw(image, time, scores, self._label, events))
        except InputError as problem:
            self.error = str(problem)
        except (OSError, av.FFmpegError) as problem:
            self._fail_to_write(problem)

    def _fail_to_write(self, problem: OSError | av.FFmpegError) -> None:
        name = self._source.address.name
        self.error = self.error or f"Cannot write the drawings of {name} ({problem.strerror}). Check the disk."
