"""Runs many sources through stream pools, and yields what there is to say about them."""

import collections
import dataclasses
import logging
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence

import jax

from praviC_jax.labels import BACKGROUND
from praviC_jax.layers.backend import on_cpu
from praviC_jax.model import Model
from praviC_jax.serving.feed import End, Feed, Input, Item
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.pool import Results, StreamPool
from praviC_jax.serving.sources import Source, plan_sources
from praviC_jax.serving.tracker import Record, Tracker
from praviC_jax.video.live import Lost

logger = logging.getLogger(__name__)

#: The lowest score that starts an event, unless the user chooses a threshold.
DEFAULT_EVENT_THRESHOLD = 0.5

_SECONDS_TO_STOP = 1.0


@dataclasses.dataclass(eq=False)
class _Stream:
    feed: Feed
    pool: StreamPool
    tracker: Tracker
    is_file: bool


# What each stream's feed gave, and the functions that wait for the model's outputs on it.
_Round = tuple[dict[_Stream, Item], list[Callable[[], Results]]]


class StreamRunner:
    """Iterate over it, once, for the records of all sources. Each source's last record has the type `end`.

    Args:
        model: Whether it decides once or monitors is settled for each source, by `options.mode`.
        sources: Files, webcams, addresses, or `-` for standard input.
        options: See `StreamOptions`.
        threshold: Replaces the model's. With it, even a model that saw no background gives events.
        overwrite: Allows a plot or an annotated video to replace a file.
    """

    def __init__(
        self,
        model: Model,
        sources: Sequence[str | os.PathLike[str]],
        options: StreamOptions | None = None,
        *,
        threshold: float | None = None,
        overwrite: bool = False,
    ) -> None:
        self._options = options or StreamOptions()
        self._model = model = model if threshold is None else model.replace(threshold=threshold)
        planned = plan_sources(sources, model, self._options, overwrite)
        self._files = collections.deque(source for source in planned if source.address.kind == "file")
        self._live = [source for source in planned if source.address.kind != "file"]
        self._files_at_once = self._options.files_at_once or jax.local_device_count() * (4 if on_cpu() else 32)
        self._pools = {monitor: self._pool(monitor) for monitor in {source.monitor for source in planned}}
        self._event_threshold = _event_threshold(model, threshold) if True in self._pools else None
        if False in self._pools and model.threshold is None:
            logger.info("This model has no threshold, so it never exits. Calibrate it, or pass --threshold.")
        self._streams: list[_Stream] = []
        self._stopping_feeds: list[Feed] = []
        self._ready = threading.Event()
        self._stopped = False
        #: After the run, the number of files that `stop` cut short or kept from starting.
        self.unfinished_files = 0

    def stop(self) -> None:
        """Ends the run soon, with open events closed and drawings complete. Safe in a signal handler."""
        self._stopped = True

    def __iter__(self) -> Generator[Record, None, None]:
        try:
            for source in self._live:
                self._open(source)
            self._open_files()
            running: _Round = ({}, [])
            while self._streams and not self._stopped:
                # The next step is started first, so that the devices work while the last one is reported.
                finished, running = running, self._start_round()
                yield from self._report(*finished)
                if not finished[0] and not running[0]:
                    self._ready.wait(0.1)
            yield from self._report(*running)
            self.unfinished_files = len(self._files) + sum(stream.is_file for stream in self._streams)
            while self._streams:
                yield from self._close(self._streams[0], stopped=True)
        finally:
            self.stop()
            while self._streams:
                self._close(self._streams[0])
            deadline = time.monotonic() + _SECONDS_TO_STOP
            for feed in self._stopping_feeds:
                feed.wait(max(0, deadline - time.monotonic()))

    def _pool(self, monitor: bool) -> StreamPool:
        files, live = (sum(source.monitor == monitor for source in group) for group in (self._files, self._live))
        model = self._model if self._model.monitor == monitor else self._model.replace(monitor=monitor)
        return StreamPool(model, live + min(files, self._files_at_once))

    def _open(self, source: Source) -> None:
        pool = self._pools[source.monitor]
        threshold = self._event_threshold if source.monitor else self._model.threshold
        tracker = Tracker(source, pool.model, self._options, threshold)
        feed = Feed(source.address, pool.model.preprocessing, self._options, self._ready)
        self._streams.append(_Stream(feed, pool, tracker, source.address.kind == "file"))
        pool.join(self._streams[-1])

    def _open_files(self) -> None:
        room = self._files_at_once - sum(stream.is_file for stream in self._streams)
        for _ in range(0 if self._stopped else min(room, len(self._files))):
            self._open(self._files.popleft())

    def _start_round(self) -> _Round:
        self._ready.clear()
        items = {stream: item for stream in self._streams if (item := stream.feed.poll()) is not None}
        frames: dict[StreamPool, dict[_Stream, object]] = {}
        for stream, item in items.items():
            if isinstance(item, Input):
                frames.setdefault(stream.pool, {})[stream] = item.image
            elif isinstance(item, Lost):
                stream.pool.reset(stream)
        return items, [pool.submit(images) for pool, images in frames.items()]

    def _report(self, items: dict[_Stream, Item], steps: list[Callable[[], Results]]) -> Iterator[Record]:
        outputs = {stream: output for wait in steps for stream, output in wait().outputs.items()}
        for stream, item in items.items():
            if stream not in stream.pool:  # It exited in the round before.
                continue
            if isinstance(item, End):
                yield from self._close(stream, item.error)
            elif isinstance(item, Lost):
                yield from stream.tracker.lose(item.reason)
            else:
                records = stream.tracker.observe(item, outputs[stream], stream.feed.dropped)
                if stream.tracker.decided or stream.tracker.error:
                    records += self._close(stream)
                yield from records

    def _close(self, stream: _Stream, error: str | None = None, stopped: bool = False) -> list[Record]:
        stream.feed.stop()
        stream.pool.leave(stream)
        self._streams.remove(stream)
        self._stopping_feeds = [feed for feed in (*self._stopping_feeds, stream.feed) if not feed.wait(0)]
        self._open_files()
        return stream.tracker.finish(error, stream.feed.dropped, stopped)


def _event_threshold(model: Model, chosen: float | None) -> float | None:
    if chosen is not None:
        return chosen
    if model.saw_background or BACKGROUND in model.classes:
        # A threshold that was calibrated on clips may be so low that idle video reaches it.
        return max(DEFAULT_EVENT_THRESHOLD, model.threshold or 0)
    logger.warning(
        "This model has never seen idle video, so monitoring gives scores but no events. Train it with clips labelled "
        "%s, or pass --threshold. For one answer per video, pass --config.stream.mode=once.",
        BACKGROUND,
    )
    return None
