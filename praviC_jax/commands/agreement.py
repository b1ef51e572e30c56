"""`agreement`: measures, on unlabelled videos, how often a causal model answers as its offline self does."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from praviC_jax.commands.eval import clips_to_score
from praviC_jax.commands.held_out import with_model_length
from praviC_jax.commands.models import model_folder, open_model
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.windows import ClipCache
from praviC_jax.errors import require
from praviC_jax.evaluation.agreement import agreement_figure, describe, measure_agreement
from praviC_jax.evaluation.figures import png
from praviC_jax.evaluation.predict import predict
from praviC_jax.evaluation.tables import write_bytes, write_json
from praviC_jax.model import Model
from praviC_jax.model_folder import load
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    model, teacher = open_model(config, workdir), config.train.teacher
    reference = load(teacher, dtype=config.dtype or None) if teacher else model.with_temporal("offline")
    require(reference.classes == model.classes, f"The teacher {teacher} must have the model's classes.")
    model = model.with_temporal("causal") if model.offline else model

    data = with_model_length(build_record(DataOptions, config.data), model)
    if data.format == "auto" and not teacher:
        data = dataclasses.replace(data, format="unlabelled")
    # A student agrees more on the videos that it was distilled on, so it is measured on those that were held out.
    split = config.eval.split if teacher else "all"
    clips = clips_to_score(data, split, model_folder(config, workdir))
    compare(model, reference, clips, data, config, workdir, split)


def compare(
    model: Model,
    reference: Model,
    clips: Sequence[Clip],
    data: DataOptions,
    config: ConfigDict,
    workdir: Path,
    split: str,
) -> dict[str, Any]:
    """Measures the agreement on `clips`, which are the given split, and reports it."""
    clips = [dataclasses.replace(clip, label=None) for clip in clips]
    cache = ClipCache(data.cache_mb)
    report = {
        "temporal": getattr(model.network, "temporal", "causal"),
        "reference_temporal": getattr(reference.network, "temporal", "causal"),
        "teacher": config.train.teacher or None,
        "split": split,
        **measure_agreement(*(predict(m, clips, data, config.eval.batch_size, cache) for m in (model, reference))),
    }
    if jax.process_index() == 0:
        logger.info("%s", describe(report))
        write_bytes(workdir / "agreement.png", png(agreement_figure(report)))
        write_json(workdir / "agreement.json", report)
        logger.info("Wrote agreement.json and agreement.png in %s.", workdir)
    return report
