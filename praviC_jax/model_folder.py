"""The model folder: `model.json` beside Orbax weights in `weights/`. Loading one never runs or unpickles anything."""

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
from flax.traverse_util import flatten_dict

from praviC_jax.errors import InputError, require
from praviC_jax.files import replace_file, replace_folder
from praviC_jax.model import Model
from praviC_jax.networks.catalogue import build_network
from praviC_jax.networks.causality import check_streams
from praviC_jax.networks.network import Variables
from praviC_jax.records import build_record
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.weight_files import read_weights, write_weights

FORMAT_VERSION = 1
MAX_CLASSES = 100_000

_SETTINGS = ("score", "threshold", "frames", "saw_background", "per_frame")


def save(model: Model, path: str | os.PathLike, *, overwrite: bool = False, trained_on: Iterable[str] = ()) -> None:
    """Writes a model folder, whole or not at all. `overwrite` allows it to replace another model, and nothing else.

    `trained_on` holds the fingerprints of its training videos, by which evaluation keeps clear of them.
    """
    folder = Path(path)
    check_destination(folder, overwrite)
    _check_weights(model, str(folder))
    check_streams(model.network, model.size)
    with replace_folder(folder) as partial:
        write_weights(partial / "weights", model.variables)
        save_settings(model, partial)
        write_videos(partial, "trained", trained_on)


def write_videos(folder: Path, use: str, fingerprints: Iterable[str]) -> None:
    """Records the videos that the model was `trained` or `calibrated` on."""
    if text := "".join(f"{mark}\n" for mark in sorted(fingerprints)):
        with replace_file(folder / f"{use}_on.txt") as partial:
            partial.write_text(text)


def read_videos(folder: Path, use: str) -> set[str]:
    file = folder / f"{use}_on.txt"
    return set(file.read_text(errors="replace").split()) if file.is_file() else set()


def check_destination(folder: Path, overwrite: bool = False) -> None:
    """Refuses a folder that `save` may not write to."""
    if (folder / "model.json").is_file():
        require(overwrite, f"{folder} already holds a model. Choose another folder, or remove that one.")
    elif folder.exists():
        require(
            folder.is_dir() and not any(folder.iterdir()), f"{folder} exists and is not empty. Choose a new folder."
        )


def save_settings(model: Model, path: str | os.PathLike) -> None:
    """Rewrites `model.json` alone, for instance with a new threshold."""
    description = {
        "format_version": FORMAT_VERSION,
        "network": model.network.describe(),
        "preprocessing": dataclasses.asdict(model.preprocessing),
        **{name: getattr(model, name) for name in _SETTINGS},
        "classes": model.classes,
    }
    with replace_file(Path(path) / "model.json") as partial:
        partial.write_text(json.dumps(description, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def load(
    path: str | os.PathLike,
    *,
    monitor: bool = False,
    threshold: float | None = None,
    temporal: str | None = None,
    dtype: str | None = None,
) -> Model:
    """Opens a model folder.

    Args:
        monitor: Use the sliding head, which keeps reacting on an endless stream, and never latch.
        threshold: Replaces the stored threshold.
        temporal: Runs the same weights as `causal`, `offline` or `delayed`.
        dtype: `float32` or `bfloat16`. The default is float32 on a CPU and bfloat16 on an accelerator.
    """
    folder = Path(path)
    require(folder.exists(), f"There is no model folder at {folder}. Train a model, or import one with weights_import.")
    file = folder / "model.json"
    require(file.is_file(), f"{folder} is not a model folder: it has no model.json. Checkpoints need weights_import.")
    try:
        model = _parse(json.loads(file.read_bytes()))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = error if isinstance(error, InputError) else f"It is damaged ({error!r}); restore it from a copy."
        raise InputError(f"Cannot open {file}. {cause}") from error
    variables = read_weights(folder / "weights")
    model = model.replace(variables=variables, monitor=monitor, dtype=dtype)
    _check_weights(model, str(folder))
    model = model.with_temporal(temporal)
    return model.replace(
        variables=jax.device_put(variables), threshold=model.threshold if threshold is None else float(threshold)
    )


def _parse(description: dict[str, Any]) -> Model:
    version = description["format_version"]
    require(
        version == FORMAT_VERSION,
        f"It has format version {version}, and this release reads version {FORMAT_VERSION}. Upgrade praviC_jax.",
    )
    classes = description["classes"]
    require(
        isinstance(classes, list) and 1 <= len(classes) <= MAX_CLASSES and all(isinstance(c, str) for c in classes),
        f"classes must be a list of 1 to {MAX_CLASSES} names.",
    )
    network = build_network(description["network"])
    preprocessing = build_record(Preprocessing, description["preprocessing"])
    return Model({}, network, preprocessing, tuple(classes), **{name: description[name] for name in _SETTINGS})


def _check_weights(model: Model, where: str) -> None:
    expected = _shapes(model.network.outline(model.size))
    found = _shapes(model.variables)
    problems = [
        f"{name} should be {expected.get(name, 'absent')} but is {found.get(name, 'absent')}"
        for name in sorted(expected | found)
        if expected.get(name) != found.get(name)
    ]
    require(not problems, f"The weights of {where} do not fit its network: {'; '.join(problems)}.")


def _shapes(variables: Variables) -> dict[str, list[int]]:
    return {name: list(value.shape) for name, value in flatten_dict(variables, sep="/").items()}
