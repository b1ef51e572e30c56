"""SqueezeNet, ShuffleNet, ShuffleNetV2 and MobileNetV2, under the names of okankop/Efficient-3DCNNs."""

import itertools
import re
from collections.abc import Callable

from weights_import.checkpoint import State
from weights_import.family import Family, Fields, Source, Table, best_factor, decimals, in_sequence, outputs

_CLASSIFIER = "classifier.1"
_HEAD = {"classifier": Source(_CLASSIFIER)}


def _squeezenet(fields: Fields) -> list[Table]:
    parts = {"squeeze": "squeeze", "expand1": "expand1x1", "expand3": "expand3x3"}
    fires = [
        {ours: Source(f"features.{i}.{theirs}", f"features.{i}.{theirs}_bn") for ours, theirs in parts.items()}
        for i in (4, 5, 7, 8, 10, 11, 13, 14)
    ]
    return [{"": in_sequence("features")}, *fires, {"": Source(_CLASSIFIER)}]


def _shufflenet(fields: Fields) -> list[Table]:
    units = [f"layer{stage}.{index}" for stage, count in enumerate((4, 8, 4), 1) for index in range(count)]
    parts = {"reduce": 1, "depthwise": 2, "project": 3}
    tables = [{ours: Source(f"{unit}.conv{i}", f"{unit}.bn{i}") for ours, i in parts.items()} for unit in units]
    return [{"": in_sequence("conv1")}, *tables, _HEAD]


def _shufflenet_width(state: State) -> Fields:
    found = [outputs(state, rf"layer{stage}\.\d\.bn3\.") for stage in (1, 2, 3)]
    quarters = [n / 4 for n in range(1, 33)]
    return {"width": best_factor(found, lambda width: [int(width * c) for c in (240, 480, 960)], quarters)}


def _shufflenet_v2(fields: Fields) -> list[Table]:
    parts = {
        "side_depthwise": ("banch1", 0),
        "side_project": ("banch1", 2),
        "mix": ("banch2", 0),
        "depthwise": ("banch2", 3),
        "project": ("banch2", 5),
    }
    units = [
        {ours: in_sequence(f"features.{i}.{branch}", index) for ours, (branch, index) in parts.items()}
        for i in range(16)
    ]
    return [{"": in_sequence("conv1")}, *units, {"": in_sequence("conv_last")}, _HEAD]


def _shufflenet_v2_width(state: State) -> Fields:
    halves = {0.25: 32, 0.5: 48, 1.0: 116, 1.5: 176, 2.0: 244}  # Of the second stage's channels.
    found = outputs(state, r"features\.[4-9]\.banch2\.")
    return {"width": min(halves, key=lambda width: abs(halves[width] - found))}


def _mobilenet_v2(fields: Fields) -> list[Table]:
    def block(index: int, *parts: str) -> Table:
        return {ours: in_sequence(f"features.{index}.conv", 3 * position) for position, ours in enumerate(parts)}

    blocks = [block(1, "depthwise", "project"), *(block(i, "expand", "depthwise", "project") for i in range(2, 18))]
    return [{"": in_sequence("features.0")}, *blocks, {"": in_sequence("features.18")}, _HEAD]


def _mobilenet_v2_width(state: State) -> Fields:
    channels = {2: 24, 4: 32, 7: 64, 11: 96, 14: 160, 17: 320}
    found = [*(outputs(state, rf"features\.{i}\.conv\.7\.") for i in channels), outputs(state, r"features\.18\.")]

    def sizes(width: float) -> list[int]:
        return [*(int(c * width) for c in channels.values()), int(1280 * max(width, 1))]

    return {"width": best_factor(found, sizes, itertools.chain([1.0], decimals(1 / 16, 8)))}


def _family(
    name: str,
    kernel: str,
    tables: Callable[[Fields], list[Table]],
    fields: Callable[[State], Fields] = lambda state: {},
    inputs: int = 1,
) -> Family:
    def recognises(state: State) -> bool:
        # Names alone would not do: image networks and 3D ResNets have some of the same.
        return any(value.shape[1:] == (inputs, 3, 3, 3) and re.match(kernel, key) for key, value in state.items())

    return Family(name, name, recognises, tables, _CLASSIFIER, ("jester", "kinetics600"), fields)


SQUEEZENET = _family("SqueezeNet", r"features\.\d+\.expand3x3\.", _squeezenet, inputs=16)
SHUFFLENET = _family("ShuffleNet", r"layer\d\.\d\.conv2\.", _shufflenet, _shufflenet_width)
SHUFFLENET_V2 = _family("ShuffleNetV2", r"features\.\d+\.banch2\.", _shufflenet_v2, _shufflenet_v2_width)
MOBILENET_V2 = _family("MobileNetV2", r"features\.\d+\.conv\.3\.", _mobilenet_v2, _mobilenet_v2_width)
