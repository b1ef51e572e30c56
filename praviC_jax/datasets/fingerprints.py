"""Recognises a video wherever it has moved to, without keeping its name or its content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from praviC_jax.datasets.clips import Clip

_SAMPLE_BYTES = 4096


def fingerprints(clips: Iterable[Clip]) -> dict[str, str]:
    """Returns the path of each of the clips' videos, by a hash of its name, its size and some bytes from its middle."""
    found = {}
    for name, in_file in {(clip.path, clip.fetch is None) for clip in clips}:
        try:
            sample = _sample(Path(name)) if in_file else name.encode()
        except (OSError, IndexError):  # It is reported as unreadable when its turn comes.
            continue
        found[hashlib.sha256(bytes(Path(Path(name).name)) + sample).hexdigest()[:16]] = name
    return found


def _sample(path: Path) -> bytes:
    if path.is_dir():
        frames = sorted(path.iterdir())
        path = frames[len(frames) // 2]
    size = path.stat().st_size
    if not path.is_file():
        raise OSError(f"{path} is not a regular file.")
    with path.open("rb") as file:
        file.seek(size // 2)
        return b"%d " % size + file.read(_SAMPLE_BYTES)
