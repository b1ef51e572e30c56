"""Lets a run save before it stops."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred_stop() -> Iterator[threading.Event]:
    """Yields an event that SIGTERM or Ctrl-C sets in place of stopping. A second signal acts as usual."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def note(number: int, _: Any) -> None:
        requested.set()
        signal.signal(number, usual[signal.Signals(number)])

    usual = {number: signal.signal(number, note) or signal.SIG_DFL for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
