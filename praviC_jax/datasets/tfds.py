"""Reading TensorFlow Datasets that are stored as ArrayRecord, which needs no TensorFlow."""

import functools
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

from praviC_jax.datasets.clips import Clip, split_named
from praviC_jax.errors import InputError, require
from praviC_jax.video.read import Source

# `prepare` lists the clips under this key of the data set's metadata, so that listing them reads no video.
CLIPS_KEY = "praviC_jax_clips"


def read_tfds(root: str) -> list[Clip]:
    """The clips of the data set in a folder, or of the one with this name, which TFDS downloads if it must."""
    builder = _builder(root)
    require(
        builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD,
        f"The TFDS data set {root} allows no random access. Build it again with --file_format=array_record.",
    )
    splits = [name for name in builder.info.splits if split_named(name)]
    require(splits, f"The TFDS data set {root} has no split named train, validation or test.")
    listed = (builder.info.metadata or {}).get(CLIPS_KEY)
    if listed is None:
        return [clip for split in splits for clip in _scan(builder, split)]
    records = {split: _records(builder, split) for split in splits}
    return [Clip(**fields, fetch=functools.partial(_prepared, records[fields["split"]], i)) for i, fields in listed]


def _builder(root: str) -> Any:
    try:
        if "://" in root or Path(root).expanduser().is_dir():
            return tfds.builder_from_directory(root if "://" in root else Path(root).expanduser())
        require(not root.startswith(("/", ".", "~")), f"The data {root} is not a folder. Check data.root.")
        importlib.import_module("tensorflow_datasets.video")  # TFDS knows these builders only once they are imported.
        builder = tfds.builder(root)
        _video_key(builder)  # Before any download.
        if not builder.is_prepared():
            builder.download_and_prepare(file_format="array_record")
        return builder
    except InputError:
        raise
    except Exception as error:  # TFDS raises many unrelated types, with pages of text.
        cause = " ".join(str(error).split()).partition(" Available datasets:")[0]
        if isinstance(error, ImportError) and "tensorflow" in cause.lower():
            raise InputError(
                f"The TFDS data set {root} needs an extra: pip install 'praviC_jax[tensorflow]'."
            ) from error
        raise InputError(f"The TFDS data set {root} cannot be opened ({cause[:200]}). Check data.root.") from error


def _video_key(builder: Any) -> str:
    features = builder.info.features
    keys = [key for key in features.keys() if key == "video" or isinstance(features[key], tfds.features.Video)]  # noqa: SIM118
    require(keys, f"The TFDS data set {builder.name} has no video feature. Choose a video data set.")
    return keys[0]


def _records(builder: Any, split: str) -> Any:
    """Undecoded records: TFDS would decode every frame of a video, and need TensorFlow for some."""
    return builder.as_data_source(split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)


def _scan(builder: Any, split: str) -> Iterator[Clip]:
    """The clips of someone else's data set. Their labels are in the records, so each is read once."""
    features, key, records = builder.info.features, _video_key(builder), _records(builder, split)
    labelled = "label" in features and isinstance(features["label"], tfds.features.ClassLabel)
    for index in range(len(records)):
        label = None
        if labelled:
            number = _fields(records, index)["label"].int64_list.value[0]
            if number < 0:  # A test split whose labels are withheld.
                continue
            label = features["label"].int2str(number)
        fetch = functools.partial(_stored, records, index, key, features)
        yield Clip(f"{builder.name}/{split}/{index}", label, split=split_named(split), fetch=fetch)


def _fields(records: Any, index: int) -> Any:
    try:
        return tf_example_pb2.Example.FromString(records[index]).features.feature
    except (RuntimeError, OSError, IndexError) as error:
        raise InputError(f"Record {index} of the TFDS data set is damaged or missing. Prepare it again.") from error


def _prepared(records: Any, index: int) -> Source:
    fields = _fields(records, index)
    return list(fields["frames"].bytes_list.value) or fields["video"].bytes_list.value[0]


def _stored(records: Any, index: int, key: str, features: Any) -> Source:
    """A video that is stored as a sequence of images, as a file's bytes, or as a tensor."""
    if isinstance(features[key], tfds.features.Sequence):
        return list(_fields(records, index)[key].bytes_list.value)
    if not features[key].shape:
        return _fields(records, index)[key].bytes_list.value[0]
    return np.asarray(features.deserialize_example_np(records[index])[key])
