"""Results as JSON, CSV and Markdown. Names and paths come from users, and stay text in each."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from praviC_jax.files import replace_file

#: A header, then the rows.
Table = Sequence[Sequence[str]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_bytes(path: Path, data: bytes) -> None:
    with replace_file(path) as partial:
        partial.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    # A file name that is not valid Unicode must not cost the report.
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Writes rows, with a quote before any text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons cannot start a cell in the middle of a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_defuse, row) for row in rows)
    write_text(path, text.getvalue())


def markdown(table: Table) -> str:
    """Returns a table that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def shown(value: float | None, spec: str) -> str:
    """Formats a figure that may be undefined."""
    return "n/a" if value is None else format(value, spec)


def _defuse(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
