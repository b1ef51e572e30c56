"""Optimisers and learning-rate schedules."""

from collections.abc import Sequence
from typing import Any

import jax
import optax

from praviC_jax.training.options import TrainOptions


def make_schedule(options: TrainOptions, steps_per_epoch: int) -> optax.Schedule:
    steps = options.epochs * steps_per_epoch
    warmup = min(round(options.warmup_epochs * steps_per_epoch), steps // 2)
    low, high = options.min_learning_rate, options.learning_rate
    if options.schedule == "cosine":
        return optax.warmup_cosine_decay_schedule(low, high, warmup, steps, low)
    return optax.warmup_constant_schedule(low, high, warmup) if warmup else optax.constant_schedule(high)


def plateau_factor(scores: Sequence[float], patience: int) -> float:
    """Returns what the rate has been cut by, given the validation scores so far."""
    factor, best, waited = 1.0, -float("inf"), 0
    for score in scores:
        waited = 0 if score > best else waited + 1
        best = max(best, score)
        if waited == patience:
            factor, waited = factor / 10, 0
    return factor


def make_optimiser(
    options: TrainOptions, steps_per_epoch: int, is_new: Any, head_steps: int
) -> optax.GradientTransformation:
    """For its first `head_steps`, it moves only the parameters that `is_new` marks."""
    decay = optax.add_decayed_weights(options.weight_decay, lambda params: jax.tree.map(lambda p: p.ndim > 1, params))
    if options.optimiser == "adamw":
        direction = optax.chain(optax.scale_by_adam(), decay)
    else:
        direction = optax.chain(decay, optax.scale(1 - options.dampening), optax.trace(options.momentum))
    if head_steps:
        # The body's moments wait as well. Fed zeros meanwhile, Adam would start it with steps several times too long.
        waiting = optax.conditionally_mask(direction, lambda step, **_: step >= head_steps)
        direction = optax.partition({True: direction, False: waiting}, is_new)
    return optax.chain(
        optax.clip_by_global_norm(options.clip_norm) if options.clip_norm else optax.identity(),
        direction,
        optax.scale_by_learning_rate(make_schedule(options, steps_per_epoch)),
    )
