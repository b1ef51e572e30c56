"""One source, decoded on a thread of its own into a short queue, so that decoding overlaps inference."""

import collections
import contextlib
import dataclasses
import logging
import math
import threading
import time
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from praviC_jax.errors import InputError, require
from praviC_jax.serving.options import StreamOptions
from praviC_jax.video.address import NETWORK_SCHEMES, Address
from praviC_jax.video.convert import Converter
from praviC_jax.video.frame import Frame
from praviC_jax.video.live import Connection, Lost, Tick, live_ticks
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import sampled_frames

logger = logging.getLogger(__name__)

FILE_READ_AHEAD = 8

# Frames that come in a burst wait for their turn on a clock this much faster than real time, so any backlog drains.
_CATCH_UP = 1.1
_DISPLAY_SIDES = (320, 1280)


class Input(NamedTuple):
    """A source's frame `number`: as the model takes it and, if asked for, as people should see it."""

    number: int
    image: np.ndarray
    display: np.ndarray | None = None


class End(NamedTuple):
    """The last item of a feed."""

    error: str | None = None


Item = Input | Lost | End


class Feed:
    """Starts reading at once, and sets `ready` whenever it has a new item.

    A recording waits for room in the queue. A live source drops the oldest frame instead, and counts it in `dropped`.
    """

    def __init__(
        self, address: Address, preprocessing: Preprocessing, options: StreamOptions, ready: threading.Event
    ) -> None:
        self.dropped = 0
        self._address, self._preprocessing, self._options, self._ready = address, preprocessing, options, ready
        live_capacity = max(2, math.ceil(options.max_lag * preprocessing.fps))
        self._capacity = FILE_READ_AHEAD if address.kind == "file" else live_capacity
        self._items: collections.deque[Item] = collections.deque()
        self._room = threading.Condition()
        self._stop = threading.Event()
        # A daemon, because nothing can interrupt FFmpeg while it waits on a silent source.
        self._thread = threading.Thread(target=self._run, name="praviC_jax feed", daemon=True)
        self._thread.start()

    def poll(self) -> Item | None:
        """Returns the next item, if there is one."""
        with self._room:
            if not self._items:
                return None
            self._room.notify()
            return self._items.popleft()

    def stop(self) -> None:
        """Asks the thread to decode nothing further."""
        with self._room:
            self._stop.set()
            self._room.notify()

    def wait(self, seconds: float) -> bool:
        """Waits for the thread to end, and says whether it has."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        error = None
        try:
            with contextlib.closing(self._ticks()) as ticks:
                self._read(ticks)
        except InputError as problem:
            error = str(problem)
        except Exception as problem:  # Whatever it is, the other sources go on. Its text may quote an address.
            detail = repr(problem) if self._address.kind == "file" else type(problem).__name__
            error = f"{self._address.name} cannot be read ({detail}). Check that it plays."
        with self._room:
            self._items.append(End(error))
        self._ready.set()

    def _ticks(self) -> Generator[Tick | Lost, None, None]:
        address, options, fps = self._address, self._options, self._preprocessing.fps
        require(
            address.kind != "unsupported",
            f"{address.name} is not a file, and an address must begin with {'://, '.join(NETWORK_SCHEMES)}://.",
        )
        if address.kind == "file":
            with contextlib.closing(sampled_frames(address.target, fps, source_fps=options.source_fps)) as frames:
                yield from (Tick(number, frame) for number, frame in enumerate(frames))
        else:
            connection = Connection(options.timeout, options.retries, options.startup_retries, options.verify_tls)
            yield from live_ticks(address, fps, connection, self._stop)

    def _read(self, ticks: Generator[Tick | Lost, None, None]) -> None:
        convert, show = Converter(self._preprocessing), None
        previous, due = None, 0.0
        for tick in ticks:
            if isinstance(tick, Lost):
                self._put(tick, due if self._options.drop else None)
            else:
                if tick.frame is not previous:
                    show = show or (self._display_converter(tick.frame) if self._options.video else None)
                    previous, image = tick.frame, convert(tick.frame)
                    display = show.resized(tick.frame) if show else None
                due = max(due + 1 / (self._preprocessing.fps * _CATCH_UP), time.monotonic())
                self._put(Input(tick.number, image, display), due if tick.live and self._options.drop else None)
            if self._stop.is_set():
                return

    def _put(self, item: Item, due: float | None) -> None:
        """Queues an item. If there is still no room when it is `due`, the oldest frame gives way."""
        items = self._items
        with self._room:
            patience = None if due is None else due - time.monotonic()
            if not self._room.wait_for(lambda: len(items) < self._capacity or self._stop.is_set(), patience):
                oldest = int(isinstance(items[0], Lost))
                if isinstance(items[oldest], Input):
                    self._count_drop()
                del items[oldest]
            items.append(item)
        self._ready.set()

    def _count_drop(self) -> None:
        if not self.dropped:
            logger.warning("%s is faster than the model, so frames are being dropped.", self._address.name)
        self.dropped += 1

    def _display_converter(self, frame: Frame) -> Converter:
        """Scales whole frames to a size that is easy to look at. What the mask hides from the model stays hidden."""
        picture = frame.picture()
        sides = frame.view.size(picture.height, picture.width)
        scale = np.clip(max(sides), *_DISPLAY_SIDES) / max(sides)
        height, width = (2 * max(1, round(side * scale / 2)) for side in sides)
        return Converter(dataclasses.replace(self._preprocessing, size=1, resize=(height, width), antialias=True))
