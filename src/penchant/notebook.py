"""How objects show themselves in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

import polars as pl

from penchant.reporting import fact_text, printable

_MOST_ROWS = 12


def as_html(title: str, facts: Mapping[str, Any]) -> str:
    """A title, a table of the plain facts, and each frame among them folded under its name. All text is escaped."""
    frames = {name: fact for name, fact in facts.items() if isinstance(fact, pl.DataFrame)}
    plain = {name: text for name, fact in facts.items() if name not in frames and (text := fact_text(fact))}
    rows = "".join(f"<tr>{_cell('th', _words(name))}{_cell('td', text)}</tr>" for name, text in plain.items())
    folded = "".join(_folded(name, frame) for name, frame in frames.items() if len(frame))
    return f"<div><strong>{_safe(title)}</strong><table>{rows}</table>{folded}</div>"


def _folded(name: str, frame: pl.DataFrame) -> str:
    # Ids and years are numbers too, and take no separators.
    shown = frame.head(_MOST_ROWS).with_columns(pl.selectors.integer().cast(pl.String))
    head = "".join(_cell("th", column) for column in frame.columns)
    body = "".join(f"<tr>{''.join(_cell('td', fact_text(cell)) for cell in row)}</tr>" for row in shown.iter_rows())
    summary = _words(name) + (f" (first {len(shown)} of {len(frame):,})" if len(frame) > len(shown) else "")
    return f"<details><summary>{_safe(summary)}</summary><table><tr>{head}</tr>{body}</table></details>"


def _cell(tag: str, text: str) -> str:
    return f'<{tag} style="text-align:left">{_safe(text)}</{tag}>'


def _safe(text: str) -> str:
    # A notebook typesets what stands between two dollar signs, unless they are in different elements.
    return escape(printable(text)).replace("$", "<span>$</span>")


def _words(name: str) -> str:
    return name.replace("_", " ")
