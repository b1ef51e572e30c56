"""Settles, before anything runs, what each source is called, how it is run and where its drawings go."""

import collections
import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from praviC_jax.errors import require
from praviC_jax.model import Model
from praviC_jax.serving.options import StreamOptions
from praviC_jax.video.address import Address, parse_address
from praviC_jax.video.read import probe, sampled_frames
from praviC_jax.video.write import VideoWriter

#: A video that is more than this many training clips long is monitored.
LONG_VIDEO = 4

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@dataclasses.dataclass(frozen=True)
class Source:
    """One source, and what to do with it."""

    address: Address
    monitor: bool
    plot: Path | None = None
    video: Path | None = None


def plan_sources(
    sources: Sequence[str | os.PathLike[str]], model: Model, options: StreamOptions, overwrite: bool = False
) -> list[Source]:
    """Refuses options that cannot work. A source that cannot be read is left to fail by itself, later."""
    require(sources, "There is nothing to stream. Give --source a file, a webcam, an address or - for standard input.")
    require(not isinstance(sources, str), "sources must be a list, not one string.")
    addresses = [parse_address(source) for source in sources]
    require(sum(address.name == "-" for address in addresses) < 2, "Standard input can be read once. Give one -.")
    names = _numbered([address.name for address in addresses], "{} #{}")
    stems = _numbered([_stem(address) for address in addresses], "{}-{}")
    plots = _destinations("plot", options.plot, stems, ".png")
    videos = _destinations("video", options.video, stems, ".annotated.mp4")

    inputs = {os.path.realpath(address.target) for address in addresses if address.kind == "file"}
    for path in filter(None, plots + videos):
        # A plot in a folder of frames would be read as one more frame.
        clash = inputs & {str(path.resolve()), str(path.resolve().parent)}
        require(not clash, f"Writing {path} would change a source. Choose another place.")
        require(overwrite or not path.exists(), f"{path} exists. Choose another name, or pass --overwrite.")
    if plots[0]:
        require(plots[0].suffix.lower() in PLOT_SUFFIXES, f"stream.plot must end in {', '.join(PLOT_SUFFIXES)}.")
    if videos[0]:
        VideoWriter(videos[0], model.fps)  # Checks the name, and writes nothing.

    return [
        Source(dataclasses.replace(address, name=name), _monitors(address, model, options), plot, video)
        for address, name, plot, video in zip(addresses, names, plots, videos, strict=True)
    ]


def _monitors(address: Address, model: Model, options: StreamOptions) -> bool:
    if model.detects or options.mode != "auto":
        return model.detects or options.mode == "monitor"
    if model.monitor or address.kind != "file":
        return True
    limit, source_fps = LONG_VIDEO * model.frames, options.source_fps or model.fps
    try:
        if (duration := probe(address.target, source_fps).duration) is not None:
            return round(duration * model.fps) > limit
        with contextlib.closing(sampled_frames(address.target, model.fps, source_fps=source_fps)) as frames:
            return next(itertools.islice(frames, limit, None), None) is not None
    except Exception:  # Its feed meets the same fault, and reports it without stopping the other sources.
        return False


def _destinations(option: str, place: str, stems: list[str], suffix: str) -> list[Path | None]:
    if not place:
        return [None] * len(stems)
    path = Path(place)
    folder = path if path.is_dir() or not path.suffix or place.endswith(("/", os.sep)) else path.parent
    nearest = next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
    require(nearest.is_dir() and os.access(nearest, os.W_OK), f"Cannot write to {place}. Choose another place.")
    if folder == path:
        return [folder / (stem + suffix) for stem in stems]
    require(len(stems) == 1, f"stream.{option} names one file for {len(stems)} sources. Give a folder.")
    return [path]


def _stem(address: Address) -> str:
    if address.kind == "file":
        return Path(address.name).absolute().stem[:60]
    return re.sub(r"\W+", "-", address.name).strip("-")[:60] or "stdin"


def _numbered(names: list[str], pattern: str) -> list[str]:
    """Numbers the repeats of a name. Case does not count, as on many file systems."""
    taken: set[str] = set()
    repeats: collections.Counter[str] = collections.Counter()
    result = []
    for name in names:
        unique = name
        while unique.lower() in taken:
            repeats[name] += 1
            unique = pattern.format(name, repeats[name] + 1)
        taken.add(unique.lower())
        result.append(unique)
    return result
