"""Time per frame and memory of one monitored stream, from the decoder to the plot, as it grows old. Linux only.

python -m benchmarks.endless --model=runs/demo/model [--frames=100000]
"""

import argparse
import os
import tempfile
import threading
import time
from pathlib import Path

import av
import numpy as np

import praviC_jax as pv
from praviC_jax.datasets import demo
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.runner import StreamRunner

# Before the first measurement, the decoder and the allocator settle.
WARM_UP = 100
ACTION_FRAMES = 16


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def encode(frames: np.ndarray, fps: float, path: Path) -> bytes:
    """MPEG-TS, whose pieces can be joined end to end."""
    with av.open(path, "w", "mpegts") as container:
        stream = container.add_stream("libx264", round(fps), {"tune": "zerolatency", "crf": "16"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
    return path.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True, help="a model folder; events need the demo's")
    parser.add_argument("--frames", type=int, default=100_000, help="idle frames between the two actions")
    flags = parser.parse_args()
    model = pv.load(flags.model, monitor=True)
    scene, piece = demo.Scene(np.random.default_rng(0), "jitter"), 100
    repeats = max(1, flags.frames // piece)
    onsets = [piece, piece + ACTION_FRAMES + repeats * piece]
    span = min(2000, repeats * piece // 5)
    marks = np.linspace(WARM_UP + span, onsets[1], 5).astype(int).tolist()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In 16 frames the square wraps round to where it began, so the pieces join smoothly.
        idle = encode(scene.idle(piece), model.fps, folder / "idle.ts")
        action = encode(scene.move("up", ACTION_FRAMES), model.fps, folder / "action.ts")
        os.mkfifo(folder / "camera")

        def film() -> None:
            with (folder / "camera").open("wb") as camera:
                camera.writelines([idle, action, *[idle] * repeats, action, idle])

        threading.Thread(target=film, daemon=True).start()
        options = StreamOptions(drop=False, plot=str(folder / "scores.png"))
        intervals, delays, last = np.zeros(span), [], time.perf_counter()
        print(f"| Frame | ms per frame, mean of the last {span} | Resident MB |\n|---|---|---|")
        for record in StreamRunner(model, [folder / "camera"], options):
            frame, now = record["frame"], time.perf_counter()
            if record["type"] == "event_start":
                delays.append(frame - onsets[frame >= onsets[1]])
            elif record["type"] == "prediction":
                intervals[frame // model.stride % (span // model.stride)], last = now - last, now
                if marks and frame >= marks[0]:
                    print(f"| {marks.pop(0)} | {1e3 * intervals.sum() / span:.3f} | {resident_megabytes():.1f} |")
    print(f"\nThe actions began at frames {onsets}. Events started this many frames later: {delays}.")


if __name__ == "__main__":
    main()
