"""What the importer knows about one provider's form of an architecture, and how it reads sizes off a state dict."""

import collections
import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from weights_import.checkpoint import State

Fields = dict[str, Any]


class Source(NamedTuple):
    """The PyTorch modules behind one of our layers: a convolution or linear layer, and the batch norm after it."""

    layer: str
    norm: str | None = None


#: One of our blocks or heads: its layers by their path within it. A block that is a single layer has the path "".
Table = dict[str, Source]


@dataclasses.dataclass(frozen=True)
class Family:
    """One provider's form of an architecture.

    Attributes:
        title: Its name in messages.
        network: The name of our network's class.
        recognises: Whether a state dict is of this family. It should hold even if some keys are missing.
        tables: Given the network's fields, one table for each block that has weights, in order, and then the head's.
            A table may list layers that a block turns out not to have.
        classifier: The PyTorch layer that gives the logits.
        presets: The presets that can apply. The first is used when only the size is known.
        fields: Reads the network's other fields off the shapes.
    """

    title: str
    network: str
    recognises: Callable[[State], bool]
    tables: Callable[[Fields], list[Table]]
    classifier: str
    presets: tuple[str, ...]
    fields: Callable[[State], Fields] = lambda state: {}

    def describe(self, state: State) -> Fields:
        """Returns the description of the network that `state` belongs to."""
        classes = outputs(state, re.escape(self.classifier) + r"\.")
        return {"name": self.network, "classes": classes or 1, **self.fields(state)}


def in_sequence(prefix: str, index: int = 0) -> Source:
    """A convolution at `index` of an `nn.Sequential`, with its batch norm next."""
    return Source(f"{prefix}.{index}", f"{prefix}.{index + 1}")


def has_key(pattern: str) -> Callable[[State], bool]:
    return lambda state: any(re.match(pattern, name) for name in state)


def outputs(state: State, pattern: str) -> int:
    """Returns the commonest first dimension among the matching keys, so that one wrong tensor does not mislead."""
    sizes = collections.Counter(len(value) for name, value in state.items() if value.ndim and re.match(pattern, name))
    return max(sizes, key=sizes.__getitem__, default=0)


def best_factor(found: Sequence[int], sizes: Callable[[float], Iterable[int]], candidates: Iterable[float]) -> float:
    """Returns the first candidate whose `sizes` agree most with those `found`."""
    best, most = 0.0, -1
    for factor in candidates:
        agreed = sum(a == b for a, b in zip(found, sizes(factor), strict=False))
        if agreed > most:
            best, most = factor, agreed
        if most == len(found):
            break
    return best


def decimals(low: float, high: float) -> Iterable[float]:
    """Yields the numbers in a range, the roundest first."""
    for scale in (1, 4, 10, 20, 100, 1000):
        yield from (n / scale for n in range(1, int(high * scale) + 1) if n / scale >= low)
