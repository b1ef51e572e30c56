"""`calibrate`: chooses a threshold with a bounded risk, and stores it in the model folder."""

import dataclasses
import logging
from pathlib import Path

import jax
from ml_collections import ConfigDict

from praviC_jax.commands.held_out import held_out_clips, shared_video, training_settings, with_model_length
from praviC_jax.commands.models import model_folder, open_model
from praviC_jax.datasets.catalogue import load_clips, read_clips
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.fingerprints import fingerprints
from praviC_jax.datasets.options import DataOptions
from praviC_jax.early_exit.calibration import require_enough
from praviC_jax.errors import require
from praviC_jax.evaluation.options import CalibrateOptions
from praviC_jax.evaluation.predict import predict
from praviC_jax.evaluation.risks import calibrate, sample_for
from praviC_jax.evaluation.tables import write_json
from praviC_jax.model_folder import load, save_settings, write_videos
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    options, data = build_record(CalibrateOptions, config.calibrate), build_record(DataOptions, config.data)
    folder = model_folder(config, workdir)
    stored, model = load(folder), open_model(config, workdir)
    require(
        (model.network, model.preprocessing) == (stored.network, stored.preprocessing),
        f"A threshold found with another temporal mode or mask would not hold for {folder}. Leave those unset.",
    )
    binary = len(model.classes) == 1
    risk = options.risk if options.risk != "auto" else "false_alarm" if binary else "early_error"
    require(
        risk != "early_error" or not (binary or model.offline),
        "A one-class or offline model has no early errors to bound. Set calibrate.risk to false_alarm or miss.",
    )
    schedule = training_settings(folder).get("train.schedule", config.train.schedule)
    clips = _unseen_clips(data, options, folder, validation_steered=schedule == "plateau")
    sample = sample_for(risk, clips, model.classes, options.seed)
    require_enough(len(sample), options.alpha, options.delta)

    predictions = predict(model, sample, with_model_length(data, model), config.eval.batch_size)
    found = calibrate(predictions, risk, options.alpha, options.delta)
    if jax.process_index() != 0:
        return
    frames = int(predictions.lengths.max())
    record = dataclasses.asdict(options) | found._asdict() | {"risk": risk, "previous_threshold": stored.threshold}
    record |= {"frames": frames, "fps": model.fps, "unreadable": predictions.unreadable}
    write_json(workdir / "calibration.json", record)
    write_videos(folder, "calibrated", fingerprints(sample))
    save_settings(stored.replace(threshold=found.threshold), folder)
    logger.info(
        "%s",
        f"The threshold of {folder} is now {found.threshold} (it was {stored.threshold}). There, {found.errors} of "
        f"{found.clips} independent clips go wrong, so with confidence {1 - options.delta:g} the {risk} rate is at "
        f"most {options.alpha:g}. That holds for clips like these, of up to {frames} frames at {model.fps:g} fps, and "
        "not for monitoring.",
    )


def _unseen_clips(data: DataOptions, options: CalibrateOptions, folder: Path, validation_steered: bool) -> list[Clip]:
    if not options.manifest:
        require(
            not validation_steered,
            "The plateau schedule steered training by the validation clips, so they cannot give a guarantee. "
            "Give other clips as calibrate.manifest.",
        )
        clips = held_out_clips(data, options.split, folder)
        require(clips, "The data has no validation clips. Give clips for calibration as calibrate.manifest.")
    else:
        clips = read_clips(dataclasses.replace(data, root=options.manifest, format="auto"))
        taken = ("train", "test", "validation") if validation_steered else ("train", "test")
        used = [clip for clip in [*clips, *(load_clips(data) if data.root else [])] if clip.split in taken]
        shared = shared_video(clips, used)
        require(
            shared is None,
            f"The video {shared}, or its group, belongs to the {' or '.join(taken)} split. "
            f"Remove it from {options.manifest}.",
        )
    require(all(clip.label is not None for clip in clips), "Calibration needs a label on every clip. Label them.")
    return clips
