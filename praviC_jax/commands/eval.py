"""`eval`: scores a model on one split, and writes the report."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from praviC_jax.commands.detection import report_frames
from praviC_jax.commands.held_out import held_out_clips, is_new_and_unsplit, with_model_length
from praviC_jax.commands.models import model_folder, open_model
from praviC_jax.datasets.catalogue import read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import require
from praviC_jax.evaluation.metrics import summarise
from praviC_jax.evaluation.options import EvalOptions
from praviC_jax.evaluation.predict import predict
from praviC_jax.evaluation.report import FILES, describe, write_report
from praviC_jax.model import Model
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    options, data = build_record(EvalOptions, config.eval), build_record(DataOptions, config.data)
    folder = model_folder(config, workdir)
    if options.split == "test" and is_new_and_unsplit(data, folder):
        options = dataclasses.replace(options, split="all")
    clips = clips_to_score(data, options.split, folder)
    model = open_model(config, workdir)  # After the data is found, since this may be a download.
    _report(model, clips, data if model.detects else with_model_length(data, model), options, workdir, {})


def report_on(model: Model, config: ConfigDict, workdir: Path, extra: dict[str, Any] | None = None) -> dict[str, Any]:
    """Evaluates the model trained in `workdir`, and returns the report with `extra` added. Process 0 writes it."""
    options, data = build_record(EvalOptions, config.eval), build_record(DataOptions, config.data)
    return _report(model, clips_to_score(data, options.split), data, options, workdir, extra or {})


def clips_to_score(data: DataOptions, split: str, folder: Path | None = None) -> list[Clip]:
    """Returns the clips of `eval.split`, which must be new to the model in `folder` if that is given."""
    if split == "all":
        return read_clips(data)
    clips = held_out_clips(data, split, folder)
    require(clips, f"The data's {split} split is empty. Choose another with eval.split, or all.")
    return clips


def _report(
    model: Model, clips: Sequence[Clip], data: DataOptions, options: EvalOptions, workdir: Path, extra: dict[str, Any]
) -> dict[str, Any]:
    require(
        all(clip.label is not None for clip in clips),
        "Evaluation needs a label on every clip. Label them, or use --mode=agreement, which needs none.",
    )
    require(
        Path(data.root).resolve() not in [(workdir / name).resolve() for name in FILES],
        f"The report would replace the manifest {data.root}. Rename that, or use another --workdir.",
    )
    if model.detects:
        return report_frames(model, clips, data, options, workdir, extra)
    if options.window:
        require(not model.offline, "An offline model has no sliding head. Use eval.window=0, or temporal=delayed.")
        model = model.replace(monitor=True, frames=options.window)
    predictions = predict(model, clips, data, options.batch_size)
    setting = {"split": options.split, "temporal": getattr(model.network, "temporal", None), "window": options.window}
    report = setting | summarise(predictions, model.threshold) | extra
    if jax.process_index() == 0:
        logger.info("%s", describe(report))
        write_report(report, predictions, workdir)
        logger.info("The full report is %s.", workdir / "report.html")
    return report
