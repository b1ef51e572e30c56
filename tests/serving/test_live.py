"""Live sources. Every address here belongs to a server that the test starts on loopback."""

import base64
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import pytest
from tiny import noise

import praviC_jax as pv
from praviC_jax.serving.feed import End, Feed
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.runner import StreamRunner
from praviC_jax.video import decode, live
from praviC_jax.video.address import parse_address
from praviC_jax.video.frame import Frame
from tests.serving.cameras import encode, http, rtsp
from tests.serving.colours import FPS, colour_model, events, film, film_file, of_type

ACTION = film(("idle", 10), ("red", 10), ("idle", 20))


def runner(*sources, **options):
    return StreamRunner(colour_model(), sources, StreamOptions(**{"retries": 0, "startup_retries": 0} | options))


@pytest.mark.parametrize("fps", [25, 50, 100])
def test_http_is_monitored_and_sampled_by_timestamp(serve, fps):
    """facebookresearch/VMZ#55."""
    server = serve(http(encode(ACTION[::2].repeat(fps // 25, 0), fps=fps)))
    records = list(runner(f"http://{server.host}/live"))
    assert events(records) == [("red", 13, 21)]
    assert records[-1].items() >= {"mode": "monitor", "frames": 40, "dropped": 0, "error": None}.items()


def test_a_server_that_dies_and_returns_gives_a_fresh_state_and_stops_no_other_source(serve, tmp_path, caplog):
    first = serve(http(encode(film(("red", 60))), hang=True))
    address, path = f"http://{first.host}/live", film_file(tmp_path / "a.mp4", ("green", 40))
    run, records = runner(address, path, retries=-1), []
    for record in run:
        records.append(record)
        if record["type"] == "event_start" and record["label"] == "red":
            first.die()
        elif record["type"] == "lost":
            while "refused" not in caplog.text:
                time.sleep(0.01)
            serve(http(encode(film(("blue", 60))), hang=True), first.server_address[1])
        elif record["type"] == "event_start" and record["label"] == "blue":
            run.stop()
    camera = [record for record in records if record["source"] == address]
    lost = camera.index(of_type(camera, "lost")[0])
    assert events(camera[:lost]) == [("red", 0, 60)]
    # With red still in the window, blue would need three frames.
    assert camera[lost + 1]["label"] == "blue" and camera[lost + 1]["score"] > 0.9 and camera[lost + 1]["frame"] > 60
    assert [label for label, _, _ in events(camera[lost:])] == ["blue"]
    assert camera[-1].items() >= {"type": "end", "losses": 1, "error": None}.items()
    assert of_type(records, "end", path)[0]["frames"] == 40


def test_rtsp_with_a_password_reconnects(serve):
    server = serve(rtsp(ACTION, base64.b64encode(b"admin:hunter2").decode()))
    run, records = runner(f"rtsp://admin:hunter2@{server.host}/live", retries=-1), []
    for record in run:
        records.append(record)
        if len(events(records)) == 2:
            run.stop()
    assert events(records)[0] == ("red", 13, 21) and events(records)[1][1] >= 53 and of_type(records, "lost")
    assert {record["source"] for record in records} == {f"rtsp://{server.host}/live"}


@pytest.mark.parametrize("frames", [0, 60])
def test_silence_times_out(serve, frames):
    server = serve(http(encode(film(("idle", frames))), hang=True))
    end = list(runner(f"http://{server.host}/live", timeout=0.2))[-1]
    assert "no answer for 0.2 s" in end["error"] and frames - 2 <= end["frames"] <= frames


def test_the_wait_doubles_up_to_a_limit(serve, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_WAIT", 0.1)
    server, stop, waits = serve(http([], status="503 Busy")), threading.Event(), []
    stop.wait = waits.append
    with pytest.raises(pv.InputError, match="cannot be read"):
        list(live.live_ticks(parse_address(f"http://{server.host}/"), FPS, live.Connection(startup_retries=5), stop))
    assert waits == [0.02, 0.04, 0.08, 0.1, 0.1] and len(server.requests) == 6


def test_a_source_faster_than_the_model_keeps_its_newest_frames_and_counts_the_rest(serve):
    """open-mmlab/mmaction2#958. Here the model takes nothing at all until the camera has finished."""
    server = serve(http(encode(ACTION), interval=1 / FPS))
    options = StreamOptions(max_lag=0.1, retries=0)
    feed = Feed(parse_address(f"http://{server.host}/"), colour_model().preprocessing, options, threading.Event())
    assert feed.wait(30)
    *frames, end = iter(feed.poll, None)
    assert [frame.number for frame in frames] == [35, 36, 37, 38, 39] and feed.dropped == 35 and end == End()


@pytest.mark.parametrize("kind", ["live", "no drops", "recording", "file"])
def test_only_live_sources_drop_frames_for_a_slow_reader(serve, tmp_path, kind):
    pieces = encode(ACTION[:20])
    server = serve(http(pieces, length=sum(map(len, pieces)) if kind == "recording" else None))
    source = film_file(tmp_path / "a.mp4", ("idle", 20)) if kind == "file" else f"http://{server.host}/"
    # A recording ends by itself, however many retries are allowed.
    for record in runner(source, max_lag=0.1, drop=kind != "no drops", retries=-(kind == "recording")):
        time.sleep(0.6 if record["frame"] == 0 else 0)
    assert record["frames"] + record["dropped"] == 20 and record["frame"] == 19
    assert (record["dropped"] > 0) == (kind == "live")


def test_joining_long_before_the_next_key_frame(serve):
    server = serve(http(encode(ACTION)[1:] + encode(ACTION)))
    assert [label for label, _, _ in events(list(runner(f"http://{server.host}/")))] == ["red"]


def test_a_recording_that_breaks_off_has_failed(serve):
    pieces = encode(ACTION)
    server = serve(http(pieces[:30], length=sum(map(len, pieces))))
    assert list(runner(f"http://{server.host}/a.ts", retries=-1))[-1]["error"]


def test_mjpeg_is_timed_by_its_arrival(serve):
    """At the 25 fps that FFmpeg assumes, these 8 frames would give 16 instants."""
    server = serve(http(encode(noise(8, 1, size=256)[:, 0], "mpjpeg"), interval=0.2))
    assert list(runner(f"http://{server.host}/", drop=False))[-1]["frames"] > 30


def test_a_jump_in_a_cameras_clock_is_not_filled_with_frames():
    frames = [Frame(time, 0.5, None) for time in (0, 0.5, 3600, 3600.5, 3603)]
    assert [frame.time for frame in live._without_jumps(frames)] == [0, 0.5, 1, 1.5, 4]


@pytest.mark.parametrize("playlist", ["hls", "concat"])
def test_a_playlist_cannot_name_a_local_file(serve, tmp_path, playlist):
    (tmp_path / "private.ts").write_bytes(b"".join(encode(ACTION)))
    text = {
        "hls": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile:{tmp_path}/private.ts\n#EXT-X-ENDLIST\n",
        "concat": f"ffconcat version 1.0\nfile file:{tmp_path}/private.ts\n",
    }[playlist]
    server = serve(http([text.encode()], length=len(text)))
    (end,) = runner(f"http://{server.host}/list.m3u8")
    assert end["error"] and end["frames"] == 0


def test_passwords_reach_the_server_and_nothing_else(serve, stream_command, tmp_path):
    working, refusing = serve(http(encode(ACTION))), serve(http([], status="401 Unauthorized"))
    sources = [
        f"http://admin:hunter2@{working.host}/live?channel=1&pwd=hunter2",
        f"http://admin:hunter2@{refusing.host}/live?token=hunter2",
        f"rtsp://admin:hunter2@{serve(rtsp(ACTION, 'other')).host}/live",
        f"ftp://admin:hunter2@{refusing.host}/live",
        f"rtsp:/admin:hunter2@{refusing.host}/live",
    ]
    settings = ["retries=0", "startup_retries=1", f"video={tmp_path}"]
    flags = [f"--source={source}" for source in sources] + [f"--config.stream.{setting}" for setting in settings]
    status, records, log = stream_command(*flags)
    (video,) = tmp_path.iterdir()
    assert status == 1 and "4 of 5 sources failed" in log and "Trying again" in log and len(events(records)) == 1
    assert "hunter2" not in f"{records} {log} {video.name} {video.read_bytes()}"
    assert "pwd=hunter2" in working.requests[0]


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("RTSP://admin:se@cret@camera:554/live", "network", "rtsp://camera:554/live"),
        ("rtsp://admin:se/c?ret@camera/live", "network", "rtsp://***"),
        ("http://camera/live?pwd=se@cret", "network", "http://***"),
        ("http://camera/live?channel=2&subtype=0", "network", "http://camera/live?channel=2&subtype=0"),
        ("https://camera/live?p=secret&channel=2", "network", "https://camera/live?channel=2&***"),
        ("rtsp://camera/user=admin_password=secret.sdp", "network", "rtsp://camera/user?***"),
        ("file:///clip.mp4", "unsupported", "file:///clip.mp4"),
        ("admin:secret@camera/live", "unsupported", "camera/live"),
        ("camera/live?pwd=secret", "unsupported", "camera/live?***"),
        ("clips/take@2.mp4", "file", "clips/take@2.mp4"),
        ("http-demo.mp4", "file", "http-demo.mp4"),
        ("-", "pipe", "-"),
        ("0", "webcam", "webcam:0"),
        ("/dev/video2", "webcam", "/dev/video2"),
    ],
)
def test_addresses_are_recognised_and_named_without_secrets(text, kind, name):
    address = parse_address(text)
    assert (address.kind, address.name) == (kind, name) and "cret" not in repr(address)


@pytest.mark.parametrize(
    ("platform", "driver", "device"),
    [("linux", "v4l2", "/dev/video1"), ("darwin", "avfoundation", "1"), ("win32", "dshow", "video=1")],
)
def test_a_webcam_is_opened_with_its_platforms_driver(monkeypatch, platform, driver, device):
    opened, container = [], av.open(io.BytesIO(b"".join(encode(ACTION))))
    monkeypatch.setattr(av, "formats_available", {driver})
    monkeypatch.setattr(live, "sys", type("sys", (), {"platform": platform}))
    monkeypatch.setattr(decode, "open_container", lambda file, *_, **k: opened.append((k["format"], file)) or container)
    assert events(list(runner("webcam:1"))) == [("red", 13, 21)] and opened == [(driver, device)]


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_that_runs_faster_than_real_time_loses_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    data = b"".join(encode(film(("idle", 280), ("blue", 20))))
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(data,), daemon=True).start()
    records = list(runner(tmp_path / "pipe", retries=-1))
    assert events(records) == [("blue", 283, 300)] and records[-1]["frames"] == 300


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["ctrl-c", "closed pipe"])
def test_a_run_on_standard_input_ends_cleanly(colour_folder, tmp_path, ending):
    program = "import runpy, tests.serving.colours; runpy.run_module('praviC_jax.main', run_name='__main__')"
    command = [sys.executable, "-c", program, f"--model={colour_folder}", "--source=-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    pieces, root = encode(film(("red", 120))), Path(pv.__file__).parents[1]
    with subprocess.Popen([*command, f"--config.stream.video={tmp_path / 'a.mp4'}"], cwd=root, **pipes) as process:
        process.stdin.write(b"".join(pieces[:100]))
        process.stdin.flush()
        records = map(json.loads, process.stdout)
        next(record for record in records if record["type"] == "event_start")
        if ending == "ctrl-c":
            process.send_signal(signal.SIGINT)
            assert [record["type"] for record in records][-2:] == ["event", "end"]
        else:
            process.stdout.close()
            os.write(process.stdin.fileno(), b"".join(pieces[100:]))
        # Standard input is still open, and silent.
        assert process.wait(60) == 0 and b"Error" not in process.stderr.read()
    assert len(pv.read_video(tmp_path / "a.mp4")) > 0
