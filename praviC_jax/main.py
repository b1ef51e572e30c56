"""Train, evaluate and run streaming video models that decide early.

examples:
  python -m praviC_jax.main --config=configs/demo.py
  python -m praviC_jax.main --config=configs/kinetics_x3d.py --mode=train --config.data.root=clips.csv --workdir=run
  python -m praviC_jax.main --model=run/model --source=clip.mp4
"""

import argparse
import gc
import importlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ml_collections import ConfigDict

from praviC_jax.commands.config import check_values, default_config, load_config, override, settings
from praviC_jax.errors import InputError, require
from praviC_jax.memory import keep_freed_memory
from praviC_jax.serving.display import printable

MODES = ("train", "eval", "stream", "calibrate", "sweep", "export", "agreement", "demo")

logger = logging.getLogger("praviC_jax")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, super().format(record).split("\n")))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "python -m praviC_jax.main",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--config", metavar="FILE", help="a config file; --config.a.b=VALUE changes one of its settings")
    add("--mode", choices=MODES, help="what to do (default: stream if there is a source, else the config's mode)")
    add("--workdir", metavar="DIR", type=Path, help="where results go (default: runs/ and the config's name)")
    add("--model", metavar="DIR", help="a model folder, which replaces the config's weights")
    add("--source", action="append", default=[], help="a file, camera, address or - to stream; may be repeated")
    add("--threshold", metavar="P", type=float, help="the score at which to exit, in place of the model's")
    add("--overwrite", action="store_true", help="allow an export, plot or video to replace an earlier one")
    add("--coordinator", metavar="HOST:PORT", help="for several hosts: the first one's address, or auto")
    add("--processes", metavar="N", type=int, help="the number of hosts")
    add("--process", metavar="I", type=int, help="this host's number, from 0")
    add("-h", "--help", action="store_true", help="show this and the config's settings")
    return parser


def _apply_overrides(config: ConfigDict, arguments: list[str]) -> None:
    while arguments:
        flag, equals, text = arguments.pop(0).partition("=")
        # An argument that is not a flag may be an address with a password in it.
        require(flag.startswith("--"), "An argument has no flag before it. Give videos as --source=FILE.")
        require(flag.startswith("--config."), f"There is no option {flag}. See --help.")
        if not equals:
            text = arguments.pop(0) if arguments and not arguments[0].startswith("--") else "True"
        override(config, flag.removeprefix("--config."), text)


def run(argv: Sequence[str]) -> None:
    """Runs one command line. Bad input raises an `InputError`."""
    parser = _parser()
    flags, overrides = parser.parse_known_args(argv)
    config = load_config(flags.config) if flags.config else default_config()
    _apply_overrides(config, overrides)
    if flags.help:
        parser.print_help()
        print("\nsettings:", *(f"  --config.{name}={value}" for name, value in settings(config)), sep="\n")
        return
    given = {"model": flags.model, "sources": tuple(flags.source) or None, "threshold": flags.threshold}
    config.update({name: value for name, value in given.items() if value is not None})
    config.overwrite |= flags.overwrite
    config.mode = flags.mode or ("stream" if config.sources else config.mode)
    require(config.mode in MODES, f"mode must be one of {', '.join(MODES)}, not {config.mode!r}.")
    check_values(config)
    workdir = flags.workdir or Path(
        "runs", "_".join(Path(flags.config or "default").name.split(".py:")).removesuffix(".py")
    )
    require(workdir.is_dir() or not workdir.exists(), f"--workdir={workdir} is a file. Give a folder.")
    if not (flags.mode or config.data.root or config.sources or config.demo_data):
        logger.info(
            "No mode (--mode=MODE), data (--config.data.root=FOLDER_OR_MANIFEST) or video (--source=FILE) was given, "
            "so the demo runs instead. All results below are the demo's."
        )
        config, workdir = load_config("configs/demo.py"), (flags.workdir or Path("runs")) / "demo"
    from praviC_jax.commands import runtime  # It imports JAX, which --help and a misspelt flag need not wait for.

    if config.mode != "stream":  # There the size of the carry decides.
        keep_freed_memory()
    runtime.use_compilation_cache()
    runtime.join_hosts(flags.coordinator, flags.processes, flags.process)
    if config.demo_data and not config.data.root and config.mode not in ("stream", "export"):
        config.data.root = str(importlib.import_module("praviC_jax.datasets.demo").generate(workdir / "data"))
    importlib.import_module(f"praviC_jax.commands.{config.mode}").run(config, workdir)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line, and returns its exit status."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        run(sys.argv[1:] if argv is None else argv)
    except (InputError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    return 0


if __name__ == "__main__":
    gc.set_threshold(100_000)  # Importing and tracing make many objects and little garbage.
    sys.exit(main())
