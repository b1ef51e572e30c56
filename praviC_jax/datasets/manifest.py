"""Manifests: CSV files with one clip a row, as scripts and spreadsheets save them."""

import csv
import difflib
import io
import itertools
import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from praviC_jax.datasets.clips import SPLITS, Clip, split_named
from praviC_jax.errors import InputError, require

COLUMNS = ("path", "label", "start", "end", "split", "group", "fps")
_NUMBERS = ("start", "end", "fps")
_HEADER_LINES = 20


def read_manifest(path: Path, labelled: bool = True) -> list[Clip]:
    """The clips of a manifest. It opens none of their files."""
    folder = str(path.parent.resolve())
    clips = []
    for line, row in read_rows(path, ("path", "label") if labelled else ("path",), COLUMNS):
        try:
            clips.append(_clip(row, folder, labelled))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    require(clips, f"{path} has a header but no clips. Add one row for each.")
    return clips


def read_text(path: Path) -> str:
    """A list file's text, which must be UTF-8."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as 'CSV UTF-8'.") from error


def read_rows(path: Path, required: Sequence[str], known: Sequence[str] = ()) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields each row's line number and its trimmed cells by lower-case column name. Blank rows are skipped."""
    lines = io.StringIO(read_text(path))
    header_line, delimiter, header = _find_header(path, lines, required)
    _check_header(f"{path}, line {header_line}", header, known or required)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            # Joined files repeat their header.
            if any(cells) and [cell.lstrip("\ufeff").lower() for cell in cells] != header:
                if any(cells[len(header) :]):
                    raise InputError(
                        f"{path}, line {line}: the row has more cells than the header. "
                        f"Put quotes around a cell that contains {delimiter!r}."
                    )
                named = dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
                # Spreadsheets separate by semicolons where the comma is the decimal mark.
                if delimiter == ";":
                    named |= {name: named[name].replace(",", ".") for name in _NUMBERS if name in named}
                yield line, named
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the row's quotes.") from error


def _find_header(path: Path, lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns also says what separates them."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_LINES), 1):
        headers = {
            delimiter: [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            for delimiter in ",;\t|"
        }
        delimiter = max(headers, key=lambda mark: (set(required) <= set(headers[mark]), len(headers[mark]) > 1))
        if set(required) <= set(headers[delimiter]):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            return number, delimiter, [cell.strip().lower() for cell in cells]
    raise InputError(f"{path}, line 1: no header names the columns. Begin the CSV file with {','.join(required)}.")


def _check_header(where: str, header: list[str], known: Sequence[str]) -> None:
    for name in known:
        require(header.count(name) < 2, f"{where}: two columns are named {name!r}. Rename one.")
    # Ignoring a column such as "start (s)" or "group_id" would silently change the clips or the split.
    absent = [name for name in known if name not in header]
    for name in (name for name in header if name not in known):
        meant = [word for word in re.split(r"[\W_]+", name) if word in absent]
        meant = meant or difflib.get_close_matches(name, absent, cutoff=0.8)
        if meant:
            raise InputError(f"{where}: the column {name!r} would be ignored. Name it {meant[0]!r}, or remove it.")


def _clip(row: dict[str, str], folder: str, labelled: bool) -> Clip:
    path, label, split = row["path"], row.get("label"), row.get("split")
    require(path, "the path is empty. Fill it in or delete the row.")
    require("://" not in path, "the path is a network address. Download the video and give its file.")
    require("\0" not in path and "\n" not in path, "the path spans lines or holds a NUL. Check the row's quotes.")
    require(label or not labelled, "the label is empty. Fill it in; use 'background' if nothing happens.")
    if split and not split_named(split):
        raise InputError(f"the split is {split!r}. Use one of {', '.join(SPLITS)}.")
    start, end, fps = (_number(row[name], name) if row.get(name) else None for name in _NUMBERS)
    if end is not None and end <= (start or 0):
        raise InputError(f"the end ({end:g}) is not after the start ({start or 0:g}). Give both in seconds.")
    require(fps != 0, "the fps is 0. Give the frames' rate, or leave the cell empty.")
    return Clip(
        path=os.path.normpath(os.path.join(folder, path.replace("\\", "/"))),  # noqa: PTH118 (pathlib is 5x slower)
        label=clean_name(label) if label and labelled else None,
        start=start,
        end=end,
        split=split_named(split) if split else None,
        group=clean_name(row["group"]) if row.get("group") else None,
        fps=fps,
    )


def clean_name(name: str) -> str:
    """One spelling for names that look the same: macOS decomposes accents, and pasted text has no-break spaces."""
    return sys.intern(" ".join(unicodedata.normalize("NFC", name).split()))


def _number(text: str, column: str) -> float:
    """A plain number, or a time as H:MM:SS."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the {column} {text!r} is ambiguous. Write it with a decimal point and no separator.")
    plain = text.replace(",", "" if re.fullmatch(r"\d+(,\d{3})+\.\d+", text) else ".")
    try:
        clock = re.fullmatch(r"(\d+):(\d\d):([\d.]+)", plain)
        value = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else float(plain)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e9:
        raise InputError(f"the {column} is {text!r}. Give a plain number that is not negative, such as 1.5.")
    return value
