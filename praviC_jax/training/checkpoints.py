"""Checkpoints: one folder per step, which appears whole or not at all. Only the newest is kept."""

import dataclasses
import json
import shutil
from pathlib import Path

import jax

from praviC_jax.errors import InputError, require
from praviC_jax.files import replace_folder
from praviC_jax.training.step import TrainState
from praviC_jax.weight_files import read_weights, write_weights

FORMAT_VERSION = 1


@dataclasses.dataclass
class Progress:
    """How far a run has come: its finished steps, the present epoch's sums, and a record of each finished epoch."""

    step: int = 0
    sums: dict[str, float] = dataclasses.field(default_factory=dict)
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)


def save_checkpoint(folder: Path, state: TrainState, progress: Progress) -> None:
    newest = folder / str(progress.step)
    if newest.exists():
        return
    with replace_folder(newest) as partial:
        write_weights(partial / "state", _by_name(state))
        record = {"format_version": FORMAT_VERSION, **dataclasses.asdict(progress)}
        (partial / "progress.json").write_text(json.dumps(record))
    for older in folder.iterdir():
        if older != newest and (older.name.isdecimal() or older.name.startswith(".partial-")):
            shutil.rmtree(older)


def restore_checkpoint(folder: Path, like: TrainState) -> tuple[TrainState, Progress]:
    """Returns the newest checkpoint or, if there is none, `like` at step 0."""
    steps = [int(path.name) for path in folder.glob("*") if path.name.isdecimal()]
    if not steps:
        return like, Progress()
    newest = folder / str(max(steps))
    try:
        record = json.loads((newest / "progress.json").read_text())
        version = record.pop("format_version")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The checkpoint {newest} is damaged. Restore it, or remove it to start again.") from error
    require(
        version == FORMAT_VERSION,
        f"{newest} has format version {version}, and this release reads version {FORMAT_VERSION}. Upgrade praviC_jax.",
    )
    stored, wanted = read_weights(newest / "state"), _by_name(like)
    require(
        jax.tree.map(jax.numpy.shape, stored) == jax.tree.map(jax.numpy.shape, wanted),
        f"The checkpoint {newest} belongs to another network or optimiser. Use a new --workdir.",
    )
    return jax.tree.unflatten(jax.tree.structure(like), [stored[name] for name in wanted]), Progress(**record)


def _by_name(state: TrainState) -> dict[str, jax.Array]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
