"""Class names: those of the published weights, and lists that users bring."""

import collections
import csv
import json
import re
from importlib import resources

_HEADINGS = re.compile(r"((class|label|category)(es|s)?[ _]?)?(names?)?", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,9}(\.0+)?")


def default_names(dataset: str | None, count: int) -> list[str]:
    """Returns the data set's class names if there are `count` of them, and numbers otherwise."""
    file = resources.files(__package__) / "class_names" / f"{dataset}.txt"
    names = file.read_text(encoding="utf-8").splitlines() if dataset else []
    return names if len(names) == count else [str(index) for index in range(count)]


def parse_names(text: str) -> list[str]:
    """Returns the names in a list, in the order of the logits.

    The list is JSON, or has one name on each line, with or without its number before or after it.
    """
    rows = _json_rows(text) if re.match(r'\s*(\[\s*"|\{)', text) else _text_rows(text)
    if not rows:
        raise ValueError("It has no names. Write one on each line.")
    names = _by_number(rows) if any(len(row) > 1 for row in rows) else [row[0] for row in rows]
    if garbled := [name for name in names if not name or re.search(r"[\x00-\x08\x0e-\x1f]", name)]:
        raise ValueError(f"The name {garbled[0]!r} is empty or has control characters. Save the list as plain UTF-8.")
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise ValueError(f"It names {repeated[0]!r} more than once. Give every class its own name.")
    return names


def _json_rows(text: str) -> list[list[str]]:
    try:
        listed = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not valid JSON ({error}). Mend it, or write one name on each line.") from error
    rows = listed.items() if isinstance(listed, dict) else [[name] for name in listed]
    if not all(isinstance(cell, str | int) for row in rows for cell in row):
        raise ValueError("As JSON it must be a list of names, or an object that pairs names with numbers.")
    # SlowFast's list keeps the quotes of the CSV file that it was made from.
    return [[str(cell).strip('" ') for cell in row] for row in rows]


def _text_rows(text: str) -> list[list[str]]:
    lines = [line.strip() for line in text.splitlines() if line.strip(' \t\xa0\x1a,;"') and not line.startswith("#")]
    for delimiter in "\t,;|":
        rows = [_cells(line, delimiter) for line in lines]
        # In a table, the rows with a number follow any title and header.
        numbered = [len(row) > 1 and any(map(_NUMBER.fullmatch, row)) for row in rows]
        if rows and 2 * sum(numbered) >= len(rows):
            start = numbered.index(True)
            return _number_and_name(rows[start - 1] if start else [], rows[start:])
    counted = [re.fullmatch(r"(\d+)[.:)]?\s+(.+)", line) for line in lines]
    if len(lines) > 1 and all(counted) and min(int(match[1]) for match in counted if match) <= 1:
        return [[match[1], match[2]] for match in counted if match]
    # One column, in which a comma is part of the name.
    names = [_cells(line.strip(",;"), "\t") for line in lines]
    return names[1:] if names and _HEADINGS.fullmatch(" ".join(names[0])) else names


def _number_and_name(header: list[str], rows: list[list[str]]) -> list[list[str]]:
    """Drops further columns, if the header shows that the number and the name come first."""
    named = len(header) > 2 and header[0].lower() in ("id", "index") and _HEADINGS.fullmatch(header[1])
    return [row[:2] for row in rows] if named else rows


def _cells(line: str, delimiter: str) -> list[str]:
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if cell.strip()
    ]


def _by_number(rows: list[list[str]]) -> list[str]:
    if odd := [row for row in rows if len(row) != 2 or not any(map(_NUMBER.fullmatch, row))]:
        raise ValueError(f"The row {odd[0]} is not one number and one name. Remove the other rows and columns.")
    column = 0 if all(_NUMBER.fullmatch(row[0]) for row in rows) else 1
    names = {int(float(row[column])): row[1 - column] for row in rows if _NUMBER.fullmatch(row[column])}
    first = min(names, default=0)
    if first > 1 or sorted(names) != list(range(first, first + len(rows))):
        raise ValueError("Its numbers must count up from 0 or 1, each once. Renumber it, or list the names alone.")
    return [names[number] for number in sorted(names)]
