"""`export`: writes the model's step to WORKDIR/export, in a form that runs with JAX alone."""

import logging
from pathlib import Path

from ml_collections import ConfigDict

from praviC_jax.commands.models import open_model
from praviC_jax.records import build_record
from praviC_jax.serving.export import export
from praviC_jax.serving.options import StreamOptions

logger = logging.getLogger(__name__)


def run(config: ConfigDict, workdir: Path) -> None:
    options = build_record(StreamOptions, config.stream)
    model = open_model(config, workdir).replace(monitor=options.mode == "monitor")
    export(model, workdir / "export", batch=options.export_batch, overwrite=config.overwrite)
    logger.info("The exported step is in %s.", workdir / "export")
