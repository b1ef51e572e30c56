"""The training loop, which serves every task and resumes by itself."""

import contextlib
import dataclasses
import json
import logging
import sys
import threading
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from tensorboardX import SummaryWriter
from tqdm import tqdm

from praviC_jax.errors import require
from praviC_jax.files import replace_file
from praviC_jax.layers.backend import on_cpu
from praviC_jax.model import Model
from praviC_jax.networks.causality import check_streams
from praviC_jax.stopping import finishing_on_signal
from praviC_jax.training.checkpoints import restore_checkpoint, save_checkpoint
from praviC_jax.training.optimisers import make_optimiser, plateau_factor
from praviC_jax.training.options import TrainOptions
from praviC_jax.training.step import Arrays, Objective, Stepper, Sums, TrainState, unreplicate

logger = logging.getLogger(__name__)

# An accelerator is waited for only this often, so that the host can run ahead of it.
_STEPS_AHEAD = 10


@dataclasses.dataclass(frozen=True)
class Task:
    """What to train.

    Attributes:
        model: The starting weights, with the finished model's settings.
        examples: The number of examples in an epoch.
        batches: Gives this host's part of each batch, from the given step on, for ever.
        validate: Scores a model. The first score is the one that `plateau` watches; higher is better.
        is_new: If some parameters are new and the rest pretrained, a tree of booleans that marks the new ones.
    """

    model: Model
    objective: Objective
    examples: int
    batches: Callable[[int], Generator[Arrays, None, None]]
    validate: Callable[[Model], dict[str, float]] | None = None
    is_new: Any = None


def fit(task: Task, options: TrainOptions, workdir: Path) -> Model:
    """Trains from the newest checkpoint in `workdir`, if any, and returns the last step's model."""
    require(task.validate or options.schedule != "plateau", "The plateau schedule needs labelled validation clips.")
    check_streams(task.model.network, task.model.size)
    run = _Run(task, options, workdir)
    progress = run.progress
    pending: list[Sums] = []
    last_save, stop = time.monotonic(), threading.Event()
    with (
        finishing_on_signal(stop.set),
        contextlib.closing(task.batches(progress.step)) as batches,
        _progress_bar(run) as bar,
        SummaryWriter(str(workdir / "tensorboard"), purge_step=progress.step + 1, write_to_disk=run.leads) as writer,
    ):
        for step in range(progress.step + 1, run.steps + 1):
            pending.append(run.update(next(batches), step - 1))
            bar.update()
            ends_epoch = step % run.steps_per_epoch == 0
            # On several CPU devices, steps that queue up can deadlock in their sum.
            if not (ends_epoch or on_cpu() or len(pending) == _STEPS_AHEAD):
                continue
            run.tally(pending)
            pending.clear()
            if ends_epoch:
                record = run.close_epoch()
                for name, value in record.items():
                    writer.add_scalar(name, value, step)
                shown = [name for name in record if name == "loss" or name.startswith("validation/")][:3]
                bar.set_postfix({name: record[name] for name in shown}, refresh=False)
            overdue = time.monotonic() - last_save >= options.checkpoint_seconds
            overdue, stopping = _on_any_host(overdue, stop.is_set())
            if overdue or stopping or step == run.steps:
                run.save()
                last_save = time.monotonic()
            if stopping:
                bar.close()
                logger.info("Stopped after step %d, which is saved. The same command resumes.", step)
                raise KeyboardInterrupt
    run.write_history()
    return run.model()


class _Run:
    def __init__(self, task: Task, options: TrainOptions, workdir: Path) -> None:
        self.task, self.options, self.workdir = task, options, workdir
        self.leads = jax.process_index() == 0
        self.steps_per_epoch = -(-task.examples // options.batch_size)
        self.steps = options.epochs * self.steps_per_epoch
        head_steps = self.steps // 5 if options.head_epochs < 0 else options.head_epochs * self.steps_per_epoch
        self.head_steps = 0 if task.is_new is None else head_steps
        optimiser = make_optimiser(options, self.steps_per_epoch, task.is_new, self.head_steps)
        params, stats = task.model.variables["params"], task.model.variables.get("batch_stats", {})
        fresh = TrainState(params, stats, jax.jit(optimiser.init)(params))
        state, self.progress = restore_checkpoint(workdir / "checkpoints", fresh)
        if self.progress.step:
            logger.info("Resuming after step %d of %d.", self.progress.step, self.steps)
        self.stepper = Stepper(
            state, task.objective, optimiser, seed=options.seed, accumulate=options.accumulate, is_new=task.is_new
        )

    def update(self, batch: Arrays, step: int) -> Sums:
        return self.stepper(batch, step, step / self.steps, self._rate_factor(), step < self.head_steps)

    def tally(self, results: list[Sums]) -> None:
        """Waits for the given steps, and counts them as done."""
        for sums in unreplicate(results):
            self.progress.step += 1
            require(
                sums.pop("finite"),
                f"The loss or the weights are not finite at step {self.progress.step}; earlier checkpoints are kept. "
                "Lower train.learning_rate or set train.clip_norm, in a new --workdir.",
            )
            for name, value in sums.items():
                self.progress.sums[name] = self.progress.sums.get(name, 0.0) + float(value)

    def close_epoch(self) -> dict[str, float]:
        """Validates if that is due, and returns the epoch's record."""
        progress, every = self.progress, self.options.validate_every
        epoch, count = progress.step // self.steps_per_epoch, max(progress.sums.pop("count"), 1)
        record = {"step": progress.step, "epoch": epoch} | {name: x / count for name, x in progress.sums.items()}
        if self.task.validate and every and (epoch % every == 0 or progress.step == self.steps):
            record |= {f"validation/{name}": value for name, value in self.task.validate(self.model()).items()}
        progress.sums = {}
        progress.history.append(record)
        self.write_history()
        return record

    def model(self) -> Model:
        params, stats, _ = self.stepper.state
        return self.task.model.replace(variables={"params": params} | ({"batch_stats": stats} if stats else {}))

    def save(self) -> None:
        if self.leads:
            save_checkpoint(self.workdir / "checkpoints", self.stepper.state, self.progress)

    def write_history(self) -> None:
        if self.leads:
            with replace_file(self.workdir / "history.json") as partial:
                partial.write_text(json.dumps(self.progress.history, indent=1))

    def _rate_factor(self) -> float:
        if self.options.schedule != "plateau":
            return 1.0
        validations = ([x for name, x in r.items() if name.startswith("validation/")] for r in self.progress.history)
        return plateau_factor([scores[0] for scores in validations if scores], self.options.patience)


def _progress_bar(run: _Run) -> tqdm:
    seconds = 0.1 if sys.stderr.isatty() else 10  # A log file keeps every update.
    return tqdm(None, "Training", run.steps, initial=run.progress.step, mininterval=seconds, disable=not run.leads)


def _on_any_host(*flags: bool) -> np.ndarray:
    return multihost_utils.process_allgather(np.array(flags)).any(0) if jax.process_count() > 1 else np.array(flags)
