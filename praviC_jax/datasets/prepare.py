"""Packs a manifest or class folders into an ArrayRecord TFDS data set, for large or remote storage.

python -m praviC_jax.datasets.prepare MANIFEST --out DIR
"""

import argparse
import contextlib
import dataclasses
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow_datasets as tfds

from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.clips import SPLITS, Clip
from praviC_jax.datasets.options import FORMATS, DataOptions
from praviC_jax.datasets.tfds import CLIPS_KEY
from praviC_jax.errors import InputError, require
from praviC_jax.files import replace_folder
from praviC_jax.video import stills
from praviC_jax.video.dicom import is_dicom
from praviC_jax.video.read import probe, read_video

logger = logging.getLogger(__name__)


def prepare(clips: Sequence[Clip], out: str | os.PathLike[str]) -> Path:
    """Writes clips that have splits to the new folder `out`. Each video is stored once, without re-encoding."""
    out = Path(out)
    require(not out.exists() or (out.is_dir() and not any(out.iterdir())), f"{out} exists. Choose a new folder.")
    require(any(Path(clip.path).exists() for clip in clips), f"No video exists, not even {clips[0].path}. Check it.")
    with replace_folder(out) as partial:
        builder = _Videos(clips, data_dir=partial, file_format="array_record")
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        built = Path(builder.data_dir)
        for file in list(built.iterdir()):
            file.rename(partial / file.name)
        for folder in (built, built.parent, partial / "downloads" / "extracted", partial / "downloads"):
            with contextlib.suppress(OSError):
                folder.rmdir()
    return out


class _Videos(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    name = "videos"
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, clips: Sequence[Clip], **kwargs: Any) -> None:
        self._clips = clips
        super().__init__(**kwargs)

    def _info(self) -> Any:
        data = tfds.features.Tensor(shape=(), dtype=np.object_)
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"One video a record, as a file or as images. The metadata's {CLIPS_KEY} has the labels.",
            features=tfds.features.FeaturesDict({"video": data, "frames": tfds.features.Sequence(data)}),
            metadata=tfds.core.MetadataDict({CLIPS_KEY: []}),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        present = {clip.split for clip in self._clips}
        return {split: self._generate_examples(split) for split in SPLITS if split in present}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        records: dict[str, tuple[int, float | None]] = {}
        for clip in (clip for clip in self._clips if clip.split == split):
            if clip.path not in records:
                video, frames, fps = _contents(clip)
                records[clip.path] = len(records), fps
                yield len(records) - 1, {"video": video, "frames": frames}
            record, fps = records[clip.path]
            fields = {field.name: getattr(clip, field.name) for field in dataclasses.fields(clip) if field.compare}
            self.info.metadata[CLIPS_KEY].append((record, fields | {"fps": fps}))


def _contents(clip: Clip) -> tuple[bytes, list[bytes], float | None]:
    """A video file's bytes, or else image files' bytes and their rate."""
    path = Path(clip.path)
    try:
        if path.is_dir():
            return b"", [file.read_bytes() for file in stills.list_images(path)], clip.fps
        is_array = path.suffix.lower() == ".npy"
        if not path.is_file() or is_array or is_dicom(path):
            images = [cv2.imencode(".png", image[..., ::-1])[1].tobytes() for image in read_video(path)]
            return b"", images, clip.fps if is_array else probe(path, clip.fps).fps
        return path.read_bytes(), [], clip.fps
    except (InputError, OSError) as error:
        # An empty record keeps the clip in every later count of unreadable ones.
        logger.warning("Storing an unreadable clip as empty: %s", error)
        return b"", [], clip.fps


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser("python -m praviC_jax.datasets.prepare", description=__doc__.splitlines()[0])
    parser.add_argument("root", metavar="MANIFEST", help="a manifest, or a folder as data.root takes")
    parser.add_argument("--out", required=True, metavar="DIR", help="the new folder to write")
    parser.add_argument("--format", default="auto", choices=[name for name in FORMATS if name != "tfds"])
    parser.add_argument("--seed", type=int, default=0, help="of the split, if the data states none")
    flags = parser.parse_args(arguments)
    try:
        # TFDS prints its progress to standard output.
        with contextlib.redirect_stdout(sys.stderr):
            out = prepare(load_clips(DataOptions(root=flags.root, format=flags.format, seed=flags.seed)), flags.out)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {out}. Train on it with --config.data.root={out}", file=sys.stderr)


if __name__ == "__main__":
    main()
