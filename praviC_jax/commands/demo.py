"""`demo`: trains on generated clips, evaluates, streams one test clip and draws its scores."""

import copy
import logging
from pathlib import Path

from ml_collections import ConfigDict

from praviC_jax.commands import stream, train
from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.records import build_record

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    logger.info("This is the demo: a small X3D learns which way an object starts to move, in generated clips.")
    train.run(config, workdir)
    clip = next(clip for clip in load_clips(build_record(DataOptions, config.data)) if clip.split == "test")
    logger.info("Streaming a demo test clip whose label is %r.", clip.label)
    config = copy.deepcopy(config)
    config.update(model=str(workdir / "model"), sources=(str(clip.path),), overwrite=True)
    config.stream.plot = str(workdir / "scores.png")
    stream.run(config, workdir)
    logger.info("The demo's scores over time are drawn in %s, and its report is in %s.", config.stream.plot, workdir)
