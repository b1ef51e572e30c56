"""A training run's folder: one run at a time, and always the same config and clips."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from praviC_jax.commands.config import settings
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.errors import InputError, require
from praviC_jax.evaluation.tables import write_json

# What shapes the weights. The data is known by its clips, so that it may move.
_DECISIVE = ("model", "weights", "preset", "temporal", "dtype", "network", "preprocessing", "data", "train")
_FREE = ("data.root", "data.workers", "data.cache_mb", "data.max_unreadable", "train.checkpoint_seconds")
_PATHS = ("model", "train.teacher")


@contextlib.contextmanager
def claim(config: ConfigDict, clips: Sequence[Clip], workdir: Path) -> Iterator[None]:
    """Holds `workdir` for this run, unless it is in use or belongs to another."""
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"Another run is using {workdir}. Wait for it, or choose another --workdir.") from error
    with lock:
        record, file = _record(config) | {"clips": _digest(clips)}, workdir / "config.json"
        if not _has_results(workdir):
            write_json(file, record)
        _compare(record, workdir)
        yield


@contextlib.contextmanager
def recording_unreadable(unreadable: Unreadable, workdir: Path) -> Iterator[None]:
    """Adds the clips that fail meanwhile to those that failed before the run was resumed."""
    try:
        yield
    finally:
        if len(unreadable):
            earlier = read_unreadable(workdir)
            write_json(workdir / "unreadable.json", earlier + [c for c in unreadable.report() if c not in earlier])


def read_unreadable(workdir: Path) -> list[dict[str, str]]:
    file = workdir / "unreadable.json"
    return json.loads(file.read_bytes()) if file.exists() else []


def _has_results(workdir: Path) -> bool:
    return (workdir / "model").exists() or any(workdir.glob("checkpoints/[0-9]*"))


def _compare(record: dict[str, Any], workdir: Path) -> None:
    try:
        old = json.loads((workdir / "config.json").read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{workdir} already holds another run's model or checkpoint. Use a new --workdir.") from error
    # A setting that an older release did not have is not a change, but a network field that comes or goes is.
    names = (record.keys() & old.keys()) | {name for name in record | old if name.startswith("network.")}
    changes = [
        "its training clips differ" if name == "clips" else f"{name} was {old.get(name)!r}, not {record.get(name)!r}"
        for name in sorted(names)
        if old.get(name) != record.get(name)
    ]
    require(not changes, f"{workdir} holds another run: {'; '.join(changes)}. Undo that, or use a new --workdir.")


def _record(config: ConfigDict) -> dict[str, Any]:
    record = {name: value for name, value in settings(config) if name.split(".")[0] in _DECISIVE and name not in _FREE}
    record |= {name: str(Path(record[name]).resolve()) for name in _PATHS if record[name]}
    return json.loads(json.dumps(record))


def _digest(clips: Sequence[Clip]) -> str:
    rows = [(Path(clip.path).name, clip.label, clip.start, clip.end) for clip in clips]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()
