"""Builds a network from its description. Only classes that are already defined are used: no name is ever imported."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

from praviC_jax import networks
from praviC_jax.errors import require
from praviC_jax.networks.network import NETWORKS, Network
from praviC_jax.records import freeze


def build_network(description: Mapping[str, Any]) -> Network:
    """Returns the network with the given `name` and fields, as `Network.describe` lists them."""
    for module in pkgutil.iter_modules(networks.__path__, f"{networks.__name__}."):
        importlib.import_module(module.name)
    fields = {key: freeze(value) for key, value in description.items()}
    name = fields.pop("name", None)
    known = sorted(set(NETWORKS) - {"ConvNetwork"})
    require(
        name in known,
        f"There is no network named {name!r}; there are {', '.join(known)}. "
        "Import your own network's class first, or name the config that defines it with --config.",
    )
    allowed = {field.name for field in dataclasses.fields(NETWORKS[name])} - {"parent", "name", "context"}
    unknown = sorted(set(fields) - allowed)
    require(not unknown, f"{name} has no setting {', '.join(unknown)}; it has {', '.join(sorted(allowed))}.")
    for key, value in fields.items():
        default = getattr(NETWORKS[name], key, None)
        require(_is_like(value, default), f"{name}'s {key} must be a value like {default!r}, not {value!r}.")
    return NETWORKS[name](**fields)


def _is_like(value: Any, default: Any) -> bool:
    if isinstance(default, tuple):
        return isinstance(value, tuple) and all(_is_like(item, next(iter(default), None)) for item in value)
    kinds: dict[type, Any] = {bool: int, int: int, float: int | float, str: str}
    return isinstance(value, kinds.get(type(default), object))
