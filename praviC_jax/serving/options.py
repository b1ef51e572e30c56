"""How sources are read, and what is reported about them."""

import dataclasses
import math

from praviC_jax.records import require_choices, require_ranges

MODES = ("auto", "once", "monitor")
MAX_SLOTS = 65_536


@dataclasses.dataclass(frozen=True)
class StreamOptions:
    """The `--config.stream.*` flags.

    Attributes:
        mode: `once` stops at the exit. `monitor` reports events until the source ends. `auto` monitors live sources
            and videos over four times as long as a training clip. For `export`, `auto` means `once`.
        predictions: Report every prediction. Otherwise only events, lost connections and each source's end.
        plot: A .png, .svg or .pdf file, or a folder, for the scores over time.
        video: A video file, or a folder, for the video with its scores drawn on.
        release: An event ends when its score falls below this share of the threshold...
        gap: ...and stays there for these seconds.
        max_lag: Seconds of a live source that may wait for the model before frames are dropped.
        drop: Whether live sources drop frames at all. Without, they fall behind a slow model.
        timeout: Seconds of silence after which a connection counts as lost.
        retries: Attempts in a row to restore a lost connection. -1 never gives up.
        startup_retries: Likewise for a source that has not yet given a frame.
        verify_tls: Check the certificate of an https or rtsps server.
        source_fps: The rate of frame folders and arrays. 0 means the model's, so that every frame is used.
        files_at_once: How many files share a batch. 0 means 4 for each CPU device and 32 for each accelerator.
        export_batch: The number of streams that an exported step takes.
    """

    mode: str = "auto"
    predictions: bool = True
    plot: str = ""
    video: str = ""

    release: float = 0.5
    gap: float = 0.25

    max_lag: float = 1.0
    drop: bool = True
    timeout: float = 10.0
    retries: int = -1
    startup_retries: int = 2
    verify_tls: bool = True

    source_fps: float = 0.0
    files_at_once: int = 0
    export_batch: int = 1

    def __post_init__(self) -> None:
        require_choices(self, "stream", mode=MODES)
        require_ranges(
            self,
            "stream",
            release=(0.01, 1),
            gap=(0, 3600),
            max_lag=(0, 3600),
            timeout=(0.1, 3600),
            retries=(-1, math.inf),
            startup_retries=(-1, math.inf),
            source_fps=(0, 10_000),
            files_at_once=(0, MAX_SLOTS),
            export_batch=(1, MAX_SLOTS),
        )
