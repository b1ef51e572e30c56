"""`--mode=eval`: scores a model on one split, and writes the report."""

import logging
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from praviC_jax.datasets.catalogue import load_clips, read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import require
from praviC_jax.evaluation.metrics import summarise
from praviC_jax.evaluation.options import EvalOptions
from praviC_jax.evaluation.predict import predict
from praviC_jax.evaluation.report import describe, write_report
from praviC_jax.model import Model
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    from praviC_jax.commands.models import open_model

    report_on(open_model(config, workdir), config, workdir)


def report_on(model: Model, config: ConfigDict, workdir: Path, extra: dict[str, Any] | None = None) -> dict[str, Any]:
    """Evaluates `model` as `config` says, and returns the report with `extra` added. Process 0 writes it."""
    options, data = build_record(EvalOptions, config.eval), build_record(DataOptions, config.data)
    clips = _clips_to_score(data, options.split)
    if options.window:
        require(not model.offline, "An offline model has no sliding head. Set eval.window=0, or temporal=delayed.")
        model = model.replace(monitor=True, frames=options.window)
    predictions = predict(model, clips, data, options.batch_size)
    setting = {"split": options.split, "temporal": getattr(model.network, "temporal", None), "window": options.window}
    report = summarise(predictions, model.threshold) | setting | (extra or {})
    if jax.process_index() == 0:
        logger.info("%s", describe(report))
        write_report(report, predictions, workdir)
        logger.info("Wrote report.json, report.html and predictions.csv in %s.", workdir)
    return report


def _clips_to_score(data: DataOptions, split: str) -> list[Clip]:
    everything = read_clips(data) if split == "all" else load_clips(data)
    clips = [clip for clip in everything if split in ("all", clip.split)]
    hint = f"If the model has seen none of the data, eval.split=all scores all {len(everything)} clips."
    require(clips, f"The data's {split} split is empty. {hint}")
    require(
        all(clip.label is not None for clip in clips),
        "Evaluation needs a label on every clip. Label them, or use --mode=agreement, which needs none.",
    )
    if len(clips) < len(everything):
        logger.info("Scoring the %d clips of the %s split. %s", len(clips), split, hint)
    return clips
