"""Where the data is, how it is split, and how clips are cut from it."""

import dataclasses

from praviC_jax.errors import require
from praviC_jax.records import require_choices, require_ranges

FORMATS = ("auto", "unlabelled", "ucf101", "kinetics", "jester", "egogesture", "thumos14", "tvseries", "hdd", "tfds")
MAX_FRAMES = 100_000


@dataclasses.dataclass(frozen=True)
class DataOptions:
    """The `--config.data.*` flags.

    Attributes:
        root: A manifest or a folder. For `tfds`, a prepared data set's folder or a data set's name.
        format: One of `FORMATS`. `auto` reads a manifest, or class folders that may lie in split folders.
        annotations: The folder of a public data set's list files, if they are not in or under `root`.
        fold: Which of UCF101's three official splits to use.
        source_fps: The rate of frame folders and arrays. 0 means the model's, so that every frame is used.
        positive: If set, the task is binary: this label against all others.
        ignore: In detection, a label whose frames are neither trained on nor scored.
        seed: The seed of the split.
        validation_share: The share of clips to hold out for validation, if the data has no such split.
        test_share: Likewise for the test.
        allow_overlap: Accept a given split that has one group or video on two sides.
        frames: A training clip's length.
        eval_frames: An evaluation clip's length. 0 means `frames`.
        train_window: Where in a longer clip training looks: `start`, `random`, or `auto`, which is `start` for clips
            with a start or an end and `random` for whole videos.
        eval_window: Where evaluation looks: `start` or `centre`.
        loop: Fill a short clip by repeating it. Otherwise the missing frames are masked.
        random_crop: Crop anywhere in the resized frame, not at its centre.
        scale_jitter: Zoom by a factor within 1 ± this.
        shift: Move the crop by up to this share of its side.
        brightness: Add up to ± this share of white.
        contrast: Multiply contrast by a factor within 1 ± this.
        temporal_jitter: Start up to this many frames early or late.
        flip: Mirror half of the clips. Never set it if a label has a direction.
        rand_augment: The number of RandAugment operations to draw.
        rand_magnitude: Their strength, from 0 to 10.
        min_crop_area: If below 1, crop at least this share of the frame, with sides from 3:4 to 4:3, and resize it.
        erase: The share of clips in which a box is filled with noise.
        workers: Decoding threads. 0 means one per core, up to 16.
        cache_mb: Memory for decoded clips, used if the data set is small enough.
        max_unreadable: Stop when more than this share of a split's clips cannot be read.
    """

    root: str = ""
    format: str = "auto"
    annotations: str = ""
    fold: int = 1
    source_fps: float = 0.0
    positive: str = ""
    ignore: str = ""

    seed: int = 0
    validation_share: float = 0.1
    test_share: float = 0.2
    allow_overlap: bool = False

    frames: int = 16
    eval_frames: int = 0
    train_window: str = "auto"
    eval_window: str = "start"
    loop: bool = False

    random_crop: bool = False
    scale_jitter: float = 0.0
    shift: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    temporal_jitter: int = 0
    flip: bool = False
    rand_augment: int = 0
    rand_magnitude: float = 7.0
    min_crop_area: float = 1.0
    erase: float = 0.0

    workers: int = 0
    cache_mb: int = 2048
    max_unreadable: float = 0.2

    def __post_init__(self) -> None:
        windows = {"train_window": ("auto", "start", "random"), "eval_window": ("start", "centre")}
        require_choices(self, "data", format=FORMATS, **windows)
        shares = ("validation_share", "test_share", "shift", "brightness", "contrast", "erase", "max_unreadable")
        require_ranges(
            self,
            "data",
            fold=(1, 3),
            source_fps=(0, 10_000),
            seed=(0, 2**32 - 1),
            frames=(1, MAX_FRAMES),
            eval_frames=(0, MAX_FRAMES),
            temporal_jitter=(0, MAX_FRAMES),
            scale_jitter=(0, 0.9),
            rand_augment=(0, 100),
            rand_magnitude=(0, 10),
            min_crop_area=(0.001, 1),
            workers=(0, 256),
            cache_mb=(0, 2**30),
            **dict.fromkeys(shares, (0, 1)),
        )
        require(not (self.flip and self.format == "hdd"), "Mirroring would swap HDD's left and right. Unset data.flip.")
        require(
            self.validation_share + self.test_share < 1,
            "data.validation_share and data.test_share leave nothing to train on. Make their sum less than 1.",
        )
