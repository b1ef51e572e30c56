"""The settings of `eval`, `calibrate` and `sweep`."""

import dataclasses

from praviC_jax.errors import require
from praviC_jax.records import require_choices, require_ranges

_MAX_SEED = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class EvalOptions:
    """The `--config.eval.*` flags.

    Attributes:
        split: `test`, `validation`, `train`, or `all` for data that the model has never seen.
        batch_size: Clips per step, over all devices. It is rounded up to fill them, and never changes a result.
        window: If above 0, answer only at the last frame, from a sliding head over this many frames, as CoX3D does.
        every: In detection, score the last of each this many frames. Predictions are held until then.
        postprocess: In detection, apply THUMOS'14's smoothing, which looks ahead.
        examples: In detection, the number of videos whose scores the report draws.
    """

    split: str = "test"
    batch_size: int = 16
    window: int = 0
    every: int = 1
    postprocess: bool = False
    examples: int = 4

    def __post_init__(self) -> None:
        require_choices(self, "eval", split=("test", "validation", "train", "all"))
        require_ranges(self, "eval", batch_size=(1, 65_536), window=(0, 100_000), every=(1, 1000), examples=(0, 100))


@dataclasses.dataclass(frozen=True)
class CalibrateOptions:
    """The `--config.calibrate.*` flags.

    Attributes:
        risk: What to bound: `early_error` (wrong at the exit but right at the end), `false_alarm` or `miss`.
            `auto` is `false_alarm` for a one-class model, and otherwise `early_error`.
        alpha: The highest risk to accept.
        delta: The highest chance that the true risk is above `alpha` after all.
        split: The split of `data.root` to use. Only `validation` keeps the guarantee.
        manifest: A manifest or a folder of clips kept for calibration, to use in place of that split.
        seed: Draws one clip from each group.
    """

    risk: str = "auto"
    alpha: float = 0.05
    delta: float = 0.05
    split: str = "validation"
    manifest: str = ""
    seed: int = 0

    def __post_init__(self) -> None:
        require_choices(self, "calibrate", risk=("auto", "early_error", "false_alarm", "miss"))
        require_ranges(self, "calibrate", seed=(0, _MAX_SEED))
        for name in ("alpha", "delta"):
            value = getattr(self, name)
            require(0 < value < 1, f"calibrate.{name} must be above 0 and below 1, not {value}.")
        require(
            self.split == "validation",
            f"calibrate.split cannot be {self.split!r}: training clips void the guarantee, and test clips the test. "
            "Use validation, or give other clips as calibrate.manifest.",
        )


@dataclasses.dataclass(frozen=True)
class SweepOptions:
    """The `--config.sweep.*` flags. Each setting is trained once per seed.

    Attributes:
        lambdas: The values of lambda to train with, under `train.loss`.
        seeds: The values of `train.seed`.
        baseline_loss: Another loss to compare with.
        baseline_lambdas: The values of lambda for that loss. Empty means no baseline.
    """

    lambdas: tuple[float, ...] = (1.0, 0.5, 0.1)
    seeds: tuple[int, ...] = (0, 1)
    baseline_loss: str = "softmax"
    baseline_lambdas: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_choices(self, "sweep", baseline_loss=("per_class", "softmax"))
        for name in ("lambdas", "baseline_lambdas", "seeds"):
            values = getattr(self, name)
            require(isinstance(values, tuple), f"sweep.{name} must be a tuple such as '(0, 1)', not {values!r}.")
            require(len(set(values)) == len(values), f"sweep.{name} repeats a value: {values}. Give each once.")
        require(self.lambdas and self.seeds, "sweep.lambdas and sweep.seeds each need at least one value.")
        for lam in self.lambdas + self.baseline_lambdas:
            require(isinstance(lam, int | float) and 0 <= lam <= 1, f"Each lambda must be from 0 to 1, not {lam!r}.")
        for seed in self.seeds:
            require(
                isinstance(seed, int) and 0 <= seed <= _MAX_SEED,
                f"sweep.seeds must be whole numbers from 0 to {_MAX_SEED}, not {seed!r}.",
            )
