"""What differs from one back end to another."""

import functools
from typing import TypeVar

import jax
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

Tree = TypeVar("Tree")

WIDEST_MULTIPLE = 16


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@functools.cache
def channel_multiple() -> int:
    """The number of channels that fill a vector register: 16 on a CPU with AVX-512, and else 8."""
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return WIDEST_MULTIPLE if on_cpu() and {"AVX512F", "X86_V4"} & set(extensions) else 8


def default_dtype() -> str:
    """Reduced precision pays on accelerators only."""
    return "float32" if on_cpu() else "bfloat16"


def materialise(tree: Tree) -> Tree:
    """Makes XLA compute these arrays once, into memory, and not again inside each loop that reads them."""
    if not on_cpu():
        return lax.optimization_barrier(tree)
    # JAX 0.10 drops barriers before it fuses loops for a CPU, but it cannot fuse across a call.
    with set_xla_metadata(inlineable="false"):
        return _identity(tree)


_identity = jax.jit(lambda tree: tree)
