import csv
import gc
import socket
from fractions import Fraction

import av
import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.video.frame import Frame
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames, probe, read_video, sampled_frames
from praviC_jax.video.write import VideoWriter, write_video
from tests.video.recordings import encode, noise, numbered, numbers


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", None, "does not exist"),
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"<html>404</html>", "not a video"),
        ("notes.txt", b"Some notes.\n" * 500, "no video stream"),
        ("a.npy", b"\x93NUMPY", "cut short"),
        ("a.y4m", b"YUV4MPEG2 W20000 H100 F25:1 C420\nFRAME\n", "over the limit"),
        ("a.y4m", b"YUV4MPEG2 W10000 H10000 F25:1 C420\nFRAME\n", "over the limit"),
        ("a.y4m", b"YUV4MPEG2 W16 H16 F25:1 A9999:1 C420\nFRAME\n" + bytes(384), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_in_one_line(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}") as error:
        read_video(tmp_path / name)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_truncated_file_is_not_taken_for_a_short_one(tmp_path, name, muxer):
    path = encode(tmp_path / name, noise(16, 32, 32, 3), 12, **muxer)
    assert len(read_video(path)) == 16
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="cut short"):
        read_video(path)


def test_an_avi_that_overstates_its_length_by_its_b_frames_is_whole(tmp_path):
    def double_the_clock(stream):
        stream.time_base = Fraction(1, 50)

    options = {"crf": "4", "x264-params": "b-adapt=0:scenecut=0"}
    path = encode(tmp_path / "a.avi", numbered(20), options=options, setup=double_the_clock)
    assert numbers(read_video(path)) == list(range(20))


def test_colours_that_ffmpeg_cannot_convert_are_bad_input(tmp_path):
    def tag_as_ycgco(stream):
        stream.codec_context.colorspace = 8

    with pytest.raises(InputError, match="colours"):
        read_video(encode(tmp_path / "a.mp4", numbered(2), setup=tag_as_ycgco))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_outlasts_the_picture_is_not_truncation(tmp_path, suffix):
    with av.open(str(tmp_path / f"a.{suffix}"), "w") as container:
        video = container.add_stream("libx264", 25, width=16, height=16)
        audio = container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.float32), format="fltp", layout="mono")
        sound.sample_rate, sound.pts = 8000, 0
        for image in numbered(10):
            container.mux(video.encode(av.VideoFrame.from_ndarray(image.copy(), format="rgb24")))
        container.mux(video.encode(None) + audio.encode(sound) + audio.encode(None))
    assert len(read_video(tmp_path / f"a.{suffix}", fps=25)) == 10


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"),
        ("a.mp4", "ffconcat version 1.0\nfile '{}'\n"),
    ],
)
def test_playlists_cannot_open_an_address(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / name).write_text(text.format(address))
        for source in (tmp_path / name, (tmp_path / name).read_bytes(), address):
            with pytest.raises(InputError):
                read_video(source)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["pipe:0.mp4", "50%d é 動画.mp4", "-a#b?.mp4"])
def test_any_file_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(name, numbered(3), 25)
    assert numbers(read_video(name)) == [0, 1, 2]


def test_frames_are_released_as_they_are_read(tmp_path):
    def alive():
        return sum(type(item) in (Frame, av.VideoFrame) for item in gc.get_objects())

    frames = sampled_frames(encode(tmp_path / "a.mp4", np.tile(numbered(50), (6, 1, 1, 1))), 25)
    before = alive()
    for _ in range(250):
        next(frames)
    assert alive() - before < 20


@pytest.mark.parametrize("shape", [(16, 24), (15, 21)])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "webm", "gif"])
def test_written_videos_read_back(tmp_path, suffix, shape):
    video = np.zeros((5, *shape, 3), np.uint8) + np.uint8([200, 36, 85]) + numbered(5, *shape)
    write_video(tmp_path / "new" / f"a.{suffix}", video, 12.5)
    np.testing.assert_allclose(read_video(tmp_path / "new" / f"a.{suffix}", fps=12.5), video, atol=5)


def test_lossless_writing(tmp_path):
    write_video(tmp_path / "a.mp4", noise(4, 9, 11, 3), 30000 / 1001, lossless=True)
    np.testing.assert_array_equal(read_video(tmp_path / "a.mp4"), noise(4, 9, 11, 3))
    assert probe(tmp_path / "a.mp4").fps == 30000 / 1001


@pytest.mark.parametrize(("error", "frames"), [(RuntimeError, 5), (KeyboardInterrupt, 1)])
def test_a_failure_keeps_the_old_file_and_ctrl_c_the_new(tmp_path, error, frames):
    write_video(tmp_path / "a.mp4", numbered(5), 25)
    with pytest.raises(InputError, match="no frames"):
        write_video(tmp_path / "a.mp4", [], 25)
    with pytest.raises(error), VideoWriter(tmp_path / "a.mp4", 25) as writer:
        writer.write(numbered(1)[0])
        raise error
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
    assert len(read_video(tmp_path / "a.mp4")) == frames


def test_real_files_have_all_their_frames_in_true_proportions(real_data):
    with (real_data / "formats" / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        path = real_data / "formats" / row["file"]
        if row["frames"] == "0":
            with pytest.raises(InputError, match="no video stream"):
                read_video(path)
            continue
        wide, tall = map(int, row["pixel_aspect"].split(":"))
        size = int(row["stored_height"]), round(int(row["stored_width"]) * wide / tall)
        assert probe(path)[2:] == (size[::-1] if int(row["rotation"]) % 180 else size), path
        assert len(read_video(path, 16)) == int(row["frames"]), path


def test_hmdb51_loses_no_frame_at_its_own_rate(real_data):
    paths = list((real_data / "formats" / "hmdb51").iterdir())
    assert len(paths) == 2
    for path in paths:
        np.testing.assert_array_equal(read_video(path, 16, 30), read_video(path, 16))


def test_a_grid_digit_is_frames_35_to_54(real_data):
    path = real_data / "grid" / "videos" / "bbaf2n.mp4"
    np.testing.assert_array_equal(
        list(iterate_frames(path, Preprocessing(48), 1.40, 2.20)), read_video(path, 48)[35:55]
    )
