"""Fills a network's variables from a state dict. Every tensor must be used, and every variable must be given."""

from collections.abc import Mapping

import numpy as np

from weights_import.checkpoint import State
from weights_import.family import Table

Path = tuple[str, ...]  # Collection, block, layers, leaf.
Shape = tuple[int, ...]

_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}


def convert(state: State, tables: list[Table], shapes: Mapping[Path, Shape]) -> dict[Path, np.ndarray]:
    """Returns an array for each of `shapes`. Raises `ValueError` with every mismatch, under the checkpoint's names."""
    keys = torch_keys(tables, shapes)
    used = set(keys.values())
    faults = [f"missing {key}" for key in keys.values() if key not in state]
    faults += [f"unexpected {key}" for key in state if key not in used]
    variables = {}
    for path, key in keys.items():
        if key not in state:
            continue
        value, wanted = state[key], torch_shape(shapes[path])
        if len(wanted) == 2 and value.shape[2:] == (1, 1, 1):  # A linear layer, written as a convolution.
            wanted += (1, 1, 1)
        if value.shape != wanted:
            faults.append(f"{key} is {list(value.shape)}, not {list(wanted)}")
        elif path[-1] == "var" and (value < 0).any():
            faults.append(f"{key} is negative")
        else:
            ours = value.transpose(*range(2, value.ndim), 1, 0) if value.ndim > 1 else value
            variables[path] = np.ascontiguousarray(ours).reshape(shapes[path])
    if faults:
        raise ValueError("; ".join(faults))
    return variables


def torch_keys(tables: list[Table], shapes: Mapping[Path, Shape]) -> dict[Path, str]:
    """Returns the checkpoint's key for each of our variables."""
    # `blocks_2`, `blocks_10` and `head` come in this order.
    blocks = sorted({path[1] for path in shapes}, key=lambda name: (name == "head", len(name), name))
    table_of = dict(zip(blocks, tables, strict=True))
    keys = {}
    for path in shapes:
        _, block, *layers, leaf = path
        in_norm = layers[-1:] == ["norm"]
        source = table_of[block]["/".join(layers[:-1] if in_norm else layers)]
        keys[path] = f"{source.norm if in_norm else source.layer}.{_LEAVES[leaf]}"
    return keys


def torch_shape(shape: Shape) -> Shape:
    """Our kernels end in (inputs, outputs), and PyTorch's begin with (outputs, inputs)."""
    return (*shape[::-1][:2], *shape[:-2])
