"""Files, from the runner and from the command line."""

import io
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from tiny import noise, tiny_model

import praviC_jax as pv
from praviC_jax.errors import InputError
from praviC_jax.serving import feed
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.overlay import ALERT
from praviC_jax.serving.printer import print_record
from praviC_jax.serving.runner import StreamRunner
from praviC_jax.video.write import write_video
from tests.serving.cameras import encode
from tests.serving.colours import FPS, colour_model, events, film, film_file, of_type

TWO_ACTIONS = ("idle", 20), ("red", 20), ("idle", 30), ("blue", 10)


def run(sources, model=None, threshold=None, **options):
    return list(StreamRunner(model or colour_model(), sources, StreamOptions(**options), threshold=threshold))


def test_a_short_video_is_decided_once(stream_command, tmp_path):
    path = film_file(tmp_path / "a.mp4", ("idle", 1), ("green", 15))
    status, records, _ = stream_command(f"--source={path}")
    assert status == 0
    assert [(r["type"], r["frame"], r["decided"]) for r in records] == [
        *(("prediction", frame, frame == 6) for frame in range(7)),
        ("end", 6, True),
    ]
    assert records[-1].items() >= {"source": path, "time": 6 / FPS, "label": "green", "mode": "once"}.items()


def test_two_actions_in_a_long_video_give_two_timed_events(stream_command, tmp_path):
    """open-mmlab/mmaction2#97. The second is still open when the video ends."""
    status, records, _ = stream_command(f"--source={film_file(tmp_path / 'a.mp4', *TWO_ACTIONS)}")
    assert status == 0 and events(records) == [("red", 23, 41), ("blue", 73, 80)]
    assert [record["frame"] for record in of_type(records, "event_start")] == [23, 73]
    assert all(record.keys() >= {"source", "frame", "time", "label", "score", "decided"} for record in records)
    assert records[-1].items() >= {"type": "end", "mode": "monitor", "frames": 80, "dropped": 0, "events": 2}.items()


def test_scores_are_the_models_own_however_many_files_share_the_batch(tmp_path):
    model = tiny_model("strided", score="sigmoid", monitor=True, frames=8)
    paths = [str(tmp_path / f"{index}.mp4") for index in range(9)]
    for index, path in enumerate(paths):
        write_video(path, noise(28, 1, size=24, seed=index)[:, 0], 24)
    records = run(paths, model, files_at_once=6)
    for path in paths:
        _, expected = model.scan(model.init_carry(), pv.read_video(path, model.size, model.fps)[:, None])
        predictions = of_type(records, "prediction", path)
        assert [record["frame"] for record in predictions] == [0, 4, 8, 12]
        np.testing.assert_allclose([r["score"] for r in predictions], expected.scores[::4, 0].max(-1), atol=1e-5)


def test_red_is_red_in_a_file_an_array_and_a_frame_folder(tmp_path):
    """open-edge-platform/geti#3551."""
    np.save(tmp_path / "a.npy", film(("red", 3)))
    (tmp_path / "frames").mkdir()
    Image.fromarray(film(("red", 1))[0]).save(tmp_path / "frames" / "1.png")
    records = run([film_file(tmp_path / "a.mp4", ("red", 3)), tmp_path / "a.npy", tmp_path / "frames"])
    assert [(record["label"], record["decided"]) for record in of_type(records, "end")] == [("red", True)] * 3


def test_an_undecided_answer_is_the_best_so_far_with_its_peak(tmp_path):
    np.save(tmp_path / "a.npy", film(("blue", 2), ("idle", 10)))
    end = run([tmp_path / "a.npy"], threshold=0.99)[-1]
    assert (end["label"], end["decided"], end["frame"]) == ("blue", False, 11)
    assert end["score"] == pytest.approx(1 / (1 + np.exp(-3.8)))


def test_the_exit_stops_the_decoder(tmp_path, monkeypatch):
    read, sampled_frames = [], feed.sampled_frames
    monkeypatch.setattr(feed, "sampled_frames", lambda *a, **k: (read.append(f) or f for f in sampled_frames(*a, **k)))
    assert run([film_file(tmp_path / "a.mp4", ("red", 200))], mode="once")[-1]["frames"] == 1
    assert len(read) <= feed.FILE_READ_AHEAD + 4
    assert not [thread for thread in threading.enumerate() if thread.name == "praviC_jax feed"]


def test_each_video_gets_the_mode_for_its_length_even_if_it_states_none(tmp_path):
    paths = []
    for frames in (16, 17):
        paths += [film_file(tmp_path / f"{frames}.mp4", ("idle", frames)), str(tmp_path / f"{frames}.mkv")]
        Path(paths[-1]).write_bytes(b"".join(encode(film(("idle", frames)), "h264")))
    modes = {record["source"]: record["mode"] for record in of_type(run(paths), "end")}
    assert [modes[path] for path in paths] == ["once", "once", "monitor", "monitor"]


def test_a_model_that_saw_no_background_gives_events_only_with_a_chosen_threshold(tmp_path, caplog):
    path, model = film_file(tmp_path / "a.mp4", *TWO_ACTIONS), colour_model(saw_background=False)
    records = run([path], model)
    assert {record["type"] for record in records} == {"prediction", "end"} and "never seen idle video" in caplog.text
    assert len(events(run([path], model, threshold=0.5))) == 2


def test_failed_sources_are_named_and_the_others_go_on(stream_command, tmp_path):
    """pytorch/vision#1271."""
    good = film_file(tmp_path / "good.mp4", *TWO_ACTIONS)
    whole = Path(film_file(tmp_path / "whole.mkv", ("idle", 300))).read_bytes()
    bad = {"empty.mp4": b"", "text.mp4": b"not a video", "cut.mkv": whole[: len(whole) // 2], "missing.mp4": None}
    for name, data in bad.items():
        if data is not None:
            (tmp_path / name).write_bytes(data)
    status, records, log = stream_command(*(f"--source={tmp_path / name}" for name in bad), f"--source={good}")
    assert status == 1 and len(events(records)) == 2
    assert {Path(record["source"]).name for record in of_type(records, "end") if record["error"]} == set(bad)
    assert all(name in log for name in bad) and "4 of 5 sources failed" in log and "Traceback" not in log


def test_ctrl_c_closes_open_events_and_says_that_files_are_unfinished(stream_command, tmp_path, monkeypatch):
    def print_and_interrupt(record, *arguments):
        print_record(record, *arguments)
        if record["type"] == "event_start":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("praviC_jax.commands.stream.print_record", print_and_interrupt)
    source = f"--source={film_file(tmp_path / 'a.mp4', ('red', 40))}"
    status, records, _ = stream_command(source, source, "--config.stream.files_at_once=1")
    assert status == 130 and [record["type"] for record in records[-2:]] == ["event", "end"]
    assert records[-1]["stopped"] and len({record["source"] for record in records}) == 1


def test_weights_that_give_nan_fail_and_print_none(tmp_path):
    model = colour_model()
    model.variables["params"]["head"]["bias"][:] = np.nan
    (end,) = run([film_file(tmp_path / "a.mp4", ("red", 3))], model)
    assert "not numbers" in end["error"] and end["score"] is None


def test_a_terminal_gets_words_and_no_control_characters(tmp_path):
    model = colour_model(classes=("r\x1b[2Jed\u202e\n", "green", "blü"))
    paths = [film_file(tmp_path / "a\x07.mp4", *TWO_ACTIONS), film_file(tmp_path / "b.mp4", ("green", 3)), "missing"]
    records, terminal = run(paths, model), io.StringIO()
    for record in records:
        print_record(record, terminal, readable=True)
    text = terminal.getvalue()
    assert len(text.splitlines()) == len(records) and text.replace("\n", "").isprintable()
    assert r"EVENT ENDS    r\x1b[2Jed\u202e\n, from 0.46 s to 0.82 s" in text and "EXIT  green" in text
    assert "blü" in text and "missing  failed" in text


def test_the_plot_marks_the_exit_and_keeps_names_as_text(tmp_path):
    model = colour_model(classes=("$x^{$", "_green", "blue"))
    run([film_file(tmp_path / "$a_{$.mp4", ("idle", 1), ("red", 9))], model, plot=str(tmp_path / "scores.svg"))
    drawing = (tmp_path / "scores.svg").read_text()
    assert all(text in drawing for text in ("exit: $x^{$", "_green", "threshold 0.5", "$a_{$.mp4"))


def test_each_source_gets_its_own_annotated_video_with_the_mask_kept(tmp_path):
    model = colour_model()
    model = model.replace(preprocessing=pv.Preprocessing(**vars(model.preprocessing) | {"mask": ((0, 0, 0.1, 0.1),)}))
    paths = [film_file(tmp_path / "a.mp4", ("idle", 10), ("red", 10)), film_file(tmp_path / "x/a.mp4", ("green", 5))]
    records = run(paths, model, video=str(tmp_path / "out"))
    for path, name in zip(paths, ["a.annotated.mp4", "a-2.annotated.mp4"], strict=True):
        video = pv.read_video(tmp_path / "out" / name).astype(int)
        predictions = of_type(records, "prediction", path)
        framed = np.abs(video[:, 1, 160] - ImageColor.getrgb(ALERT)).max(-1) < 40
        assert framed.tolist() == [record["score"] >= 0.5 for record in predictions] and framed[-1]
        assert video[-1, 160, 160].max() > 200 and video[-1, 20, 20].max() < 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"video": "a.mp4"}, "would change a source"),
        ({"video": "other.mp4"}, "--overwrite"),
        ({"video": "a.txt"}, "Cannot write a video"),
        ({"plot": "a.txt"}, "must end in"),
        ({"plot": "other.mp4/plots"}, "Cannot write"),
        ({"mode": "twice"}, "stream.mode"),
        ({"max_lag": float("nan")}, "stream.max_lag"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp4", "other.mp4"):
        Path(name).write_bytes(b"precious")
    with pytest.raises(InputError, match=message):
        run(["a.mp4"], **options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"precious"] * 2
