import sys

import cv2
import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames, probe, read_video
from tests.video.recordings import noise, numbered, numbers


def test_frame_folders_are_read_in_natural_order_at_their_rate(tmp_path):
    for index, image in enumerate(numbered(12)):
        cv2.imwrite(str(tmp_path / f"frame{index}.png"), image[..., 0])
    (tmp_path / "._frame0.png").write_bytes(b"left by macOS")
    (tmp_path / "n_frames").write_text("12")
    assert numbers(read_video(tmp_path, fps=7)) == list(range(12))
    assert numbers(iterate_frames(tmp_path, Preprocessing(8, fps=6), 0.25, source_fps=12)) == [3, 5, 7, 9, 11]
    (tmp_path / "frame4.png").write_bytes(b"")
    with pytest.raises(InputError, match="frame4.png is damaged"):
        read_video(tmp_path)


@pytest.mark.parametrize(
    "stored",
    [
        lambda video: video[..., 0],
        lambda video: video[..., :1],
        lambda video: np.concatenate([video, 255 - video[..., :1]], -1),
        lambda video: video / 255,
        lambda video: np.asfortranarray(video.astype(np.int64)),
    ],
)
def test_arrays(tmp_path, stored):
    video = noise(3, 8, 10, 1).repeat(3, -1)
    np.save(tmp_path / "a.npy", stored(video))
    np.testing.assert_array_equal(read_video(tmp_path / "a.npy"), video)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (noise(5, 3, 8, 8), "shape"),
        (noise(8, 8, 3), "shape"),
        (noise(0, 8, 8, 3), "shape"),
        (noise(2, 8, 8, 3) * 1.0, "outside 0 to 1"),
        (np.full((2, 8, 8), np.nan), "outside 0 to 1"),
        (np.full((2, 8, 8), 4000, np.uint16), "outside 0 to 255"),
        (np.array([{}]), "not an array of numbers"),
    ],
)
def test_ambiguous_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        read_video(tmp_path / "a.npy")


def write_dicom(path, pixels, interpretation, bits=8, **tags):
    pydicom = pytest.importorskip("pydicom")
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    data.set_pixel_data(pixels, interpretation, bits)
    data.update(tags)
    data.save_as(path, enforce_file_format=True)
    return path


def test_dicom_frame_times(tmp_path):
    grey = numbered(4)[..., 0].copy()
    even = write_dicom(tmp_path / "IM0001", grey, "MONOCHROME2", FrameTime=50, PixelAspectRatio=[1, 2])
    assert probe(even) == (0.2, 20, 16, 32)
    assert numbers(read_video(even, fps=10)) == [0, 2]
    uneven = write_dicom(tmp_path / "b.dcm", grey, "MONOCHROME2", FrameTimeVector=[0, 300, 100, 100])
    assert numbers(read_video(uneven, fps=10)) == [0, 0, 0, 1, 2, 3]


def test_dicom_grey_levels(tmp_path):
    pixels = np.zeros((2, 8, 8), np.uint16) + np.uint16([1365, 4095])[:, None, None]
    assert read_video(write_dicom(tmp_path / "a", pixels, "MONOCHROME2", 12))[:, 0, 0, 0].tolist() == [85, 255]
    assert read_video(write_dicom(tmp_path / "b", pixels, "MONOCHROME1", 12))[:, 0, 0, 0].tolist() == [170, 0]
    windowed = write_dicom(tmp_path / "c", pixels, "MONOCHROME2", 12, WindowCenter=1365, WindowWidth=100)
    assert read_video(windowed)[:, 0, 0, 0].tolist() == [129, 255]


def test_dicom_colour(tmp_path):
    red_as_ybr = np.zeros((2, 8, 8, 3), np.uint8) + np.uint8([76, 85, 255])
    red = read_video(write_dicom(tmp_path / "a.dcm", red_as_ybr, "YBR_FULL"))
    np.testing.assert_allclose(red[1, 0, 0], [255, 0, 0], atol=2)

    tables = {}
    for colour, entries in {"Red": [0x0080, 0xFF00], "Green": [0, 0x8000], "Blue": [0, 0]}.items():
        tables[f"{colour}PaletteColorLookupTableDescriptor"] = [2, 0, 16]
        tables[f"{colour}PaletteColorLookupTableData"] = np.array(entries, "<u2").tobytes()
    indices = np.arange(2, dtype=np.uint8).repeat(64).reshape(2, 8, 8)
    path = write_dicom(tmp_path / "b.dcm", indices, "PALETTE COLOR", **tables)
    assert read_video(path)[:, 0, 0].tolist() == [[0, 0, 0], [255, 128, 0]]


def test_pydicoms_ultrasound_loop():
    examples = pytest.importorskip("pydicom.examples")
    path = examples.get_path("ybr_color")
    np.testing.assert_array_equal(read_video(path), examples.ybr_color.pixel_array)
    assert probe(path).fps == pytest.approx(30, abs=0.01)


def test_truncated_dicom_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    path = write_dicom(tmp_path / "a.dcm", noise(4, 16, 16), "MONOCHROME2")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="a.dcm cannot be read as DICOM"):
        read_video(path)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(InputError, match=r"praviC_jax\[dicom\]"):
        read_video(path)
