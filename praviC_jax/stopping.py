"""Lets a command finish what it is doing before it stops."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def finishing_on_signal(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `stop` and lets the block finish. A second acts as usual."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def finish(*_: object) -> None:
        restore()
        stop()

    for number in usual:
        signal.signal(number, finish)
    try:
        yield
    finally:
        restore()
