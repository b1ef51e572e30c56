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
from praviC_jax.errors import InputError, require
from praviC_jax.files import replace_file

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
            with replace_file(file) as partial:
                partial.write_text(json.dumps(record, indent=1), encoding="utf-8")
        _compare(record, workdir)
        yield


def check_unchanged(config: ConfigDict, workdir: Path) -> None:
    """Refuses a folder whose results came from another config."""
    if _has_results(workdir):
        _compare(_record(config), workdir)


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
