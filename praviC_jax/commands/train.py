"""`train`: fits a model, saves it in WORKDIR/model and evaluates it."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
from ml_collections import ConfigDict

from praviC_jax.commands.eval import report_on
from praviC_jax.commands.models import starting_model
from praviC_jax.commands.workdir import claim
from praviC_jax.datasets.catalogue import label_indices, load_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.datasets.windows import ClipCache
from praviC_jax.errors import require
from praviC_jax.evaluation.metrics import summarise
from praviC_jax.evaluation.predict import predict
from praviC_jax.model import Model
from praviC_jax.model_folder import load, save
from praviC_jax.records import build_record
from praviC_jax.training.clip_tasks import distil_task, early_exit_task
from praviC_jax.training.loop import Task, fit
from praviC_jax.training.options import TrainOptions

logger = logging.getLogger(__name__)

_VALIDATION_SCORES = ("accuracy", "accuracy_at_exit", "mean_exit_frame", "net")


def run(config: ConfigDict, workdir: Path) -> None:
    data, options = build_record(DataOptions, config.data), build_record(TrainOptions, config.train)
    clips = load_clips(data)
    training = [clip for clip in clips if clip.split == "train"]
    require(training, f"{data.root} has no training clips. Mark some as train, or leave the split column out.")
    unreadable = Unreadable(training, data.max_unreadable)
    folder, leads = workdir / "model", jax.process_index() == 0
    require(
        not config.model or Path(config.model).resolve() != folder.resolve(),
        f"Training would replace its own starting model, {folder}. Use a new --workdir.",
    )
    with claim(config, training, workdir) if leads else contextlib.nullcontext():
        if folder.exists():
            logger.info("This run has finished already; its model is in %s.", folder)
            model = load(folder, dtype=config.dtype or None)
        else:
            task = _task(config, training, data, options, unreadable)
            model = fit(_with_validation(task, clips, data, config.eval.batch_size), options, workdir)
            model = model if config.threshold is None else model.replace(threshold=config.threshold)
            if leads:
                save(model, folder)
                logger.info("Saved the model in %s.", folder)
        report_on(model, config, workdir, {"unreadable_in_training": unreadable.report()})


def _task(
    config: ConfigDict, clips: Sequence[Clip], data: DataOptions, options: TrainOptions, unreadable: Unreadable
) -> Task:
    start = starting_model(config)
    if options.loss != "distil":
        return early_exit_task(start, clips, data, options, unreadable)
    require(start.variables, "Distilling needs trained weights. Name them with --model or --config.weights.")
    teacher = load(options.teacher) if options.teacher else start.with_temporal("offline")
    return distil_task(start.with_temporal(config.temporal or "causal"), teacher, clips, data, options, unreadable)


def _with_validation(task: Task, clips: Sequence[Clip], data: DataOptions, batch_size: int) -> Task:
    if data.format == "unlabelled":
        return task
    label_indices(clips, task.model.classes)  # A label that the model lacks must fail now, not after training.
    validation = [clip for clip in clips if clip.split == "validation"]
    cache = ClipCache(data.cache_mb)

    def validate(model: Model) -> dict[str, float]:
        summary = summarise(predict(model, validation, data, batch_size, cache=cache), model.threshold)
        return {name: summary[name] for name in _VALIDATION_SCORES if summary[name] is not None}

    return dataclasses.replace(task, validate=validate) if validation else task
