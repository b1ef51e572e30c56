"""Configs: their defaults, their files, and the flags that change them."""

import ast
import dataclasses
import difflib
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ml_collections import ConfigDict, config_dict

import praviC_jax
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError, require
from praviC_jax.evaluation.options import CalibrateOptions, EvalOptions, SweepOptions
from praviC_jax.records import build_record, freeze
from praviC_jax.serving.options import StreamOptions
from praviC_jax.training.options import TrainOptions

SECTIONS: dict[str, type] = {
    "data": DataOptions,
    "train": TrainOptions,
    "eval": EvalOptions,
    "calibrate": CalibrateOptions,
    "sweep": SweepOptions,
    "stream": StreamOptions,
}

Variant = TypeVar("Variant")

_PACKAGE = Path(praviC_jax.__file__).parent
_PREPROCESSING = {"size": int, "fps": float, "antialias": bool, "channels": str} | dict.fromkeys(
    ("resize", "mask", "mean", "std"), tuple
)


def default_config() -> ConfigDict:
    """Returns what every config file starts from. `docs/training.md` explains each setting."""
    config = ConfigDict({"mode": "train", "model": "", "weights": "", "preset": "", "temporal": "", "dtype": ""})
    config.update(sources=(), threshold=config_dict.placeholder(float), overwrite=False, demo_data=False)
    config.network = ConfigDict({"name": "X3D"})
    # Unset fields are those of the pretrained weights, or else the defaults of `Preprocessing`.
    config.preprocessing = ConfigDict({name: config_dict.placeholder(kind) for name, kind in _PREPROCESSING.items()})
    for name, kind in SECTIONS.items():
        config[name] = ConfigDict(dataclasses.asdict(kind()))
    return config


def variant(name: str, variants: Mapping[str, Variant]) -> Variant:
    """Looks up the experiment that `--config=FILE:NAME` asks a config for."""
    require(name in variants, f"It has no variant {name!r}; there are {', '.join(variants)}.")
    return variants[name]


def load_config(name: str) -> ConfigDict:
    """Runs `get_config()` of the file `name` or, for `FILE:VARIANT`, `get_config(VARIANT)`."""
    file, _, chosen = name.partition(".py:")
    path = _find(Path(f"{file}.py" if chosen else file))
    require(path.suffix == ".py", f"{path} is not a config: that is a Python file with a get_config().")
    try:
        namespace = runpy.run_path(str(path))
        require("get_config" in namespace, "It has no get_config().")
        config = namespace["get_config"](*([chosen] if chosen else []))
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"The config {name} failed. {cause}") from error
    require(
        isinstance(config, ConfigDict) and set(config) >= set(default_config()),
        f"get_config() of {path} must return a config made by praviC_jax.commands.config.default_config().",
    )
    return config


def _find(path: Path) -> Path:
    shipped = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    if path.is_file():
        return path
    if path.parent in (Path(), Path("configs")) and (shipped / path.name).is_file():
        return shipped / path.name
    names = ", ".join(sorted(file.name for file in shipped.glob("*.py")))
    raise InputError(f"There is no config {path}. Give a file's path, or configs/ and one of {names}.")


def settings(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each setting's dotted name and value."""
    for key, value in config.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def override(config: ConfigDict, name: str, text: str) -> None:
    """Applies the flag `--config.NAME=TEXT`."""
    known = dict(settings(config))
    path, _, key = name.rpartition(".")
    if name not in known and path != "network":  # A network checks its own fields.
        close = difflib.get_close_matches(name, known, 1)
        raise InputError(f"There is no setting {name}. " + (f"Did you mean {close[0]}?" if close else "See --help."))
    section = config[path] if path else config
    kind = section.get_type(key) if key in section else None
    try:
        value = text if kind is str else ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, SyntaxError):
        value = tuple(text.split(",")) if kind is tuple else text
    if kind is tuple:
        value = freeze(value) if isinstance(value, tuple | list) else (value,) if text else ()
    try:
        section[key] = bool(value) if kind is bool and value in (0, 1) else value
        require(value is not None or known.get(name) is None, "")
    except (TypeError, InputError) as error:
        raise InputError(f"{name} takes a value of type {getattr(kind, '__name__', '')}, not {text!r}.") from error


def check_values(config: ConfigDict) -> None:
    """Finds a bad value now, and not after hours of training."""
    for name, kind in SECTIONS.items():
        build_record(kind, config[name])
