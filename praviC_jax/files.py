"""Writing that leaves either the old result or the new one, never half of either."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path


def _beside(path: Path, role: str) -> Path:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last, because writers choose their format by it.
    return path.with_name(f".{role}-{os.getpid()}-{path.name}")


@contextlib.contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    partial = _beside(path, "partial")
    try:
        yield partial
        partial.replace(path.resolve())
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replace_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder to fill, which takes the place of `path` if all goes well."""
    path, partial, old = path.resolve(), _beside(path, "partial"), _beside(path, "old")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        yield partial
        if path.exists():
            path.rename(old)
        partial.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
