"""Weights on disk, in Orbax's format. They are plain host arrays, so they move between any devices."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from praviC_jax.errors import InputError


def write_weights(folder: Path, tree: Any) -> None:
    with _checkpointer() as checkpointer:
        checkpointer.save(folder.absolute(), jax.tree.map(np.asarray, tree))


def read_weights(folder: Path) -> Any:
    try:
        with _checkpointer() as checkpointer:
            return checkpointer.restore(folder.absolute())
    except Exception as error:  # Orbax and TensorStore raise many kinds, `Exception` itself among them.
        raise InputError(f"The weights in {folder} are missing or damaged; restore them from a copy.") from error


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # Slow to import.

    # The calling process writes alone, even when it is one of several hosts.
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)
