"""E2E-LOAD, from checkpoints of its authors' code or from MViTv2-S trained on Kinetics."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

State = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]
Fields = dict[str, Any]

SB, SM, LC = "spatial_mvit.blocks", "temporal_mvit.blocks", "temporal_compressor.blocks"

#: The THUMOS'14 model, whose stream buffer and short-term blocks are together those of MViTv2-S.
THUMOS: Fields = {
    "classes": 22,
    "chunk_length": 6,
    "chunk_frames": (1, 3, 5),
    "width": 96,
    "patch_stride": 4,
    "kv_stride": 8,
    "buffer_strides": (1, 2, 1, 2, 1),
    "short_strides": (1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 1),
    "long_strides": (1, 1, 2, 1),
    "long_time_strides": (2, 2, 1, 1),
    "short_chunks": 32,
    "long_chunks": 32,
    "fusion_after": 5,
    "compression": True,
    "fusion": True,
}
MVIT_SIZE, MVIT_BLOCKS, MVIT_TIME_ROWS = 224, 16, 15

TORCHVISION_TO_SLOWFAST = {
    r"^pos_encoding\.class_token$": "cls_token",
    r"^conv_proj\.": "patch_embed.proj.",
    r"^head\.1\.": "head.projection.",
    r"\.attn\.project\.0\.": ".attn.proj.",
    r"\.pool_([qkv])\.pool\.": r".pool_\1.",
    r"\.pool_([qkv])\.norm_act\.0\.": r".norm_\1.",
    r"\.mlp\.0\.": ".mlp.fc1.",
    r"\.mlp\.3\.": ".mlp.fc2.",
    r"\.project\.": ".proj.",
}

#: The authors' names for modules and lone parameters, and ours. They apply in order, to the name with a dot appended.
AUTHORS_TO_OURS = {
    rf"^{SM}\.\d+\.fusion_block\.": "fuse.",
    rf"^{SB}\.": "buffer_",
    rf"^{SM}\.": "short_",
    rf"^{LC}\.": "long_",
    r"^cls_token\.": "cls.",
    r"^patch_embed\.proj\.weight\.": "patch_kernel.",
    r"^patch_embed\.proj\.bias\.": "patch_bias.",
    r"^head\.projection\.": "head.",
    r"\.norm1_q\.": ".norm1.",
    r"\.norm1_kv\.": ".norm_memory.",
    r"\.attn\.proj\.": ".output.",
    r"\.proj\.": ".widen.",
    r"\.mlp\.fc1\.": ".expand.",
    r"\.mlp\.fc2\.": ".contract.",
    r"\.attn\.rel_pos_h\.": ".vertical.table.",
    r"\.attn\.rel_pos_w\.": ".horizontal.table.",
    r"\.attn\.rel_pos_t\.": ".temporal.table.",
    r"\.attn\.norm_([qkv])\.": r".attn.pool_\1.norm.",
    r"\.attn\.(pool_)?q\.": r".\1query.",
    r"\.attn\.(pool_)?k\.": r".\1key.",
    r"\.attn\.(pool_)?v\.": r".\1value.",
    r"(norm\w*)\.weight\.": r"\1.scale.",
    r"\.weight\.": ".kernel.",
}


def recognises(state: State) -> bool:
    """Whether this is a checkpoint of E2E-LOAD or of MViTv2."""
    return _is_authors(state) or "blocks.0.attn.rel_pos_h" in state


def channels(state: State) -> str:
    """Returns the channel order that the weights were trained on."""
    return "bgr" if _is_authors(state) else "rgb"


def frame_size(state: State) -> int:
    """Returns the side of the frames that the weights were trained on."""
    if not _is_authors(state):
        return MVIT_SIZE
    patch_stride = (_shape(state, "patch_embed.proj.weight")[-1] + 1) // 2
    return _length(state, f"{SB}.0.attn.rel_pos_h") * patch_stride


def convert(
    state: State, classes: int | None = None, *, size: int | None = None, seed: int = 0, **fields: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the network's description and its variables. Raises `ValueError` with every key that does not fit.

    Position tables are resized for frames of `size` pixels and for `fields`, which override the network's. From
    MViT, the head (22 classes unless given) and the fusion block are drawn afresh from `seed`.
    """
    authors = _is_authors(state)
    found = _infer_fields(state) if authors else THUMOS
    fields = {**found, **fields, "classes": classes or found["classes"]}
    wanted = _layout(fields, size or frame_size(state))
    if authors:
        _check(state, _layout(found, frame_size(state)), "The checkpoint is not one of E2E-LOAD with `ca` fusion")
    else:
        state = _from_mvit(state, wanted, np.random.default_rng(seed))
    fitted = {name: _fit(name, state[name], shape) for name, shape in wanted.items() if name in state}
    _check(fitted, wanted, "The checkpoint does not fit the sizes asked for")

    params: dict[str, Any] = {}
    for name, value in _split(fitted):
        *modules, leaf = _rename(f"{name}.", AUTHORS_TO_OURS).rstrip(".").split(".")
        node = params
        for module in modules:
            node = node.setdefault(module, {})
        node[leaf] = np.ascontiguousarray(_to_our_axes(name, value), np.float32)
    return {"name": "E2ELoad", **fields}, {"params": params}


def _is_authors(state: State) -> bool:
    return any(name.startswith(SB) for name in state)


def _shape(state: State, name: str) -> tuple[int, ...]:
    if name not in state:
        raise ValueError(f"The checkpoint is not a whole one of E2E-LOAD: missing {name}.")
    return state[name].shape


def _length(state: State, table: str) -> int:
    return (_shape(state, table)[0] + 1) // 2


def _infer_fields(state: State) -> Fields:
    """Reads the sizes off the shapes. The stride of keys and the choice of frames leave no trace, and are assumed."""

    def strides(part: str) -> tuple[int, ...]:
        numbers = [int(match[1]) for name in state if (match := re.match(rf"{part}\.(\d+)\.", name))]
        return tuple(2 if f"{part}.{i}.proj.weight" in state else 1 for i in range(max(numbers, default=-1) + 1))

    width, _, frames, _, patch = _shape(state, "patch_embed.proj.weight")
    hosts = [int(match[1]) for name in state if (match := re.match(rf"{SM}\.(\d+)\.fusion_block\.", name))]
    fields = THUMOS | {
        "classes": _shape(state, "head.projection.weight")[0],
        "width": width,
        "patch_stride": (patch + 1) // 2,
        "buffer_strides": strides(SB),
        "short_strides": strides(SM),
        "short_chunks": _length(state, f"{SM}.0.attn.rel_pos_t"),
        "fusion": bool(hosts),
        "fusion_after": min(hosts, default=THUMOS["fusion_after"]),
    }
    if frames != len(THUMOS["chunk_frames"]):
        fields |= {"chunk_length": frames, "chunk_frames": tuple(range(frames))}
    if lengths := [_length(state, f"{LC}.{i}.attn.rel_pos_t") for i in range(len(strides(LC)))]:
        halved = tuple(2 if after < before else 1 for before, after in zip(lengths, lengths[1:], strict=False))
        fields |= {"long_strides": strides(LC), "long_time_strides": (*halved, 1), "long_chunks": lengths[0]}
    return fields


class _Tokens(NamedTuple):
    width: int
    side: int


def _layout(fields: Fields, size: int) -> Shapes:
    """Returns the names and shapes that the authors' code gives to a network with these fields."""
    head, patch = fields["width"], 2 * fields["patch_stride"] - 1
    shapes: Shapes = {"cls_token": (1, 1, head)}
    shapes |= _layer("patch_embed.proj", head, 3, len(fields["chunk_frames"]), patch, patch)

    def add_block(name: str, x: _Tokens, stride: int, kernel: tuple[int, ...], length: int | None) -> _Tokens:
        out = _Tokens(x.width * stride, math.ceil(x.side / stride))
        key_side = math.ceil(x.side / max(fields["kv_stride"] * head // out.width, 1))
        block = _common(out.width, head, max(out.side, key_side))
        block |= _layer("norm1", x.width) | _layer("attn.qkv", 3 * out.width, x.width)
        for role in "qkv":
            block |= {f"attn.pool_{role}.weight": (head, 1, *kernel)} | _layer(f"attn.norm_{role}", head)
        if stride > 1:
            block |= _layer("proj", out.width, x.width)
        if length:
            block["attn.rel_pos_t"] = (2 * length - 1, head)
        shapes.update({f"{name}.{key}": shape for key, shape in block.items()})
        return out

    x = _Tokens(head, math.ceil(size / fields["patch_stride"]))
    for i, stride in enumerate(fields["buffer_strides"]):
        x = add_block(f"{SB}.{i}", x, stride, (3, 3), None)
    memory, length = x, fields["long_chunks"]
    if fields["fusion"] and fields["compression"]:
        for i, (stride, in_time) in enumerate(zip(fields["long_strides"], fields["long_time_strides"], strict=True)):
            memory = add_block(f"{LC}.{i}", memory, stride, (3, 3, 3), length)
            length //= in_time
    for i, stride in enumerate(fields["short_strides"]):
        x = add_block(f"{SM}.{i}", x, stride, (1, 3, 3), fields["short_chunks"])
        if fields["fusion"] and i == fields["fusion_after"]:
            fusion = _common(x.width, head, max(x.side, memory.side)) | {"gamma_1": (x.width,), "gamma_2": (x.width,)}
            fusion |= _layer("norm1_q", x.width) | _layer("norm1_kv", memory.width) | _layer("attn.q", x.width, x.width)
            fusion |= _layer("attn.k", x.width, memory.width) | _layer("attn.v", x.width, memory.width)
            shapes |= {f"{SM}.{i}.fusion_block.{key}": shape for key, shape in fusion.items()}
    return shapes | _layer("norm", x.width) | _layer("head.projection", fields["classes"], x.width)


def _layer(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _common(width: int, head: int, side: int) -> Shapes:
    shapes: Shapes = {f"attn.rel_pos_{axis}": (2 * side - 1, head) for axis in "hw"}
    shapes |= _layer("attn.proj", width, width) | _layer("norm2", width)
    return shapes | _layer("mlp.fc1", 4 * width, width) | _layer("mlp.fc2", width, 4 * width)


def _check(state: State, shapes: Shapes, complaint: str) -> None:
    faults = [f"missing {name}" for name in shapes if name not in state]
    faults += [f"unexpected {name}" for name in state if name not in shapes]
    faults += [
        f"{name} is {state[name].shape}, not {shape}"
        for name, shape in shapes.items()
        if name in state and state[name].shape != shape
    ]
    if faults:
        raise ValueError(f"{complaint}: {'; '.join(faults)}.")


def _mvit_name(name: str) -> str:
    """Returns the MViT parameter from which one of E2E-LOAD's starts."""
    first = {SB: 0, SM: len(THUMOS["buffer_strides"]), LC: MVIT_BLOCKS - len(THUMOS["long_strides"])}
    return re.sub(rf"^({SB}|{SM}|{LC})\.(\d+)", lambda match: f"blocks.{first[match[1]] + int(match[2])}", name)


def _from_mvit(state: State, wanted: Shapes, rng: np.random.Generator) -> State:
    state = {_rename(name, TORCHVISION_TO_SLOWFAST): value for name, value in state.items()}
    if "cls_token" in state:
        state["cls_token"] = state["cls_token"].reshape(1, 1, -1)
    head = THUMOS["width"]
    trunk = _layout(THUMOS | {"fusion": False, "classes": len(state.get("head.projection.bias", ()))}, MVIT_SIZE)
    expected = {_mvit_name(name): (head, 1, 3, 3, 3) if ".pool_" in name else shape for name, shape in trunk.items()}
    expected |= {f"blocks.{i}.attn.rel_pos_t": (MVIT_TIME_ROWS, head) for i in range(MVIT_BLOCKS)}
    _check(state, expected, "The checkpoint is not one of MViTv2-S")

    started = {}
    for name, shape in wanted.items():
        if name.startswith("head.") or ".fusion_block." in name:
            started[name] = _fresh(name, shape, rng)
        elif (value := state.get(_mvit_name(name))) is not None:
            flattened = ".pool_" in name and not name.startswith(LC)
            started[name] = value.mean(axis=2, keepdims=name.startswith(SM)) if flattened else value
    return started


def _fresh(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    if len(shape) > 1:
        return rng.normal(0, 0.02, shape)
    return np.full(shape, 0.5 if "gamma" in name else 0.02 if name.endswith("bias") else 1.0)


def _fit(name: str, value: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resizes a position table linearly, between the centres of its rows."""
    if ".rel_pos_" not in name or value.shape == shape:
        return value
    centres = (np.arange(shape[0]) + 0.5) * len(value) / shape[0] - 0.5
    return np.stack([np.interp(centres, np.arange(len(value)), column) for column in value.T], axis=1)


def _rename(name: str, rules: Mapping[str, str]) -> str:
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def _split(state: State) -> Iterator[tuple[str, np.ndarray]]:
    """Gives queries, keys and values a linear layer each."""
    for name, value in state.items():
        if ".qkv." in name:
            for role, part in zip("qkv", np.split(value, 3), strict=True):
                yield name.replace(".qkv.", f".{role}."), part
        else:
            yield name, value


def _to_our_axes(name: str, value: np.ndarray) -> np.ndarray:
    if name == "cls_token":
        return value.ravel()
    if not name.endswith(".weight") or value.ndim == 1:
        return value
    if value.ndim == 2:
        return value.T
    return (value[:, :, None] if value.ndim == 4 else value).transpose(2, 3, 4, 1, 0)
