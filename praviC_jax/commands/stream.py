"""`stream`: runs the sources through the model, and prints what it says."""

import contextlib
import os
import sys
from pathlib import Path

from ml_collections import ConfigDict

from praviC_jax.commands.models import open_model
from praviC_jax.errors import require
from praviC_jax.records import build_record
from praviC_jax.serving.display import printable
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.printer import print_record
from praviC_jax.serving.runner import StreamRunner
from praviC_jax.stopping import finishing_on_signal


def run(config: ConfigDict, workdir: Path) -> None:
    options = build_record(StreamOptions, config.stream)
    model = open_model(config, workdir)
    runner = StreamRunner(model, config.sources, options, threshold=config.threshold, overwrite=config.overwrite)
    readable, reader_left, failed = sys.stdout.isatty(), False, []
    with finishing_on_signal(runner.stop), contextlib.closing(iter(runner)) as records:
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
