"""Keeps surveys in memory and, where JAX has a compilation cache, beside it: each takes half a second to trace."""

import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import flax
import jax

from praviC_jax.files import replace_file
from praviC_jax.networks.network import Network
from praviC_jax.networks.survey import Stage, Survey, survey
from praviC_jax.records import freeze


@functools.lru_cache(maxsize=64)
def cached_survey(network: Network, size: int) -> Survey:
    folder = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    # A user's own network may change from run to run under one description.
    if not folder or "://" in folder or not type(network).__module__.startswith("praviC_jax."):
        return survey(network, size)
    key = repr((_source_digest(), jax.__version__, flax.__version__, network.describe(), size))
    file = Path(folder, f"survey-{hashlib.sha256(key.encode()).hexdigest()}.json")
    with contextlib.suppress(OSError, ValueError):
        return _decode(file.read_bytes())
    found = survey(network, size)
    with contextlib.suppress(OSError), replace_file(file) as partial:
        partial.write_text(_encode(found))
    return found


@functools.cache
def _source_digest() -> str:
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("layers/*.py"), *package.glob("networks/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _encode(found: Survey) -> str:
    stages = [(s.blocks.start, s.blocks.stop, s.period, s.waiting, s.history) for s in found.stages]
    fields = (stages, found.features, found.variables, list(found.convolutions.items()))
    return json.dumps(fields, default=lambda leaf: {"shape": leaf.shape, "dtype": leaf.dtype.name})


def _decode(text: bytes) -> Survey:
    def restore(fields: dict[str, Any]) -> Any:
        fields = {name: freeze(value) for name, value in fields.items()}
        return jax.ShapeDtypeStruct(**fields) if "dtype" in fields else fields

    stages, features, variables, convolutions = freeze(json.loads(text, object_hook=restore))
    stages = [Stage(range(start, stop), period, *shapes) for start, stop, period, *shapes in stages]
    return Survey(stages, features, variables, dict(convolutions))
