"""`train`: fits a model, saves it in WORKDIR/model and evaluates it."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
from ml_collections import ConfigDict

from praviC_jax.commands import detection
from praviC_jax.commands.agreement import compare
from praviC_jax.commands.eval import clips_to_score, report_on
from praviC_jax.commands.held_out import with_model_length
from praviC_jax.commands.models import starting_model
from praviC_jax.commands.workdir import claim, read_unreadable, recording_unreadable
from praviC_jax.datasets.catalogue import label_indices, load_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.fingerprints import fingerprints
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable
from praviC_jax.datasets.windows import ClipCache
from praviC_jax.errors import require
from praviC_jax.evaluation.metrics import summarise
from praviC_jax.evaluation.options import EvalOptions
from praviC_jax.evaluation.predict import predict
from praviC_jax.evaluation.tables import write_json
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
    start, teacher = starting_model(config), None
    if start.network.detects or options.loss == "per_frame":
        task, unreadable = detection.training_task(start, clips, data, options, build_record(EvalOptions, config.eval))
    elif options.loss == "distil":
        require(start.variables, "Distilling needs trained weights. Name them with --model or --config.weights.")
        teacher = load(options.teacher) if options.teacher else start.with_temporal("offline")
        data = dataclasses.replace(data, frames=with_model_length(data, start).eval_frames or data.frames)
        task = distil_task(
            start.with_temporal(config.temporal or "causal"), teacher, training, data, options, unreadable
        )
    else:
        task = early_exit_task(start, training, data, options, unreadable)
    labelled = data.format != "unlabelled"
    if labelled and not task.model.detects:
        task = _with_validation(task, clips, data, config.eval.batch_size)

    with claim(config, training, workdir) if leads else contextlib.nullcontext():
        if folder.exists():
            logger.info("This run has finished already; its model is in %s.", folder)
            model = load(folder, threshold=config.threshold, dtype=config.dtype or None)
        else:
            with recording_unreadable(unreadable, workdir) if leads else contextlib.nullcontext():
                model = fit(task, options, workdir)
            model = model if config.threshold is None else model.replace(threshold=config.threshold)
            if leads:
                save(model, folder, trained_on=fingerprints(training))
                logger.info("Saved the model in %s.", folder)
        report: dict[str, object] = {"unreadable_in_training": read_unreadable(workdir)}
        if teacher:
            held_out = clips_to_score(data, config.eval.split)
            report |= {"agreement": compare(model, teacher, held_out, data, config, workdir, config.eval.split)}
        if labelled:
            report_on(model, config, workdir, report)
        elif leads:
            write_json(workdir / "report.json", report)


def _with_validation(task: Task, clips: Sequence[Clip], data: DataOptions, batch_size: int) -> Task:
    label_indices(clips, task.model.classes)  # A label that the model lacks must fail now, not after training.
    validation = [clip for clip in clips if clip.split == "validation"]
    cache = ClipCache(data.cache_mb)

    def validate(model: Model) -> dict[str, float]:
        summary = summarise(predict(model, validation, data, batch_size, cache=cache), model.threshold)
        return {name: summary[name] for name in _VALIDATION_SCORES if summary[name] is not None}

    return dataclasses.replace(task, validate=validate) if validation else task
