"""Swish, in half the instructions that XLA spends on `tanh` or `exp` on a CPU."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from praviC_jax.layers.backend import on_cpu
from praviC_jax.shapes import Array

# A minimax fit of sigmoid(x) = 1/2 + x P(x²) / Q(x²), within 6e-9 up to the limit, where it is 1 in float32.
_LIMIT = np.float32(17)
_P = np.array([1.3768622e-11, 8.250563e-08, 5.50908e-05, 0.0083788745, 0.24999999], np.float32)
_Q = np.array([3.153729e-09, 5.211996e-06, 0.001624444, 0.116848774, 1.0], np.float32)


def swish(x: Array) -> Array:
    """`x * sigmoid(x)`."""
    if on_cpu():
        return _rational_swish(x.astype(jnp.float32)).astype(x.dtype)
    half = 0.5 * x
    return half + half * jnp.tanh(half)


@jax.custom_jvp
@jax.jit
def _rational_swish(x: Array) -> Array:
    x = lax.max(x, -_LIMIT)  # Or a large negative input would multiply the sigmoid's rounding error.
    return x * _sigmoid(x)


@_rational_swish.defjvp
def _tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (change,) = primals, tangents
    bounded = lax.clamp(-_LIMIT, x, _LIMIT)
    sigmoid = _sigmoid(bounded)
    return _rational_swish(x), change * (sigmoid + bounded * sigmoid * (1 - sigmoid))


def _sigmoid(x: Array) -> Array:
    """For inputs from `-_LIMIT` up."""
    x = lax.min(x, _LIMIT)
    square = x * x
    return 0.5 + x * _polynomial(_P, square) / _polynomial(_Q, square)


def _polynomial(coefficients: np.ndarray, x: Array) -> Array:
    """`jnp.polyval` would leave a loop, which XLA does not fuse."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = lax.add(lax.mul(total, x), coefficient)
    return total
