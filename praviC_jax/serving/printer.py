"""Records as JSON Lines or, in a terminal, as lines to read."""

import json
from typing import Any, TextIO

from praviC_jax.serving.display import printable

_BAR = 20


def print_record(record: dict[str, Any], file: TextIO, readable: bool) -> None:
    """Writes one line, and flushes it so that a pipe's reader learns of an event as it happens."""
    if readable:
        encoding = file.encoding or "utf-8"
        line = printable(describe(record)).encode(encoding, "backslashreplace").decode(encoding)
    else:
        line = json.dumps(record)
    file.write(line + "\n")
    file.flush()


def describe(record: dict[str, Any]) -> str:
    """One record in words."""
    if record["frame"] is None:
        return f"{record['source']}  {'failed' if record.get('error') else 'gave no frames'}"
    return f"{record['source']}  frame {record['frame']:<5} {record['time']:8.2f} s  {_news(record)}"


def _news(record: dict[str, Any]) -> str:
    label, score = record["label"], record["score"]
    match record["type"]:
        case "prediction":
            return f"{'#' * round(score * _BAR):.<{_BAR}} {score:.2f}  {label}"
        case "event_start":
            return f"EVENT STARTS  {label} ({score:.2f})"
        case "event":
            return f"EVENT ENDS    {label}, from {record['start']:.2f} s to {record['end']:.2f} s, peak {score:.2f}"
        case "lost":
            return f"CONNECTION LOST  {record['reason']}"
    dropped = f", {record['dropped']} frames dropped" if record["dropped"] else ""
    if record["error"]:
        return f"FAILED{dropped}"
    if record["mode"] == "monitor":
        return f"END  events: {record['events']}{dropped}"
    if label is None:
        return "END  too short for a prediction"
    return f"{'EXIT ' if record['decided'] else 'END  undecided, best guess'} {label} ({score:.2f}){dropped}"
