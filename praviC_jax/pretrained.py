"""Builds a `Model` from a PyTorch checkpoint, with `weights_import`'s tables."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from flax.traverse_util import flatten_dict, unflatten_dict

from praviC_jax.datasets.manifest import clean_name, read_text
from praviC_jax.errors import InputError, require
from praviC_jax.model import Model
from praviC_jax.networks.catalogue import build_network
from praviC_jax.networks.network import Network, Variables
from praviC_jax.video.preprocessing import Preprocessing
from weights_import import e2e_load
from weights_import.checkpoint import State, read_state
from weights_import.class_lists import default_names, parse_names
from weights_import.convert import convert
from weights_import.download import PUBLISHED, fetch
from weights_import.family import Family
from weights_import.presets import PRESETS, Preset, choose_preset
from weights_import.recognise import recognise

log = logging.getLogger(__name__)


def import_model(
    checkpoint: str | os.PathLike,
    *,
    preset: str | None = None,
    temporal: str = "causal",
    classes: Sequence[str] | str | os.PathLike | None = None,
    size: int | None = None,
    fps: float | None = None,
    frames: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    channels: str | None = None,
    network: Mapping[str, Any] | None = None,
) -> Model:
    """Returns a checkpoint as a model with softmax scores and no threshold.

    Args:
        checkpoint: A file, or the name of published weights, which are downloaded once.
        preset: How the provider prepared frames. By default it follows from the file's name and the weights.
        temporal: `causal`, `offline` or, for X3D, `delayed`.
        classes: The class names, or a file of them.
        size: This and the next five override the preset. `mean` and `std` are (red, green, blue) on the 0-1 scale.
        network: Fields of the network to override, such as `dropout`.
    """
    require(preset is None or preset in PRESETS, f"There is no preset {preset!r}; there are {', '.join(PRESETS)}.")
    require(std is None or max(std, default=0) <= 1, f"std must be on the 0-1 scale, not {std}. Divide it by 255.")
    names = _read_names(Path(classes)) if isinstance(classes, str | os.PathLike) else classes
    path = Path(checkpoint).expanduser()
    if str(checkpoint) in PUBLISHED and not path.is_file():
        with _as_input_error(f"Cannot import {checkpoint}"):
            path, preset = fetch(str(checkpoint)), preset or PUBLISHED[str(checkpoint)].preset
    require(path.exists(), f"There is no file {path}, and no published weights of that name: {', '.join(PUBLISHED)}.")

    with _as_input_error(f"Cannot import {path}"):
        family, state = recognise(read_state(path))
        if family:
            description = family.describe(state) | {"temporal": temporal, **(network or {})}
            built = build_network(description)
            variables = _convert_cnn(family, state, built)
            preset = preset or choose_preset(family.presets, path.name, description, size)
        else:
            require(temporal == "causal", f"E2E-LOAD is always causal, not {temporal}.")
            preset = preset or ("e2e_load" if e2e_load.channels(state) == "bgr" else "mvit")
            size = e2e_load.frame_size(state) if size is None else size
        chosen = _override(PRESETS[preset], size, mean, std, fps=fps, frames=frames, channels=channels)
        preprocessing = Preprocessing(**chosen.preprocessing())
        if not family:
            fields = {"classes": len(names) if names else None, **(network or {})}
            description, variables = e2e_load.convert(state, size=chosen.size, **fields)
            built = build_network(description)
        built.timing(chosen.size)  # Refuses frames that are too small.
        names = default_names(chosen.dataset, built.classes) if names is None else names
        require(
            len(names) == built.classes,
            f"It has {built.classes} classes, but {len(names)} names were given, from {names[:1]} to {names[-1:]}.",
        )
        model = Model(variables, built, preprocessing, tuple(names), frames=chosen.frames)
    log.info("%s", _summary(model, family.title if family else "E2E-LOAD", preset))
    if not family and e2e_load.channels(state) == "rgb":
        log.warning("MViT's weights only start E2E-LOAD off: its head is new, so train it before use.")
    return model


@contextlib.contextmanager
def _as_input_error(context: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise InputError(f"{context}. {' '.join(str(error).split())}") from error


def _read_names(path: Path) -> list[str]:
    text = read_text(path)
    with _as_input_error(f"Cannot read class names from {path}"):
        return [clean_name(name) for name in parse_names(text)]


def _convert_cnn(family: Family, state: State, network: Network) -> Variables:
    # No CNN's weights depend on the size of its frames.
    shapes = {path: leaf.shape for path, leaf in flatten_dict(network.outline(64)).items()}
    try:
        return unflatten_dict(convert(state, family.tables(network.describe()), shapes))
    except ValueError as error:
        raise InputError(f"It looks like {family.title}, but does not fit: {error}.") from error


def _override(
    preset: Preset, size: int | None, mean: Sequence[float] | None, std: Sequence[float] | None, **others: Any
) -> Preset:
    changes = {name: value for name, value in others.items() if value is not None}
    order = -1 if changes.get("channels", preset.channels) == "bgr" else 1
    changes |= {name: tuple(rgb)[::order] for name, rgb in {"mean": mean, "std": std}.items() if rgb is not None}
    return dataclasses.replace(preset if size is None else preset.at_size(size), **changes)


def _summary(model: Model, title: str, preset: str) -> str:
    def listed(values: Sequence[float]) -> str:
        return ",".join(f"{value:.4g}" for value in values)

    fields, settings = model.network.describe(), model.preprocessing
    sizes = "".join(f", {name} {fields[name]:g}" for name in ("width", "depth") if name in fields)
    return (
        f"{title}{sizes}, {len(model.classes)} classes ({model.classes[0]} to {model.classes[-1]}).\n"
        f"Preset {preset}: {model.size} pixels, {model.fps:g} fps, clips of {model.frames} frames, "
        f"{settings.channels.upper()}, mean {listed(settings.mean)}, std {listed(settings.std)}."
    )
