from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames, probe, read_video
from tests.video.recordings import encode, lossless, noise


def first(source, **preprocessing):
    return next(iterate_frames(source, Preprocessing(**preprocessing)))


def smooth(height, width):
    return cv2.resize(noise(6, 8, 3), (width, height), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_tags_decode_upright(tmp_path, turns, mirror):
    """pytorch/vision#3201."""
    upright = smooth(24, 40)
    stored = np.rot90(upright[:, ::-1] if mirror else upright, -turns)
    path = lossless(tmp_path / "a.mp4", [stored], setup=lambda s: s.set_display_rotation(90 * turns, hflip=mirror))
    np.testing.assert_array_equal(read_video(path)[0], upright)
    assert probe(path)[2:] == (24, 40)
    for options in ({}, {"antialias": False}, {"mask": ((0, 0, 0.5, 0.25),)}, {"resize": (12, 30)}):
        np.testing.assert_allclose(first(path, size=12, **options), first(upright[None], size=12, **options), atol=2)


def test_wide_pixels_are_stretched_before_cropping(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    stored = np.zeros((32, 32, 3), np.uint8)
    stored[:, 8:24] = 255
    path = lossless(tmp_path / "a.mp4", [stored], setup=widen)
    assert read_video(path).shape == (1, 32, 64, 3)
    assert read_video(path, 16)[0, :, 1:-1].min() > 250


def test_a_red_frame_is_red_from_every_source(tmp_path):
    """open-edge-platform/geti#3551. The weights' channel order is the model's business."""
    red = np.zeros((2, 16, 16, 3), np.uint8) + np.uint8([255, 0, 0])
    np.save(tmp_path / "a.npy", red)
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "1.ppm").write_bytes(b"P6 16 16 255\n" + red[0].tobytes())
    video = encode(tmp_path / "a.mp4", red)
    for source in (red, video, video.read_bytes(), tmp_path / "a.npy", tmp_path / "frames"):
        np.testing.assert_allclose(first(source, size=8, channels="bgr"), red[0, :8, :8], atol=3)


@pytest.mark.parametrize("size", [None, 8])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("tag", "kr", "kb"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (9, 0.2627, 0.0593)])
def test_colour_follows_the_files_matrix_and_range(tmp_path, tag, kr, kb, full_range, size):
    r, g, b = colour = np.array([200, 60, 30])
    y = kr * r + (1 - kr - kb) * g + kb * b
    yuv = np.array([y, (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)])
    yuv = yuv + [0, 128, 128] if full_range else yuv * np.array([219, 224, 224]) / 255 + [16, 128, 128]
    planes = np.repeat(np.rint(yuv), [256, 64, 64]).astype(np.uint8).reshape(24, 16)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=16, height=16)
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full_range
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")) + stream.encode(None))
    np.testing.assert_allclose(read_video(tmp_path / "a.mp4", size)[0, 4, 4], colour, atol=3)


@pytest.mark.parametrize(
    ("size", "resize", "antialias", "levels"),
    [(112, (128, 171), False, 1), (224, (256, 256), False, 1), (112, 112, True, 2)],
)
def test_geometry_matches_torchvision(tmp_path, size, resize, antialias, levels):
    """okankop/Efficient-3DCNNs#25. On noise, a crop that is off by one pixel differs by tens of levels."""
    torch = pytest.importorskip("torch")
    from torchvision.transforms import functional

    image = noise(240, 320, 3)
    tensor = torch.from_numpy(image).permute(2, 0, 1).float()
    expected = functional.center_crop(functional.resize(tensor, resize, antialias=antialias), size).permute(1, 2, 0)
    actual = first(lossless(tmp_path / "a.mp4", [image]), size=size, resize=resize, antialias=antialias)
    # When antialiasing, swscale repeats the frame's edge where torch reweights, so the outermost rows differ.
    rows = slice(1, -1) if antialias else slice(None)
    np.testing.assert_allclose(actual[rows], expected[rows], atol=levels)


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le", "yuv444p"])
def test_masked_pixels_cannot_affect_the_output(tmp_path, antialias, pix_fmt):
    """bowang-lab/EchoJEPA#9. The box's edges cut through pixels and through their shared colour samples."""
    plain = smooth(48, 64)
    with_text = plain.copy()
    with_text[5:15, 19:43] = noise(10, 24, 3)
    paths = []
    for name, image in enumerate((plain, with_text)):
        # Nearest-pixel subsampling, so that the file itself does not smear the text.
        frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format=pix_fmt, interpolation="POINT")
        paths.append(tmp_path / f"{name}.mkv")
        with av.open(str(paths[-1]), "w") as container:
            stream = container.add_stream("ffv1", 25, width=64, height=48, pix_fmt=pix_fmt)
            container.mux(stream.encode(frame) + stream.encode(None))
    box = (19.5 / 64, 5.5 / 48, 42.5 / 64, 14.5 / 48)
    masked = [first(path, size=30, antialias=antialias, mask=(box,)) for path in paths]
    np.testing.assert_array_equal(*masked)
    assert masked[0][15:].mean() > 50
    assert not np.array_equal(*(first(path, size=30, antialias=antialias) for path in paths))


def test_masking_leaves_the_callers_array_alone():
    video = noise(1, 16, 16, 3)
    assert not first(video, size=16, mask=((0, 0, 1, 1),)).any()
    np.testing.assert_array_equal(video, noise(1, 16, 16, 3))
