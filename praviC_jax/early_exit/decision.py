"""The decision rule: exit at the first prediction in which a score reaches the threshold."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from praviC_jax.labels import NO_LABEL
from praviC_jax.layers.context import select
from praviC_jax.shapes import Array, Bool, Float, Int


class Output(NamedTuple):
    """What a model says after one frame. Between fresh predictions, the last one is held.

    `label` is `NO_LABEL` before the first prediction, and while a one-class model's answer is negative.
    """

    logits: Float[Array, "batch classes"]
    scores: Float[Array, "batch classes"]
    fresh: Bool[Array, "batch"]
    decided: Bool[Array, "batch"]
    label: Int[Array, "batch"]
    exit_frame: Int[Array, "batch"]


class Verdict(NamedTuple):
    """All that the rule remembers about each stream."""

    output: Output
    peak: Float[Array, "batch"]  # The highest log score so far.


def log_scores(logits: Float[Array, "... classes"], score: str) -> Float[Array, "... classes"]:
    """Returns the logarithm of the `sigmoid` or `softmax` scores."""
    return jax.nn.log_sigmoid(logits) if score == "sigmoid" else jax.nn.log_softmax(logits)


def no_verdict(batch: int, classes: int) -> Verdict:
    """Returns the verdict of streams that have seen nothing."""

    def full(value: float, dtype: type, *shape: int) -> Array:
        return jnp.full((batch, *shape), value, dtype)

    logits, scores = (full(0, jnp.float32, classes) for _ in range(2))
    output = Output(logits, scores, full(0, bool), full(0, bool), full(NO_LABEL, jnp.int32), full(-1, jnp.int32))
    return Verdict(output, full(-jnp.inf, jnp.float32))


@dataclasses.dataclass(frozen=True)
class Rule:
    """With `latch`, the label is the class with the highest score so far, until the exit fixes it.

    Without, the label is the best class now and nothing exits. A `threshold` of `None` never exits either.
    """

    score: str
    threshold: float | None
    latch: bool = True

    def update(
        self,
        verdict: Verdict,
        logits: Float[Array, "batch classes"],
        fresh: Bool[Array, "batch"],
        frame: Int[Array, "batch"],
    ) -> Verdict:
        """Takes in the logits of the `fresh` streams, which are at `frame`."""
        last = verdict.output
        logs = log_scores(logits, self.score)
        scores, top, best = jnp.exp(logs), logs.max(-1), logits.argmax(-1).astype(jnp.int32)
        reached = jnp.zeros_like(fresh) if self.threshold is None else scores.max(-1) >= self.threshold
        if logits.shape[-1] == 1 and self.threshold is not None:
            best = jnp.where(reached, best, NO_LABEL)
        exits = reached & ~last.decided & self.latch
        leads = exits | ((top > verdict.peak) & ~last.decided) | (not self.latch)
        label, exit_frame = jnp.where(leads, best, last.label), jnp.where(exits, frame, last.exit_frame)
        output = Output(logits, scores, fresh, last.decided | exits, label, exit_frame)
        held = verdict._replace(output=last._replace(fresh=fresh))
        return select(fresh, Verdict(output, jnp.maximum(top, verdict.peak)), held)
