"""`sweep`: trains over lambdas and seeds, each run in a folder of its own, and compares the results."""

import copy
import json
import logging
from pathlib import Path
from typing import Any

import jax
from jax.experimental import multihost_utils
from ml_collections import ConfigDict

from praviC_jax.commands import eval as evaluate
from praviC_jax.commands import train
from praviC_jax.commands.workdir import claim
from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError, require
from praviC_jax.evaluation.options import SweepOptions
from praviC_jax.evaluation.sweep import Run, Setting, describe
from praviC_jax.evaluation.sweep_report import write_sweep
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)

# A softmax model has no threshold of its own, but exits can be compared only at one.
_THRESHOLD = 0.5


def run(config: ConfigDict, workdir: Path) -> None:
    options = build_record(SweepOptions, config.sweep)
    require(config.train.loss != "distil", "Distilling has no lambda to sweep. Set train.loss to per_class or softmax.")
    require(config.train.loss != "per_frame", "Detection has no lambda to sweep. Use --mode=train.")
    settings = [Setting(config.train.loss, float(lam)) for lam in options.lambdas]
    settings += [Setting(options.baseline_loss, float(lam)) for lam in options.baseline_lambdas]
    plan = [(setting, seed) for seed in options.seeds for setting in dict.fromkeys(settings)]
    jobs = [(_config_for(config, setting, seed), workdir / setting.folder(seed)) for setting, seed in plan]
    if jax.process_index() == 0:
        _check_earlier_runs(jobs)

    runs = []
    for number, ((setting, seed), (job, folder)) in enumerate(zip(plan, jobs, strict=True), 1):
        logger.info("Run %d of %d: %s.", number, len(plan), folder.name)
        _finish(job, folder)
        runs.append(Run(setting, seed, _read(folder / "report.json"), _read(folder / "history.json")))
    if jax.process_index() == 0:
        logger.info("%s", describe(runs))
        write_sweep(runs, workdir)
        logger.info("The table and the plots are in %s.", workdir / "sweep.html")


def _config_for(config: ConfigDict, setting: Setting, seed: int) -> ConfigDict:
    job = copy.deepcopy(config)
    job.train.update(loss=setting.loss, lam=setting.lam, seed=seed)
    return job


def _check_earlier_runs(jobs: list[tuple[ConfigDict, Path]]) -> None:
    """Refuses runs made with another config or other clips now, and not after hours of training the rest."""
    clips = load_clips(build_record(DataOptions, jobs[0][0].data))
    training = [clip for clip in clips if clip.split == "train"]
    for job, folder in jobs:
        if folder.exists():
            with claim(job, training, folder):
                pass


def _finish(job: ConfigDict, folder: Path) -> None:
    """Trains unless that is done, and evaluates again only if the report answers another question."""
    if not (folder / "report.json").exists():
        train.run(job, folder)
        _wait_for_files()
    threshold = _THRESHOLD if job.threshold is None else job.threshold
    report = _read(folder / "report.json")
    if (report["threshold"], report["split"], report["window"]) != (threshold, job.eval.split, job.eval.window):
        job.update(model="", threshold=threshold)
        evaluate.run(job, folder)
        _wait_for_files()


def _wait_for_files() -> None:
    if jax.process_count() > 1:  # Process 0 writes what all of them read.
        multihost_utils.sync_global_devices("sweep")


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Remove its folder to make that run again.") from error
