import dataclasses
import importlib.util
import sys

import cv2
import numpy as np
import pytest
import tensorflow_datasets as tfds

from praviC_jax.datasets import prepare
from praviC_jax.datasets.catalogue import load_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import evaluation_batches
from praviC_jax.errors import InputError
from praviC_jax.video.preprocessing import Preprocessing
from tests.datasets import layouts
from tests.video.recordings import lossless, noise


def contents(**options):
    options = DataOptions(**options, frames=4)
    clips = load_clips(options)
    batch = next(evaluation_batches(clips, [0] * len(clips), Preprocessing(8), options, batch_size=len(clips)))
    return [dataclasses.replace(clip, fetch=None) for clip in clips], batch


def test_a_prepared_manifest_gives_the_same_clips_and_frames(tmp_path, monkeypatch):
    source = tmp_path / "source"
    layouts.write_frames(source / "frames", noise(6, 16, 16, 3))
    lossless(source / "a.mp4", noise(30, 16, 24, 3))
    np.save(source / "b.npy", noise(3, 12, 16, 3))
    rows = ["a.mp4,é,0,0.2,train,p,", "a.mp4,b,0.8,1,train,p,", "frames,b,,,train,,50", "b.npy,é,,,validation,,"]
    layouts.write_lines(source / "a.csv", ["path,label,start,end,split,group,fps", *rows, "gone.mp4,b,,,test,,"])
    clips, batch = contents(root=str(source / "a.csv"))

    out = tmp_path / "store" / "my_videos" / "1.0.0"
    prepare.main([str(source / "a.csv"), "--out", str(out)])
    with pytest.raises(SystemExit, match="exists"):
        prepare.main([str(source / "a.csv"), "--out", str(out)])
    source.rename(tmp_path / "moved")
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "store"))
    for options in ({"root": str(out)}, {"root": "my_videos", "format": "tfds"}):
        stored_clips, stored = contents(**options)
        assert stored_clips == clips
        np.testing.assert_equal(stored[:4], batch[:4])
        assert [index for index, cause in stored.errors if "gone.mp4" in cause] == [4]
    assert len(tfds.data_source("my_videos", split="train")) == 2
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("kind", ["images", "file", "tensor"])
def test_other_peoples_data_sets(tmp_path, kind):
    video = noise(4, 8, 8, 3)
    pngs = [cv2.imencode(".png", image[..., ::-1])[1].tobytes() for image in video]
    feature, stored = {
        "images": (tfds.features.Sequence(tfds.features.Image(shape=(8, 8, 3), encoding_format="png")), pngs),
        "file": (tfds.features.Tensor(shape=(), dtype=np.object_), lossless(tmp_path / "a.mp4", video).read_bytes()),
        "tensor": (tfds.features.Tensor(shape=(4, 8, 8, 3), dtype=np.uint8), video),
    }[kind]

    class Theirs(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"video": feature, "label": tfds.features.ClassLabel(names=["up", "down"])}
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples(["down"]), "test": self._generate_examples(["up", -1])}

        def _generate_examples(self, labels):
            return enumerate({"video": stored, "label": label} for label in labels)

    builder = Theirs(data_dir=tmp_path, file_format="array_record")
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    clips, batch = contents(root=builder.data_dir, format="tfds")
    assert [(clip.label, clip.split) for clip in clips] == [("down", "train"), ("up", "test")]
    np.testing.assert_array_equal(batch.video, [video, video])


@pytest.mark.skipif(importlib.util.find_spec("tensorflow") is not None, reason="TensorFlow is installed")
def test_a_builder_that_needs_tensorflow_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"praviC_jax\[tensorflow\]"):
        load_clips(DataOptions(root="ucf101", format="tfds"))


@pytest.mark.parametrize("root", ["no_such_videos", "./absent", "."])
def test_an_unknown_data_set_is_one_line(tmp_path, monkeypatch, root):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"\A[^\n]*Check data.root.\Z"):
        load_clips(DataOptions(root=root, format="tfds"))
