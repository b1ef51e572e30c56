"""The parts of a self-contained HTML page. Each takes plain text, and escapes it."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from praviC_jax.evaluation.tables import Table
from praviC_jax.shapes import Int

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 1240px; margin: 2em auto;
       padding: 0 1em }
img { max-width: 100% }
div { max-height: 85vh; overflow: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: left; border-bottom: 1px solid #ddd }
thead th { position: sticky; top: 0; background: white; vertical-align: bottom }
.matrix td { text-align: center; border: 1px solid #eee }
.matrix span { writing-mode: vertical-rl; max-height: 14em }
"""


def document(title: str, parts: Iterable[str]) -> str:
    """Returns the page. It loads nothing and runs nothing."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        + "\n".join(parts)
        + "\n</html>\n"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def table(rows: Table) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "\n".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows[1:])
    return f"<div><table><thead><tr>{header}</tr></thead>\n{body}</table></div>"


def matrix(names: Sequence[str], counts: Int[np.ndarray, "names names"]) -> str:
    """Returns a square table of counts, each shaded by its share of its row."""

    def cell(count: int, total: int) -> str:
        return f'<td style="background: rgb(66 146 198 / {count / total:.2f})">{count}</td>' if count else "<td></td>"

    header = "".join(f"<th><span>{escape(name)}</span></th>" for name in names)
    body = "\n".join(
        f"<tr><th>{escape(name)}</th>{''.join(cell(count, sum(row)) for count in row)}</tr>"
        for name, row in zip(names, counts.tolist(), strict=True)
    )
    return f'<div><table class="matrix"><thead><tr><th></th>{header}</tr></thead>\n{body}</table></div>'
