"""Weights on disk, in Orbax's format. They are plain host arrays, so they move between any devices."""

import functools
import json
import logging
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from praviC_jax.errors import InputError

_SIZES = "sizes.json"


def write_weights(folder: Path, tree: Any) -> None:
    try:
        with _checkpointer() as checkpointer:
            _hide_repeated_failures()
            checkpointer.save(folder.absolute(), jax.tree.map(np.asarray, tree))
    except ValueError as error:  # How TensorStore reports a failed write.
        cause = str(error).partition(":")[0]
        raise OSError(f"Cannot write weights in {folder.parents[1]} ({cause}). Check the disk's free space.") from error
    for marker in folder.glob("commit_success.txt"):
        marker.write_text("")  # Orbax notes the full path there, and model folders get shared.
    (folder / _SIZES).write_text(json.dumps(_file_sizes(folder)))


def read_weights(folder: Path) -> Any:
    try:
        # Checked first, because a failed restore leaves threads behind that print tracebacks.
        sizes = json.loads((folder / _SIZES).read_bytes())
        if not sizes.items() <= _file_sizes(folder).items():
            raise OSError("A file is missing or cut short.")
        with _checkpointer() as checkpointer:
            return checkpointer.restore(folder.absolute())
    except Exception as error:  # Orbax and TensorStore raise many kinds, `Exception` itself among them.
        raise InputError(f"The weights in {folder} are missing or damaged; restore them from a copy.") from error


@functools.cache
def _hide_repeated_failures() -> None:
    """A failed write is raised to the caller, but Orbax logs it too, and the writes after it each print a traceback."""
    logging.getLogger("absl").addFilter(lambda record: "orbax" not in record.pathname or record.levelno < logging.ERROR)
    usual = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if str(lost.exc_value) == "Event loop is closed" else usual(lost)


def _file_sizes(folder: Path) -> dict[str, int]:
    # Text files are left out: a checkout on Windows may change their line ends.
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("_"))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # Slow to import.

    # The calling process writes alone, even when it is one of several hosts.
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)
