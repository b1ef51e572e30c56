"""What kind of source a user's text names, and a name for it that gives no password away."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Literal

NETWORK_SCHEMES = ("http", "https", "rtsp", "rtsps")

Kind = Literal["file", "pipe", "webcam", "network", "unsupported"]

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
_WEBCAM = re.compile(r"webcam:.+|/dev/video\d+|/dev/v4l/.+")
# A mistyped address must not be echoed as the name of a missing file.
_MISTYPED_ADDRESS = re.compile(r"://|:.*@|\?.*=|^(http|rtsp)s?:", re.IGNORECASE)
# Any parameter may be a secret. These few tell the cameras of one recorder apart.
_HARMLESS_PARAMETER = re.compile(r"(?<=[?&])(?:camera|channel|stream|subtype)=\d{1,4}(?=&|$)", re.IGNORECASE)
_HIDDEN = "***"


@dataclasses.dataclass(frozen=True)
class Address:
    """`name` is safe to show. `target` is what to open, and may hold a password."""

    kind: Kind
    name: str
    target: str = dataclasses.field(repr=False)


def parse_address(source: str | os.PathLike[str]) -> Address:
    """Recognises a path, `-` for standard input, a webcam (`0`, `webcam:0`, `/dev/video0`) or a network address."""
    text = os.fspath(source)
    if scheme := _SCHEME.match(text):
        known = scheme[1].lower() in NETWORK_SCHEMES
        prefix, rest = scheme[0].lower(), text[scheme.end() :].rstrip()
        return Address("network" if known else "unsupported", prefix + _redact(rest), prefix + rest)
    if text == "-":
        return Address("pipe", text, "fd:")
    if _WEBCAM.fullmatch(text):
        return Address("webcam", text, text.removeprefix("webcam:"))
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
        path = Path(text)
        return Address("pipe", text, f"file:{path.absolute()}") if path.is_fifo() else Address("file", text, text)
    if text.isdecimal():
        return Address("webcam", f"webcam:{text}", text)
    if not text or _MISTYPED_ADDRESS.search(text):
        return Address("unsupported", _redact(text) or '""', text)
    return Address("file", text, text)


def _redact(text: str) -> str:
    user, _, place = text.rpartition("@")
    if re.search(r"[/?#]", user):  # There is no telling whether the @ ends a password or lies inside one.
        return _HIDDEN
    # Some cameras take their parameters in the path.
    shown, *parameters = re.split(r"(?=[?#;&=])", place, maxsplit=1)
    if not parameters:
        return shown
    harmless = _HARMLESS_PARAMETER.findall(parameters[0])
    complete = parameters[0] == "?" + "&".join(harmless)
    return f"{shown}?{'&'.join(harmless if complete else [*harmless, _HIDDEN])}"
