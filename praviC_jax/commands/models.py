"""Finds the model that a command works on."""

import dataclasses
from pathlib import Path

from ml_collections import ConfigDict

from praviC_jax.errors import InputError, require
from praviC_jax.model import Model
from praviC_jax.model_folder import load
from praviC_jax.networks.catalogue import build_network
from praviC_jax.video.preprocessing import Preprocessing


def model_folder(config: ConfigDict, workdir: Path) -> Path:
    return Path(config.model) if config.model else workdir / "model"


def open_model(config: ConfigDict, workdir: Path) -> Model:
    """Returns --model, or else the model in the work folder, or else the config's weights."""
    folder = model_folder(config, workdir)
    if config.model or folder.exists():
        # The folder knows how its model sees video; a config's geometry is for the weights that it replaces.
        return _apply_flags(load(folder), config, ("mask",))
    require(config.weights, f"There is no model in {workdir}. Train one there, or name a model folder with --model.")
    return starting_model(config)


def starting_model(config: ConfigDict) -> Model:
    """Returns what training starts from: --model, the config's weights, or else its network with no variables."""
    if config.model:
        model = load(config.model)
    elif config.weights:
        from praviC_jax.pretrained import import_model

        # A CNN's checkpoint fixes its network. E2E-LOAD's weights are fitted to the config's sizes.
        fields, size = config.network.to_dict(), config.preprocessing.size
        fitted = {"network": fields, "size": size} if fields.pop("name") == "E2ELoad" else {}
        model = import_model(config.weights, preset=config.preset or None, **fitted)
    else:
        network = build_network(config.network.to_dict())
        model = Model({}, network, Preprocessing(), tuple(map(str, range(network.classes))))
    return _apply_flags(model, config, tuple(config.preprocessing))


def _apply_flags(model: Model, config: ConfigDict, preprocessing: tuple[str, ...]) -> Model:
    changes = {name: config.preprocessing[name] for name in preprocessing if config.preprocessing[name] is not None}
    if len(changes.get("resize", ())) == 1:
        changes["resize"] = changes["resize"][0]
    if changes.get("size", model.size) != model.size:
        changes.setdefault("resize", None)
    if changes.get("mask") and not isinstance(changes["mask"][0], tuple):
        changes["mask"] = (changes["mask"],)
    try:
        changed = dataclasses.replace(model.preprocessing, **changes)
    except TypeError as error:
        raise InputError(f"The preprocessing settings {changes} must hold numbers. See --help.") from error
    model = model.with_temporal(config.temporal or None)
    return model.replace(
        preprocessing=changed,
        threshold=model.threshold if config.threshold is None else config.threshold,
        dtype=config.dtype or None,
    )
