"""Reads the tensors of a checkpoint file. Nothing that a file names is ever imported or run."""

import collections
import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

State = dict[str, np.ndarray]

#: Where training scripts put the weights, in the order that they are looked for.
WRAPPERS = ("model_state", "state_dict", "model_state_dict", "model", "module", "net")

# What training scripts save beside the weights. These load as empty stand-ins, and all other classes are refused.
_OBJECTS = (
    "argparse.Namespace",
    "types.SimpleNamespace",
    "datetime.datetime",
    "datetime.timedelta",
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *(f"{module}.{name}" for module in ("pathlib", "pathlib._local") for name in ("PosixPath", "WindowsPath")),
)
_MAPPINGS = (
    "fvcore.common.config.CfgNode",
    "yacs.config.CfgNode",
    "pytorch_lightning.utilities.parsing.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "lightning.fabric.utilities.data.AttributeDict",
)


class _StandIn:
    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def file_format(path: Path) -> str | None:
    """Returns `zip`, `legacy` or `safetensors`, going by the first bytes, or `None` for any other file."""
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{" and start[4:8] == bytes(4):
        return "safetensors"
    return "zip" if start.startswith(b"PK\x03\x04") else "legacy" if start.startswith(pickle.PROTO) else None


def read_state(path: Path) -> State:
    """Returns the file's state dict in float32, without batch norm's step counters."""
    if not path.is_file():
        raise ValueError("It is not a file. Name the .pth, .pyth, .pt, .ckpt or .safetensors file itself.")
    kind = file_format(path)
    if kind is None:
        with path.open("rb") as file:
            found = f"It starts with {start!r}" if (start := file.read(24)) else "It is empty"
        raise ValueError(f"{found}, so it is not a PyTorch (zip or legacy) or safetensors file. Download it again.")
    state = _read_safetensors(path) if kind == "safetensors" else _read_torch(path, kind)
    if broken := [name for name, value in state.items() if not np.isfinite(value).all()]:
        raise ValueError(f"It has NaN or infinite values in {', '.join(broken)}. Use an earlier checkpoint.")
    return {name: value for name, value in state.items() if not name.endswith(".num_batches_tracked")}


def _read_safetensors(path: Path) -> State:
    import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.
    import safetensors.numpy

    try:
        return {name: value.astype(np.float32) for name, value in safetensors.numpy.load_file(path).items()}
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(f"It is a damaged or cut-off safetensors file ({error}). Download it again.") from error


def _read_torch(path: Path, kind: str) -> State:
    try:
        import torch
    except ImportError as error:
        raise ValueError(
            "Reading it needs PyTorch: pip install 'praviC_jax[torch]'. Safetensors files do not."
        ) from error

    stand_ins: list[Any] = [(_StandIn, name) for name in _OBJECTS]
    stand_ins += [(collections.OrderedDict, name) for name in _MAPPINGS]
    try:
        if kind == "zip":
            _check_sums(path)
        # An open file, because PyTorch would take a path's suffix for its format.
        with (
            torch.serialization.safe_globals(stand_ins),
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as f,
        ):
            contents = torch.load(f, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged file raises nearly any kind.
        raise ValueError(_why_unreadable(str(error), kind)) from error

    tensors = _unwrap(contents, torch.Tensor)
    if odd := [name for name, tensor in tensors.items() if tensor.is_quantized or tensor.is_sparse or tensor.is_meta]:
        raise ValueError(f"It has quantised, sparse or empty tensors, such as {odd[0]}. Save plain float weights.")
    return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}


def _check_sums(path: Path) -> None:
    """PyTorch writes checksums, unless told not to, but never checks them."""
    with zipfile.ZipFile(path) as archive:
        if all(entry.CRC or not entry.file_size for entry in archive.infolist()) and archive.testzip():
            raise zipfile.BadZipFile("A checksum is wrong.")


def _why_unreadable(error: str, kind: str) -> str:
    remedy = "Save the weights alone, with torch.save(model.state_dict(), path)."
    if named := re.search(r"GLOBAL ([\w.]+)", error):
        return f"It holds a Python object ({named[1]}), and loading that could run code. {remedy}"
    if "TorchScript" in error:
        return f"It is a TorchScript program, not a state dict. {remedy}"
    container = "zip" if kind == "zip" else "pickle"
    return f"It is damaged or cut off, or is a {container} file that torch.save did not write. Download it again."


def _unwrap(contents: Any, tensor: type) -> dict[str, Any]:
    """Finds the state dict among whatever else was saved."""
    if not isinstance(contents, Mapping):
        raise ValueError(f"It holds a {type(contents).__name__}, not a state dict. Save model.state_dict().")
    for name in WRAPPERS:
        if isinstance(contents.get(name), Mapping):
            return _unwrap(contents[name], tensor)
    tensors = {str(name): value for name, value in contents.items() if isinstance(value, tensor)}
    if not tensors:
        found = ", ".join(map(repr, list(contents)[:8])) or "nothing"
        raise ValueError(f"It holds {found}, but no tensors at the top or under {', '.join(WRAPPERS)}.")
    return tensors
