"""The tasks that train a CNN on clips: early exit, and distillation."""

import contextlib
from collections.abc import Callable, Generator, Sequence

import jax
import numpy as np

from praviC_jax.datasets.catalogue import class_names, label_indices
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable, training_batches
from praviC_jax.early_exit.loss import SCORES
from praviC_jax.errors import require
from praviC_jax.labels import BACKGROUND, NO_LABEL
from praviC_jax.model import Model
from praviC_jax.training.heads import with_new_head
from praviC_jax.training.loop import Task
from praviC_jax.training.objectives import Distil, EarlyExit
from praviC_jax.training.options import TrainOptions
from praviC_jax.training.step import Arrays


def early_exit_task(
    start: Model, clips: Sequence[Clip], data: DataOptions, options: TrainOptions, unreadable: Unreadable
) -> Task:
    """Trains `start` on `clips`. It keeps its head only if that has the same classes and kind of score."""
    classes, score = class_names(clips, data), SCORES[options.loss]
    model, is_new = start, None
    fits = start.score == score and set(classes) == set(start.classes)
    keeps_head = bool(start.variables) and fits and not options.new_head
    labels = label_indices(clips, start.classes if keeps_head else classes)
    saw_background = bool((labels == NO_LABEL).any())
    require(
        score == "sigmoid" or not saw_background,
        f"The softmax loss cannot learn from {BACKGROUND} clips or a binary task. Use train.loss=per_class.",
    )
    if not keeps_head:
        shares = np.bincount(labels[labels != NO_LABEL], minlength=len(classes)) / len(labels)
        model, is_new = with_new_head(start, classes, score, shares, options.seed)
    model = _as_trained(model, data).replace(saw_background=saw_background)
    prefix = norm_prefix(start, data, options)
    objective = EarlyExit(model.replace(variables=None), prefix, options.loss, options.lam, options.ramp)
    return Task(model, objective, len(clips), _batches(model, clips, labels, data, options, unreadable), is_new=is_new)


def distil_task(
    student: Model,
    teacher: Model,
    clips: Sequence[Clip],
    data: DataOptions,
    options: TrainOptions,
    unreadable: Unreadable,
) -> Task:
    """Trains `student` to give the teacher's answers. The clips' labels, if any, are not read."""
    require(
        (student.classes, student.score, student.size) == (teacher.classes, teacher.score, teacher.size),
        "The teacher must have the student's classes, kind of score and frame size.",
    )
    # Nothing in this loss keeps early scores below a threshold, so the student gets none.
    model = _as_trained(student, data).replace(threshold=None)
    objective = Distil(teacher, model.replace(variables=None), norm_prefix(student, data, options))
    labels = np.full(len(clips), NO_LABEL)
    return Task(model, objective, len(clips), _batches(model, clips, labels, data, options, unreadable))


def _as_trained(model: Model, data: DataOptions) -> Model:
    # A threshold that was calibrated for the old weights says nothing about the new ones.
    return model.replace(
        threshold=0.5 if model.score == "sigmoid" else None, frames=data.frames, monitor=False, per_frame=False
    )


def norm_prefix(start: Model, data: DataOptions, options: TrainOptions) -> int | None:
    """Returns the number of frames that batch norm measures, or `None` to keep it frozen."""
    frozen = options.norm == "frozen" or (options.norm == "auto" and start.variables)
    return None if frozen else options.prefix_frames or data.frames


def _batches(
    model: Model,
    clips: Sequence[Clip],
    labels: np.ndarray,
    data: DataOptions,
    options: TrainOptions,
    unreadable: Unreadable,
) -> Callable[[int], Generator[Arrays, None, None]]:
    def from_step(step: int) -> Generator[Arrays, None, None]:
        batches = training_batches(
            clips,
            labels,
            model.preprocessing,
            data,
            batch_size=options.batch_size,
            seed=options.seed,
            start_step=step,
            shard=(jax.process_index(), jax.process_count()),
        )
        with contextlib.closing(batches):
            for batch in batches:
                unreadable.add(batch)
                yield {"video": batch.video, "length": batch.length, "label": batch.label}

    return from_step
