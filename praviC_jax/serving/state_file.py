"""One stream's state on disk: a signature, the model's fingerprint, a checksum, then the arrays' bytes.

The model knows every shape and dtype, so the file states none and reading it parses nothing. Hosts round
channels up to different multiples, so the file pads each array's last axis to the largest of them.
"""

import hashlib
import io
from pathlib import Path

import jax
import numpy as np

from praviC_jax.errors import require
from praviC_jax.files import replace_file
from praviC_jax.layers.backend import WIDEST_MULTIPLE
from praviC_jax.model import Model

_SIGNATURE = b"praviC_jax stream state 1\n"
_DIGEST = hashlib.sha256().digest_size


def fingerprint(model: Model, state: list[np.ndarray]) -> bytes:
    """A digest of all that gives a state its meaning."""
    layout = [(leaf.shape, leaf.dtype.name) for leaf in map(_padded, state)]
    settings = (model.network.describe(), model.preprocessing, model.classes, model.rule, model.window, layout)
    digest = hashlib.sha256(repr(settings).encode())
    for leaf in jax.tree.leaves(model.variables):
        digest.update(np.asarray(leaf).tobytes())
    return digest.digest()


def write(path: Path, model_fingerprint: bytes, state: list[np.ndarray]) -> None:
    require(not path.exists() or _is_state(path), f"{path} exists and is not a stream's state. Choose another name.")
    data = b"".join(_padded(leaf).tobytes() for leaf in state)
    with replace_file(path) as partial:
        partial.write_bytes(_SIGNATURE + model_fingerprint + hashlib.sha256(data).digest() + data)


def read(path: Path, model_fingerprint: bytes, like: list[np.ndarray]) -> list[np.ndarray]:
    require(_is_state(path), f"{path} is missing or is not a stream's state. Give a file that StreamPool.save wrote.")
    stored = [_padded(leaf) for leaf in like]
    size = sum(leaf.nbytes for leaf in stored)
    with path.open("rb") as file:
        _, saved_by, checksum, data = map(file.read, (len(_SIGNATURE), _DIGEST, _DIGEST, size))
    require(
        saved_by == model_fingerprint,
        f"{path} is the state of another model, mode, threshold or dtype. Use that model, or start the stream afresh.",
    )
    require(
        len(data) == size and hashlib.sha256(data).digest() == checksum,
        f"{path} is damaged or cut short. Start the stream afresh.",
    )
    arrays = io.BytesIO(data)
    leaves = [np.frombuffer(arrays.read(leaf.nbytes), leaf.dtype).reshape(leaf.shape) for leaf in stored]
    return [leaf[tuple(map(slice, wanted.shape))] for leaf, wanted in zip(leaves, like, strict=True)]


def _padded(leaf: np.ndarray) -> np.ndarray:
    if not leaf.ndim:
        return leaf
    return np.pad(leaf, [(0, 0)] * (leaf.ndim - 1) + [(0, -leaf.shape[-1] % WIDEST_MULTIPLE)])


def _is_state(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE
