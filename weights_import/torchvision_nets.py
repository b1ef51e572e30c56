"""R3D-18, MC3-18, R(2+1)D-18 and S3D, under torchvision's names."""

import re

from weights_import.checkpoint import State
from weights_import.family import Family, Fields, Source, Table, has_key, in_sequence

_BLOCKS = [f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)]


def _resnet(fields: Fields) -> list[Table]:
    parts = {"first": "conv1", "second": "conv2", "shortcut": "downsample"}
    blocks = [{ours: in_sequence(f"{block}.{theirs}") for ours, theirs in parts.items()} for block in _BLOCKS]
    return [{"": in_sequence("stem")}, *blocks, {"classifier": Source("fc")}]


def _r2plus1d(fields: Fields) -> list[Table]:
    blocks = [
        {
            "first/spatial": in_sequence(f"{block}.conv1.0"),
            "first/temporal": Source(f"{block}.conv1.0.3", f"{block}.conv1.1"),
            "second/spatial": in_sequence(f"{block}.conv2.0"),
            "second/temporal": Source(f"{block}.conv2.0.3", f"{block}.conv2.1"),
            "shortcut": in_sequence(f"{block}.downsample"),
        }
        for block in _BLOCKS
    ]
    return [{"spatial": in_sequence("stem"), "temporal": in_sequence("stem", 3)}, *blocks, {"classifier": Source("fc")}]


def _s3d(fields: Fields) -> list[Table]:
    stem = [{"": in_sequence("features.0.0")}, {"": in_sequence("features.0.1")}]
    separable = {"reduce": "2", "spatial": "3.0", "temporal": "3.1"}
    inception = {"point": "branch0", "pooled": "branch3.1"}
    for ours, theirs in {"wide": "branch1", "slim": "branch2"}.items():
        inception |= {f"{ours}/reduce": f"{theirs}.0", f"{ours}/spatial": f"{theirs}.1.0"}
        inception[f"{ours}/temporal"] = f"{theirs}.1.1"
    blocks = [("features", separable), *((f"features.{i}", inception) for i in (5, 6, 8, 9, 10, 11, 12, 14, 15))]
    tables = [{ours: in_sequence(f"{block}.{theirs}") for ours, theirs in parts.items()} for block, parts in blocks]
    return [*stem, *tables, {"classifier": Source("classifier.1")}]


def _late_time_kernel(state: State) -> int | None:
    """R3D-18 and MC3-18 share their names, and differ in the kernels after the first stage."""
    pattern = r"layer[234]\.\d\.conv[12]\.0\.weight"
    sizes = [value.shape[2] for name, value in state.items() if value.ndim == 5 and re.match(pattern, name)]
    return max(sizes, key=sizes.count, default=None)


R3D_18 = Family("R3D-18", "R3D18", lambda state: _late_time_kernel(state) == 3, _resnet, "fc", ("torchvision",))
MC3_18 = Family("MC3-18", "MC3_18", lambda state: _late_time_kernel(state) == 1, _resnet, "fc", ("torchvision",))
R2PLUS1D_18 = Family(
    "R(2+1)D-18", "R2Plus1D18", has_key(r"layer\d\.\d\.conv1\.0\.3\."), _r2plus1d, "fc", ("torchvision",)
)
S3D = Family("S3D", "S3D", has_key(r"features\.\d+\.branch1\.1\.1\.0\."), _s3d, "classifier.1", ("s3d",))
