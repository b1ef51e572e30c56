"""Fetches published checkpoints by name, once."""

import hashlib
import http.client
import os
import tempfile
import urllib.request
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from weights_import.checkpoint import file_format

_TIMEOUT_SECONDS = 30


class Published(NamedTuple):
    url: str
    preset: str
    sha256: str = ""  # How the digest begins, where the provider says.


def _torchvision(name: str, sha256: str, preset: str = "torchvision") -> dict[str, Published]:
    return {name: Published(f"https://download.pytorch.org/models/{name}-{sha256}.pth", preset, sha256)}


_META = "https://dl.fbaipublicfiles.com"
_X3D = ("x3d_xs", "x3d_s", "x3d_m", "x3d_l")

PUBLISHED = {
    **{name: Published(f"{_META}/pytorchvideo/model_zoo/kinetics/{name.upper()}.pyth", name) for name in _X3D},
    **{f"slowfast_{name}": Published(f"{_META}/pyslowfast/x3d_models/{name}.pyth", name) for name in _X3D},
    **_torchvision("r3d_18", "b3b3357e"),
    **_torchvision("mc3_18", "a90a0ba3"),
    **_torchvision("r2plus1d_18", "91a641e6"),
    **_torchvision("s3d", "d76dad2f", "s3d"),
    **_torchvision("mvit_v2_s", "ae3be167", "mvit"),
}


def cache_folder() -> Path:
    cache = os.environ.get("PRAVIC_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "praviC_jax")
    return Path(cache).expanduser() / "checkpoints"


def fetch(name: str) -> Path:
    """Returns the cached file, downloading it first if need be. Only a whole, checked file gets its name."""
    url, _, sha256 = PUBLISHED[name]
    path = cache_folder() / f"{name}.pth"
    if path.is_file():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        try:
            if not _download(url, partial).startswith(sha256):
                raise OSError("its SHA-256 is wrong")
            if file_format(partial) is None:
                raise OSError("the answer is not a checkpoint")
        except (OSError, http.client.HTTPException) as error:
            raise ValueError(f"Downloading {url} failed ({error}). Try again, or save that file as {path}.") from error
        partial.replace(path)
    return path


def _download(url: str, path: Path) -> str:
    """Returns the SHA-256 of what it wrote."""
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total = response.length
        with tqdm(desc=path.stem, total=total, unit="B", unit_scale=True) as progress:
            while piece := response.read(1 << 18):
                digest.update(piece)
                progress.update(file.write(piece))
        if total is not None and file.tell() < total:
            raise OSError(f"it stopped after {file.tell()} of {total} bytes")
    return digest.hexdigest()
