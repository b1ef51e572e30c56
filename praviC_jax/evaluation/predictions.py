"""What is kept of a model's outputs on many clips: enough to replay its decisions at any threshold."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from praviC_jax.datasets.clips import Clip
from praviC_jax.early_exit.decision import log_scores
from praviC_jax.early_exit.probability import normalised_exit_time, peak
from praviC_jax.labels import BACKGROUND, NO_LABEL
from praviC_jax.shapes import Array, Bool, Float, Int

PerClip = Int[np.ndarray, "clips"]


class Digest(NamedTuple):
    """Each clip's logits, reduced to a size that does not depend on the number of classes."""

    top: Float[np.ndarray, "clips steps"]  # The best score. -inf on padding.
    best: Int[np.ndarray, "clips steps"]  # Its class.
    predicted: PerClip  # The class with the highest peak score.
    log_peak: Float[np.ndarray, "clips"]  # The logarithm of that score, which saturates later than the score does.
    rivals: PerClip  # How many other classes peak at least as high as the label.
    net: Float[np.ndarray, "clips"]  # Of the predicted class.


def digest(
    logits: Float[Array, "steps clips classes"],
    real: Bool[Array, "steps clips"],
    labels: Int[Array, "clips"],
    score: str,
) -> Digest:
    """Reduces logits on the device. Ties go as they do in `Rule`: to the first step, then to the first class."""
    logs = log_scores(logits, score)
    clips = jnp.arange(len(labels))
    top, best = jnp.where(real, logs.max(-1), -jnp.inf), logits.argmax(-1)
    predicted = best[top.argmax(0), clips]
    peaks = peak(logs, real[..., None])
    rivals = (peaks >= peaks[clips, labels][:, None]).sum(-1) - 1
    net = normalised_exit_time(logs[:, clips, predicted], real)
    return Digest(jnp.where(real, jnp.exp(top), -jnp.inf).T, best.T, predicted, top.max(0), rivals, net)  # type: ignore[arg-type]


class Decisions(NamedTuple):
    """What a stream would have said by the end of each clip."""

    answer: PerClip
    decided: Bool[np.ndarray, "clips"]
    exit_frame: PerClip  # The last frame, if undecided.
    correct: Bool[np.ndarray, "clips"]  # A background clip is right only if nothing fires.


@dataclasses.dataclass(frozen=True, eq=False)
class Predictions:
    """A model's outputs on the clips that could be read, in their order.

    Attributes:
        labels: `NO_LABEL` for background, for a one-class model's negatives, and for unlabelled clips.
        lengths: Each clip's real frames.
        stride: Frames from one step to the next, or `None` if the only answer comes at the last frame.
        unreadable: The `path` and `cause` of each clip that is missing from `clips`.
    """

    clips: Sequence[Clip]
    labels: PerClip
    lengths: PerClip
    digest: Digest
    classes: tuple[str, ...]
    fps: float
    stride: int | None
    unreadable: Sequence[dict[str, str]] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def binary(self) -> bool:
        return len(self.classes) == 1

    @property
    def net(self) -> Float[np.ndarray, "clips"]:
        """The normalised exit time. A model that must wait for the last frame has 1."""
        return self.digest.net if self.stride else np.ones(len(self))

    @functools.cached_property
    def peak_answer(self) -> PerClip:
        """The top-1 of the peak scores."""
        return self._top1(self.digest.predicted, self.digest.top.max(1))

    @functools.cached_property
    def last_answer(self) -> PerClip:
        """The top-1 of the scores at the last frame."""
        return self.answer_at(self.lengths - 1)

    def answer_at(self, frame: int | PerClip) -> PerClip:
        """The top-1 of the scores that stand at `frame`, or at its end for a clip that is shorter."""
        step = np.minimum(frame, self.lengths - 1) // self.stride if self.stride else 0
        clips = np.arange(len(self))
        return self._top1(self.digest.best[clips, step], self.digest.top[clips, step])

    def decide(self, threshold: float | None) -> Decisions:
        """Replays `Rule` on every clip."""
        reached = self.digest.top >= np.float32(np.inf if threshold is None else threshold)
        clips, step = np.arange(len(self)), reached.argmax(1)
        decided = reached[clips, step]
        at_end = NO_LABEL if self.binary and threshold is not None else self.digest.predicted
        answer = np.where(decided, self.digest.best[clips, step], at_end)
        exit_frame = np.where(decided, step * self.stride, self.lengths - 1) if self.stride else self.lengths - 1
        if not self.binary:  # Background has no score of its own, so silence is its answer.
            answer = np.where((self.labels == NO_LABEL) & ~decided, NO_LABEL, answer)
        return Decisions(answer, decided, exit_frame, answer == self.labels)

    def names(self, labels: PerClip) -> list[str]:
        """The class names for labels or answers."""
        return [BACKGROUND if label == NO_LABEL else self.classes[label] for label in labels.tolist()]

    def _top1(self, best: PerClip, score: Float[np.ndarray, "clips"]) -> PerClip:
        # A single logit stands for two classes.
        return np.where(score >= 0.5, best, NO_LABEL) if self.binary else best
