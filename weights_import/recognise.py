"""Tells which architecture a state dict belongs to."""

import collections

from weights_import import e2e_load, efficient_nets, torchvision_nets, x3d
from weights_import.checkpoint import State
from weights_import.family import Family

FAMILIES = (
    x3d.PYTORCHVIDEO,
    x3d.SLOWFAST,
    torchvision_nets.R3D_18,
    torchvision_nets.MC3_18,
    torchvision_nets.R2PLUS1D_18,
    torchvision_nets.S3D,
    efficient_nets.SQUEEZENET,
    efficient_nets.SHUFFLENET,
    efficient_nets.SHUFFLENET_V2,
    efficient_nets.MOBILENET_V2,
)

_MAX_PREFIXES = 4


def recognise(state: State) -> tuple[Family | None, State]:
    """Returns the CNN's family, or `None` for what `e2e_load` converts, and the state without its wrappers' prefixes.

    DataParallel, `torch.compile` and Lightning each put a name before every key. Keys that lack it are kept.
    """
    bare = state
    for _ in range(_MAX_PREFIXES + 1):
        if e2e_load.recognises(bare):
            return None, bare
        for family in FAMILIES:
            if family.recognises(bare):
                return family, bare
        prefixes = collections.Counter(name.partition(".")[0] for name in bare)
        prefix = max(prefixes, key=prefixes.__getitem__, default="")
        stripped = {name.removeprefix(f"{prefix}."): value for name, value in bare.items()}
        if len(stripped) < len(bare):
            break
        bare = stripped
    found = ", ".join(f"{name!r} {list(value.shape)}" for name, value in list(state.items())[:3])
    supported = ", ".join(family.title for family in FAMILIES)
    raise ValueError(
        f"Its {len(state)} tensors ({found}, ...) are of no known architecture. "
        f"Supported are {supported}, E2E-LOAD and MViTv2-S."
    )
