import functools
from pathlib import Path

import jax
import numpy as np
import pytest
from tiny import model_of, noise, tiny_model

from praviC_jax.errors import InputError
from praviC_jax.networks.e2e_load import E2ELoad
from praviC_jax.serving import pool as pool_module
from praviC_jax.serving.pool import StreamPool
from praviC_jax.serving.runner import StreamRunner
from tests.serving.colours import colour_model, film, of_type

SLOTS, LONGEST = 6, 14
DETECTOR = E2ELoad(
    classes=3,
    chunk_length=2,
    chunk_frames=(0, 1),
    width=8,
    kv_stride=2,
    buffer_strides=(1,),
    short_strides=(2,),
    long_strides=(2,),
    long_time_strides=(2,),
    short_chunks=2,
    long_chunks=2,
    history_stride=2,
    fusion_after=0,
)


@functools.cache
def model(kind):
    if kind == "detector":
        return model_of(DETECTOR, threshold=0.01).replace(classes=("background", "dive", "golf"))
    settings = {"x3d": {"threshold": 0.8}, "strided": {"monitor": True, "frames": 8}}
    return tiny_model(kind, score="sigmoid", **settings[kind])


def assert_same(outputs, expected):
    for name, wanted in expected._asdict().items():
        np.testing.assert_allclose([getattr(out, name) for out in outputs], wanted, atol=1e-5, err_msg=name)


def solo(kind, video):
    """The outputs for `video` alone, from the model's own scan."""
    padded = np.concatenate([video, np.zeros((LONGEST - len(video), *video.shape[1:]), np.uint8)])
    _, outputs = model(kind).scan(model(kind).init_carry(), padded[:, None])
    return jax.tree.map(lambda leaf: np.asarray(leaf)[: len(video), 0], outputs)


@pytest.mark.parametrize("kind", ["x3d", "strided", "detector"])
def test_200_streams_that_join_pause_and_reset_equal_their_solo_runs(kind):
    """facebookresearch/SlowFast#341 and LukasHedegaard/continual-inference#63."""
    rng = np.random.default_rng(0)
    pool = StreamPool(model(kind), SLOTS, jax.local_devices()[: 1 if kind == "detector" else None])
    compilations = pool_module._compiled_advance()._cache_size()
    waiting = {name: list(noise(rng.integers(1, LONGEST + 1), 1, seed=name)[:, 0]) for name in range(200)}
    playing, latest, runs = {}, {}, []
    while waiting or playing:
        if waiting and len(pool) < SLOTS and rng.random() < 0.7:
            name, video = waiting.popitem()
            pool.join(name)
            playing[name], latest[name] = video, []
            runs.append(latest[name])
        for name in playing:
            if rng.random() < 0.05:
                pool.reset(name)
                latest[name] = []
                runs.append(latest[name])
        frames = {name: video.pop() for name, video in playing.items() if rng.random() < 0.7}
        outputs, errors = pool.step(frames)
        assert outputs.keys() == frames.keys() and not errors
        for name, frame in frames.items():
            latest[name].append((frame, outputs[name]))
            if not playing[name]:
                pool.leave(name)
                del playing[name]
    assert pool_module._compiled_advance()._cache_size() == compilations
    assert len(runs) > 250
    for run in filter(None, runs):
        frames, outputs = zip(*run, strict=True)
        assert_same(outputs, solo(kind, np.stack(frames)))
    if kind == "x3d":
        assert {run[-1][1].decided for run in runs if run} == {True, False}


def test_a_detector_always_monitors_and_background_is_no_event(tmp_path):
    video = noise(9, 1)[:, 0]
    np.save(tmp_path / "short.npy", video)
    records = list(StreamRunner(model("detector"), [tmp_path / "short.npy"], threshold=0.01))
    assert [record["frame"] for record in of_type(records, "prediction")] == [1, 3, 5, 7]
    assert solo("detector", video).scores[1].min() > 0.01
    assert {record["label"] for record in of_type(records, "event")} == {"dive", "golf"}
    assert records[-1]["mode"] == "monitor" and not any(record["decided"] for record in records)


def test_a_low_stored_threshold_starts_no_events(tmp_path):
    np.save(tmp_path / "short.npy", noise(9, 1)[:, 0])
    assert model("detector").threshold < 0.5
    records = list(StreamRunner(model("detector"), [tmp_path / "short.npy"]))
    assert "dive" not in {record["label"] for record in of_type(records, "event")}


def test_streams_are_spread_over_the_devices_and_their_state_is_donated():
    pool = StreamPool(model("strided"), SLOTS)
    for name in range(SLOTS):
        pool.join(name)
    before = [bank.carry[0] for bank in pool._banks]
    assert {leaf.device for leaf in before} == set(jax.local_devices()[:SLOTS])
    pool.step(dict(enumerate(noise(1, SLOTS)[0])))
    assert all(leaf.is_deleted() for leaf in before)
    assert pool.bytes_per_stream == sum(leaf.nbytes for leaf in jax.tree.leaves(model("strided").init_carry()))


def test_bad_frames_and_a_ruined_state_touch_no_other_stream():
    pool, video = StreamPool(model("strided"), SLOTS), noise(8, 1)[:, 0]
    for name in ["good", "elsewhere", "bad", "also elsewhere", "ruined"]:
        pool.join(name)
    pool.step({"ruined": video[0]})
    bank, row = pool._places["ruined"]
    bank.carry = [leaf.at[row].set(np.nan) if leaf.dtype == np.float32 else leaf for leaf in bank.carry]
    bad_frames = [None, "text", video[0] / 255, video[0, 1:], video, video[0, ..., 0], [], video[0].astype(np.int8)]
    good = []
    for frame, bad in zip(video, bad_frames, strict=True):
        outputs, errors = pool.step({"bad": bad, "good": frame, "ruined": frame, "stranger": frame})
        assert errors.keys() == {"bad", "stranger"} and "uint8 RGB of shape [16, 16, 3]" in errors["bad"]
        good.append(outputs["good"])
    assert np.isnan(outputs["ruined"].scores).all()
    assert_same(good, solo("strided", video))
    pool.reset("ruined")
    for name in ("bad", "ruined"):
        assert_same([pool.step({name: frame}).outputs[name] for frame in video], solo("strided", video))


@pytest.mark.parametrize("kind", ["x3d", "strided"])
@pytest.mark.parametrize("saved_at", [0, 6])
def test_a_saved_stream_continues_in_another_slot_of_another_pool(kind, saved_at, tmp_path):
    first, second = StreamPool(model(kind), SLOTS), StreamPool(model(kind), SLOTS)
    video = noise(LONGEST, 1)[:, 0]
    first.join("earlier")
    first.step({"earlier": video[-1]})
    first.leave("earlier")
    first.join("door")
    outputs = [first.step({"door": frame}).outputs["door"] for frame in video[:saved_at]]
    first.save("door", tmp_path / "state")
    first.save("door", tmp_path / "state")
    second.join("other")
    second.restore("moved", tmp_path / "state")
    outputs += [second.step({"moved": frame, "other": video[0]}).outputs["moved"] for frame in video[saved_at:]]
    assert_same(outputs, solo(kind, video))


def test_a_state_that_a_released_version_saved_continues():
    released, video = tiny_model(), noise(12, 1)
    pool = StreamPool(released, 1)
    pool.restore("door", Path(__file__).with_name("format_1.state"))  # After six of these frames.
    logits = [pool.step({"door": frame}).outputs["door"].logits for frame in video[6:, 0]]
    np.testing.assert_allclose(logits, released.clip(video).logits[6:, 0], atol=2e-5)


def test_large_states_run_in_several_batches_with_the_same_results(monkeypatch):
    monkeypatch.setattr(pool_module, "_BANK_BYTES", 2 * StreamPool(model("strided"), 1).bytes_per_stream)
    pool, videos = StreamPool(model("strided"), 5, jax.devices("cpu")[:1]), noise(LONGEST, 5)
    for stream in range(5):
        pool.join(stream)
    steps = [pool.step(dict(enumerate(frames))).outputs for frames in videos]
    assert len(pool._banks) == (3 if jax.default_backend() == "cpu" else 1)
    for stream in range(5):
        assert_same([outputs[stream] for outputs in steps], solo("strided", videos[:, stream]))


def test_a_state_moves_between_hosts_with_other_vector_widths(tmp_path, monkeypatch):
    pools, video = [], noise(LONGEST, 1)[:, 0]
    for multiple in (8, 16):
        monkeypatch.setattr("praviC_jax.model.channel_multiple", lambda multiple=multiple: multiple)
        pools.append(StreamPool(tiny_model(), 1))
    assert pools[0].bytes_per_stream < pools[1].bytes_per_stream
    pools[0].join("door")
    outputs = []
    for time, frame in enumerate(video):
        outputs.append(pools[time % 2].step({"door": frame}).outputs["door"])
        pools[time % 2].save("door", tmp_path / "state")
        pools[1 - time % 2].restore("door", tmp_path / "state")
    np.testing.assert_allclose(
        [out.logits for out in outputs], tiny_model().clip(video[:, None]).logits[:, 0], atol=1e-4
    )


def test_a_bfloat16_state_is_restored_exactly(tmp_path):
    pool = StreamPool(colour_model().replace(dtype="bfloat16"), 1)
    pool.join("a")
    pool.step({"a": noise(1, 1)[0, 0]})
    pool.save("a", tmp_path / "state")
    expected = pool.step({"a": film(("red", 1))[0]}).outputs["a"]
    pool.restore("a", tmp_path / "state")
    np.testing.assert_array_equal(pool.step({"a": film(("red", 1))[0]}).outputs["a"].logits, expected.logits)


def test_a_foreign_or_damaged_state_is_refused(tmp_path):
    pool, path = StreamPool(model("strided"), SLOTS), tmp_path / "state"
    pool.join("door")
    pool.save("door", path)
    other = StreamPool(model("strided").replace(variables=tiny_model("strided", seed=1).variables), SLOTS)
    with pytest.raises(InputError, match="another model"):
        other.restore("door", path)
    assert "door" not in other
    data = path.read_bytes()
    for damaged, message in [(data[:-1], "cut short"), (data[:-1] + b"?", "damaged"), (b"", "not a stream's state")]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            pool.restore("door", path)
    with pytest.raises(InputError, match="exists and is not"):
        pool.save("door", path)


def test_the_frame_counter_restarts_before_it_overflows():
    pool, frame = StreamPool(colour_model(monitor=True), 1), film(("red", 1))[0]
    pool.join("a")
    pool.step({"a": frame})
    (bank,) = pool._banks
    carry = jax.tree.unflatten(bank._structure, bank.carry)
    bank.carry = jax.tree.leaves(carry._replace(count=carry.count + (2**31 - 3)))
    assert [pool.step({"a": frame}).outputs["a"].scores[0] > 0.5 for _ in range(5)] == [False] + [True] * 4


def test_mistakes_are_named():
    pool = StreamPool(colour_model(), 1)
    pool.join("a")
    for call, message in [
        (lambda: pool.join("a"), "already joined"),
        (lambda: pool.join("b"), "slots are taken"),
        (lambda: pool.reset("b"), "not in the pool"),
        (lambda: StreamPool(colour_model(), 0), "slots must be"),
        (lambda: StreamPool(colour_model().with_temporal("offline"), 1), "offline network cannot stream"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
