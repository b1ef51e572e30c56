"""Turns JSON and config values into the frozen dataclasses that the library takes."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeVar

from praviC_jax.errors import require

Record = TypeVar("Record")


def freeze(value: Any) -> Any:
    """Turns lists into tuples, so that the value can be hashed."""
    return tuple(map(freeze, value)) if isinstance(value, list | tuple) else value


def build_record(kind: type[Record], values: Mapping[str, Any]) -> Record:
    """Returns the dataclass `kind` with the given fields, naming any that it does not have."""
    allowed = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    unknown = sorted(set(values) - set(allowed))
    require(not unknown, f"There is no setting {', '.join(unknown)}; choose from {', '.join(allowed)}.")
    return kind(**{key: freeze(value) for key, value in values.items()})


def require_choices(record: Any, section: str, **choices: tuple[str, ...]) -> None:
    """Checks that each named field of `record`, which is the config's `section`, is one of its choices."""
    for name, allowed in choices.items():
        value = getattr(record, name)
        require(value in allowed, f"{section}.{name} must be one of {', '.join(allowed)}, not {value!r}.")


def require_ranges(record: Any, section: str, **ranges: tuple[float, float]) -> None:
    """Checks that each named field lies within its (lowest, highest) values."""
    for name, (low, high) in ranges.items():
        value = getattr(record, name)
        span = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        require(low <= value <= high, f"{section}.{name} must be {span}, not {value}.")
