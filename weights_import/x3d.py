"""X3D, under pytorchvideo's names and under SlowFast's."""

import dataclasses
import itertools
import math
import re

from weights_import.checkpoint import State
from weights_import.family import Family, Fields, Source, Table, best_factor, decimals, has_key, outputs

STAGES = (1, 2, 5, 3)


@dataclasses.dataclass(frozen=True)
class _Names:
    stem: Table
    stage: str  # Takes the stage's number, counted from `first_stage`. A block's index follows it.
    first_stage: int
    block: Table
    last: Source
    head: Table
    always_norm_shortcut: bool

    def fields(self, state: State) -> Fields:
        repeats, widths, inners = [], [], []
        for number in itertools.count(self.first_stage):
            stage = re.escape(self.stage.format(number))
            indices = [int(match[1]) for name in state if (match := re.match(rf"{stage}(\d{{1,3}})\.", name))]
            if not indices:
                break
            repeats.append(max(indices) + 1)
            widths.append(outputs(state, rf"{stage}\d+\.{self.block['project'].norm}"))
            inners.append(outputs(state, rf"{stage}\d+\.{self.block['expand'].norm}"))

        def scaled(width: float) -> list[int]:
            return [_round_width(12 * 2**stage * width) for stage in range(len(widths))]

        def repeated(depth: float) -> list[int]:
            return [math.ceil(depth * blocks) for blocks in STAGES]

        def expanded(expansion: float) -> list[int]:
            return [int(expansion * width) for width in widths]

        depth = best_factor(repeats, repeated, itertools.chain([2.2, 5.0], decimals(0, 20)))
        usual = repeated(depth) == repeats
        return {
            "width": best_factor(widths, scaled, itertools.chain([2.0], decimals(0, 16))),
            "depth": depth if usual else 1.0,
            "stages": STAGES if usual else tuple(repeats),
            "expansion": best_factor(inners, expanded, itertools.chain([2.25], decimals(0, 16))),
            "hidden": outputs(state, re.escape(self.head["hidden"].layer)) or 2048,
            "always_norm_shortcut": self.always_norm_shortcut,
        }

    def tables(self, fields: Fields) -> list[Table]:
        prefixes = [
            f"{self.stage.format(number)}{index}"
            for number, blocks in enumerate(fields["stages"], self.first_stage)
            for index in range(math.ceil(fields["depth"] * blocks))
        ]
        blocks = [
            {ours: Source(f"{prefix}.{layer}", f"{prefix}.{norm}") for ours, (layer, norm) in self.block.items()}
            for prefix in prefixes
        ]
        return [self.stem, *blocks, {"": self.last}, self.head]

    def family(self, provider: str) -> Family:
        recognises = has_key(rf"{self.stage.format(self.first_stage)}\d+\.{self.block['depthwise'].layer}\.")
        return Family(
            f"X3D ({provider})",
            "X3D",
            # SlowFast's ResNets name their blocks in the same way, but have neither X3D's stem nor its head.
            lambda state: recognises(state) and has_key(f"{self.stem['spatial'].layer}|{self.last.layer}")(state),
            self.tables,
            self.head["classifier"].layer,
            ("x3d_m", "x3d_s", "x3d_xs", "x3d_l"),
            self.fields,
        )


def _round_width(width: float) -> int:
    rounded = max(8, int(width + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * width else rounded


PYTORCHVIDEO = _Names(
    # Its stem's names are swapped.
    stem={"spatial": Source("blocks.0.conv.conv_t"), "temporal": Source("blocks.0.conv.conv_xy", "blocks.0.norm")},
    stage="blocks.{}.res_blocks.",
    first_stage=1,
    block={
        "expand": Source("branch2.conv_a", "branch2.norm_a"),
        "depthwise": Source("branch2.conv_b", "branch2.norm_b.0"),
        "excitation/squeeze": Source("branch2.norm_b.1.block.0"),
        "excitation/excite": Source("branch2.norm_b.1.block.2"),
        "project": Source("branch2.conv_c", "branch2.norm_c"),
        "shortcut": Source("branch1_conv", "branch1_norm"),
    },
    last=Source("blocks.5.pool.pre_conv", "blocks.5.pool.pre_norm"),
    head={"hidden": Source("blocks.5.pool.post_conv"), "classifier": Source("blocks.5.proj")},
    always_norm_shortcut=False,
).family("pytorchvideo")

SLOWFAST = _Names(
    stem={
        "spatial": Source("s1.pathway0_stem.conv_xy"),
        "temporal": Source("s1.pathway0_stem.conv", "s1.pathway0_stem.bn"),
    },
    stage="s{}.pathway0_res",
    first_stage=2,
    block={
        "expand": Source("branch2.a", "branch2.a_bn"),
        "depthwise": Source("branch2.b", "branch2.b_bn"),
        "excitation/squeeze": Source("branch2.se.fc1"),
        "excitation/excite": Source("branch2.se.fc2"),
        "project": Source("branch2.c", "branch2.c_bn"),
        "shortcut": Source("branch1", "branch1_bn"),
    },
    last=Source("head.conv_5", "head.conv_5_bn"),
    head={"hidden": Source("head.lin_5"), "classifier": Source("head.projection")},
    always_norm_shortcut=True,
).family("SlowFast")
