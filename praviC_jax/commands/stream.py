"""`stream`: runs the sources through the model, and prints what it says."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ml_collections import ConfigDict

from praviC_jax.commands.models import open_model
from praviC_jax.errors import require
from praviC_jax.records import build_record
from praviC_jax.serving.display import printable
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.printer import print_record
from praviC_jax.serving.runner import StreamRunner


def run(config: ConfigDict, workdir: Path) -> None:
    options = build_record(StreamOptions, config.stream)
    model = open_model(config, workdir)
    runner = StreamRunner(model, config.sources, options, threshold=config.threshold, overwrite=config.overwrite)
    readable, reader_left, failed = sys.stdout.isatty(), False, []
    with _finishing_on_signal(runner.stop), contextlib.closing(iter(runner)) as records:
        for record in records:
            if record.get("error"):
                failed.append(printable(record["source"]))
            try:
                print_record(record, sys.stdout, readable)
            except BrokenPipeError:
                # The reader has had enough. What is left to print goes nowhere.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                reader_left = True
                runner.stop()
    require(not failed, f"{len(failed)} of {len(config.sources)} sources failed: {', '.join(failed)}.")
    # Ctrl-C is how a camera's run ends, but a script must learn that its files are not done.
    if runner.unfinished_files and not reader_left:
        raise KeyboardInterrupt


@contextlib.contextmanager
def _finishing_on_signal(stop: Callable[[], None]) -> Iterator[None]:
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
