"""How to train."""

import dataclasses
import math

from praviC_jax.records import require_choices, require_ranges


@dataclasses.dataclass(frozen=True)
class TrainOptions:
    """The `--config.train.*` flags.

    Attributes:
        epochs: Passes over the training clips, `head_epochs` included.
        batch_size: Clips per update, over all devices and hosts.
        accumulate: Split each batch into this many parts, which run one after another to save memory.
        seed: The seed of the initial weights, the order of the clips, their augmentation and dropout.
        loss: `per_class` (Eq. 7, with sigmoids), `softmax` (Eq. 8), `distil`, which needs no labels, or
            `per_frame`, for action detection. E2E-LOAD is always trained per frame.
        lam: Lambda, from 0 to 1. The lower it is, the earlier the model exits.
        ramp: Hold lambda at 1 for a third of the training, and reach `lam` at two thirds.
        teacher: For `distil`, the teacher's model folder. The default is the starting weights, run offline.
        norm: Batch-norm statistics: `frozen`, `prefix`, or `auto`, which freezes those of pretrained weights.
        prefix_frames: The frames that `prefix` statistics come from. 0 means the whole clip.
        new_head: Replace pretrained weights' head even if it has the right classes and kind of score.
        head_epochs: Epochs in which only a new head on pretrained weights learns. -1 means a fifth of `epochs`.
        head_frames: For a CNN with `per_frame`, the frames that its sliding head averages over.
        remat: For E2E-LOAD, recompute each block in the backward pass, to save memory.
        optimiser: `adamw` or `sgd`. Weight decay spares biases and norms.
        learning_rate: The peak rate.
        momentum: For `sgd`.
        dampening: For `sgd`, as in PyTorch.
        clip_norm: The largest gradient norm. 0 means no limit.
        schedule: `cosine`, `constant`, or `plateau`, which cuts the rate to a tenth whenever the validation score has
            not improved in `patience` validations.
        warmup_epochs: Epochs over which the rate rises from `min_learning_rate`, at which `cosine` also ends.
        validate_every: Epochs between validations. 0 means never.
        checkpoint_seconds: Time between checkpoints.
    """

    epochs: int = 30
    batch_size: int = 16
    accumulate: int = 1
    seed: int = 0

    loss: str = "per_class"
    lam: float = 0.5
    ramp: bool = True
    teacher: str = ""
    norm: str = "auto"
    prefix_frames: int = 0
    new_head: bool = False
    head_epochs: int = -1
    head_frames: int = 4
    remat: bool = False

    optimiser: str = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    momentum: float = 0.9
    dampening: float = 0.0
    clip_norm: float = 0.0
    schedule: str = "cosine"
    patience: int = 3
    warmup_epochs: float = 1.0
    min_learning_rate: float = 0.0

    validate_every: int = 1
    checkpoint_seconds: float = 60.0

    def __post_init__(self) -> None:
        require_choices(
            self,
            "train",
            loss=("per_class", "softmax", "distil", "per_frame"),
            norm=("auto", "frozen", "prefix"),
            optimiser=("adamw", "sgd"),
            schedule=("cosine", "constant", "plateau"),
        )
        at_least_zero = ("weight_decay", "clip_norm", "warmup_epochs", "prefix_frames", "checkpoint_seconds")
        require_ranges(
            self,
            "train",
            **dict.fromkeys(("epochs", "batch_size", "patience"), (1, 10**6)),
            **dict.fromkeys(("lam", "momentum", "dampening"), (0, 1)),
            **dict.fromkeys(at_least_zero, (0, math.inf)),
            accumulate=(1, self.batch_size),
            seed=(0, 2**31 - 1),
            head_frames=(1, 100_000),
            head_epochs=(-1, self.epochs),
            learning_rate=(1e-12, math.inf),
            min_learning_rate=(0, self.learning_rate),
            validate_every=(int(self.schedule == "plateau"), math.inf),
        )
