"""Eq. 7 and 8, per clip. A label of -1 is background, or the negative of a one-class model."""

import jax
import jax.numpy as jnp
import optax

from praviC_jax.early_exit.probability import normalised_exit_time, peak
from praviC_jax.shapes import Array, ArrayLike, Bool, Float, Int

Logits = Float[Array, "steps batch classes"]
Real = Bool[Array, "steps batch"]
PerClip = Float[Array, "batch"]

# Keeps the logarithm finite at lambda = 0.
_FLOOR = 1e-6


def per_class_loss(logits: Logits, labels: Int[Array, "batch"], real: Real, lam: ArrayLike) -> tuple[PerClip, PerClip]:
    """Returns Eq. 7, summed over each class against the rest, and the label's NET. One class gives the binary loss."""
    targets = jax.nn.one_hot(labels, logits.shape[-1])
    entropy = optax.sigmoid_binary_cross_entropy(peak(logits, real[..., None]), targets).sum(-1)
    net = normalised_exit_time((jax.nn.log_sigmoid(logits) * targets).sum(-1), real)
    return entropy + (labels >= 0) * _lateness(net, lam), net


def softmax_loss(logits: Logits, labels: Int[Array, "batch"], real: Real, lam: ArrayLike) -> tuple[PerClip, PerClip]:
    """Returns Eq. 8, as cross-entropy over each class's peak logit, and the predicted class's NET."""
    peaks = peak(logits, real[..., None])
    entropy = optax.softmax_cross_entropy(peaks, jax.nn.one_hot(labels, logits.shape[-1]))
    predicted = jax.nn.one_hot(peaks.argmax(-1), logits.shape[-1])
    net = normalised_exit_time((jax.nn.log_softmax(logits) * predicted).sum(-1), real)
    return entropy + _lateness(net, lam), net


def _lateness(net: PerClip, lam: ArrayLike) -> PerClip:
    return jnp.log(jnp.maximum(lam + (1 - lam) * net, _FLOOR))


def ramp(target: float, progress: ArrayLike) -> Array:
    """Returns lambda at `progress` from 0 to 1. A network that is hurried from the start may never learn."""
    return 1 + (target - 1) * jnp.clip(3 * progress - 1, 0, 1)


LOSSES = {"per_class": per_class_loss, "softmax": softmax_loss}
SCORES = {"per_class": "sigmoid", "softmax": "softmax"}
