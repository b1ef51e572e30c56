"""Turns a PyTorch checkpoint into a praviC_jax model folder."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from praviC_jax.errors import InputError, require
from weights_import.download import PUBLISHED
from weights_import.presets import PRESETS


def colour(text: str) -> tuple[float, ...]:
    values = tuple(float(value) for value in text.split(","))
    return values * 3 if len(values) == 1 else values


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m weights_import", description=__doc__)
    add = parser.add_argument
    add("checkpoint", help=f"a file, or a name to download: {', '.join(PUBLISHED)}")
    add("--out", required=True, type=Path, metavar="DIR", help="the model folder to write")
    add("--overwrite", action="store_true", help="replace a model that is already there")
    add("--preset", metavar="NAME", help=f"how to prepare frames: {', '.join(PRESETS)}")
    add("--classes", type=Path, metavar="FILE", help="class names, one on each line, in the order of the logits")
    add("--temporal", default="causal", choices=("causal", "offline", "delayed"), help="default: causal")
    add("--size", type=int, metavar="N", help="side of the square frames, in pixels")
    add("--fps", type=float, metavar="N", help="frames per second at which video is sampled")
    add("--frames", type=int, metavar="N", help="length of the training clips, which the sliding head averages over")
    add("--mean", type=colour, metavar="R,G,B", help="on the 0-1 scale")
    add("--std", type=colour, metavar="R,G,B", help="on the 0-1 scale")
    add("--channels", choices=("rgb", "bgr"), help="the order that the weights were trained on")
    return parser.parse_args(argv)


def run(checkpoint: str, out: Path, overwrite: bool, **settings: object) -> None:
    # Imported late, so that --help and a mistyped flag answer at once.
    from praviC_jax.model_folder import check_destination, save
    from praviC_jax.pretrained import import_model

    require(
        overwrite or not (out / "model.json").exists(), f"{out} already holds a model. Add --overwrite to replace it."
    )
    check_destination(out, overwrite)
    for path in (checkpoint, settings["classes"]):
        inside = path and Path(str(path)).exists() and out.resolve() in Path(str(path)).resolve().parents
        require(not inside, f"{path} is inside {out}, and would be lost when that is replaced. Choose another --out.")
    model = import_model(checkpoint, **settings)  # type: ignore[arg-type]
    save(model, out, overwrite=overwrite)
    print(f"Wrote {out}. Try it: python -m praviC_jax.main --model={out} --source=VIDEO")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    flags = parse(argv)
    logging.basicConfig(format="%(message)s", stream=sys.stdout)  # What it chose is this command's result.
    logging.getLogger("praviC_jax").setLevel(logging.INFO)
    try:
        run(**vars(flags))
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
