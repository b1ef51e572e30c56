from fractions import Fraction

import av
import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.video import decode
from praviC_jax.video.convert import Converter
from praviC_jax.video.frame import Frame
from praviC_jax.video.preprocessing import Preprocessing
from praviC_jax.video.read import iterate_frames, read_video
from praviC_jax.video.sample import sample
from tests.video.recordings import encode, numbered, numbers


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("rate", [15, 30, 60])
def test_copies_at_any_rate_are_sampled_at_the_same_instants(tmp_path, rate, suffix):
    """facebookresearch/VMZ#55. Matroska also rounds the timestamps."""
    path = encode(tmp_path / f"a.{suffix}", numbered(60)[:: 60 // rate], rate)
    assert numbers(read_video(path, fps=15)) == list(range(0, 60, 4))


def test_variable_frame_rate_is_sampled_by_timestamp(tmp_path):
    """NVIDIA/DALI#1775."""
    path = encode(tmp_path / "a.mkv", numbered(6), 100, ticks=[0, 5, 10, 42, 48, 60])
    assert numbers(read_video(path, fps=10)) == [0, 2, 2, 2, 2, 4, 5]
    assert numbers(read_video(path)) == list(range(6))


@pytest.mark.parametrize("seed", range(20))
def test_each_instant_gets_the_frame_on_display(seed):
    rng = np.random.default_rng(seed)
    # Frames begin on hundredths and instants fall between them, so rounding plays no part.
    ticks = np.cumsum([0, *rng.integers(1, 30, 40)])
    frames = [Frame(a / 100, (b - a) / 100, None) for a, b in zip(ticks, ticks[1:], strict=False)]
    first, step = rng.integers(50) + 0.5, int(rng.integers(1, 25))
    expected = [frames[np.searchsorted(ticks, t) - 1] for t in np.arange(first, ticks[-1], step)]
    assert list(sample(frames, 100 / step, first / 100)) == expected


def test_a_frame_on_an_instant_does_not_wait_for_the_next():
    frames = iter([Frame(n / 30, 1 / 30, None) for n in range(9)])
    sampled = sample(frames, 15)
    assert [next(sampled).time, next(sampled).time, next(frames).time] == [0, 2 / 30, 3 / 30]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{suffix}", "libx264", {"crf": "4", "g": "12"}) for suffix in ("mp4", "mkv", "ts", "avi", "h264", "flv")),
        ("open.mp4", "libx264", {"crf": "4", "g": "12", "x264-params": "open-gop=1"}),
        ("b.avi", "mpeg4", {"qmax": "2", "g": "12", "bf": "2"}),
        ("b.ts", "mpeg2video", {"qmax": "2", "g": "12", "bf": "2"}),
    ],
)
def test_seeking_gives_what_decoding_from_the_start_gives(tmp_path, name, codec, options):
    path = encode(tmp_path / name, numbered(75), codec=codec, options=options)
    whole = read_video(path, 16, 25)
    assert len(whole) == 75
    for first in (3, 23, 24, 25, 35, 47, 70):
        clip = np.stack(list(iterate_frames(path, Preprocessing(16), first / 25, (first + 20) / 25)))
        np.testing.assert_array_equal(clip, whole[first : first + 20])


def test_timestamps_out_of_order_keep_the_decoders_order(tmp_path):
    """Copying B-frames out of an AVI stamps them in coding order."""
    source = encode(tmp_path / "a.mp4", numbered(30), options={"crf": "4", "x264-params": "b-adapt=0:scenecut=0"})
    with av.open(str(source)) as reader, av.open(str(tmp_path / "b.mkv"), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for index, packet in enumerate(packet for packet in reader.demux() if packet.size):
            packet.pts = packet.dts = index * packet.duration
            packet.stream = stream
            writer.mux(packet)
    with av.open(str(tmp_path / "b.mkv")) as container:
        stamps = [frame.pts for frame in container.decode(video=0)]
    assert stamps != sorted(stamps)
    assert numbers(read_video(tmp_path / "b.mkv", fps=25)) == list(range(30))


def test_joined_recordings_play_one_after_the_other(tmp_path):
    parts = [encode(tmp_path / f"{n}.ts", frames).read_bytes() for n, frames in enumerate(np.split(numbered(80), 2))]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert numbers(read_video(tmp_path / "joined.ts", fps=25)) == list(range(80))


def test_an_open_container_can_be_decoded_sampled_and_converted_in_separate_steps(tmp_path):
    path = encode(tmp_path / "a.ts", numbered(12, 16, 32), Fraction(30000, 1001))
    converter = Converter(Preprocessing(8))
    with decode.open_container(str(path), protocols="file") as container:
        frames = list(sample(decode.decoded_frames(container, "camera"), 15000 / 1001))
    assert numbers(map(converter, frames)) == [0, 2, 4, 6, 8, 10]
    assert converter.original(frames[0]).shape == (16, 32, 3)


@pytest.mark.parametrize(("start", "end", "message"), [(5, 6, "ends before 5 s"), (-1, 1, "start"), (1, 1, "end")])
def test_a_span_outside_the_video_is_refused(tmp_path, start, end, message):
    with pytest.raises(InputError, match=message):
        list(iterate_frames(encode(tmp_path / "a.mp4", numbered(10)), Preprocessing(8), start, end))
