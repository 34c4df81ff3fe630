"""One person's list of what they have rated or bought: an export, a table, or lines as they typed them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from penchant.data.ids import Ids, id_texts
from penchant.data.readers import names
from penchant.data.readers.frames import frame_of
from penchant.data.readers.id_columns import ids_in
from penchant.data.readers.names import find_column
from penchant.data.readers.numbers import as_text, parse_numbers, refuse_any
from penchant.data.readers.parts import Hints, Locate, Part, shortened
from penchant.data.readers.roles import Roles, unused_numbers
from penchant.data.readers.streams import File
from penchant.data.readers.tables import EmptyTableError, whole_table
from penchant.data.readers.texts import rereadable
from penchant.data.readers.times import TimeReader
from penchant.data.readers.typed_lines import STARS, YEAR, typed_lines
from penchant.errors import DataError
from penchant.reporting import notice

_TOP = r"(?:/|out of)\s*([0-9]+)"
_TEXTS = ("title", "other_title", "const")
_NOT_FILMS = r"(?i)episode|game|podcast"


@dataclass(frozen=True)
class OwnList:
    """`rows` has some of `item` (an id or a title), `title`, `other_title`, `const`, `year`, `value` and `time`."""

    rows: pl.DataFrame
    source: str
    locate: Locate
    out_of: float | None = None
    """The best rating, where the source says what it is."""
    holds_ratings: bool = False
    """Whether the values are known not to be counts."""


def read_own_list(source: Any, known: Ids, is_title: Callable[[str], bool]) -> OwnList:
    """`known` are the items' ids, by which the columns of a table with no header are told apart."""
    table = _table(source, known, is_title)
    for text in table.notices:
        notice(text)
    frame = table.frame
    roles = _by_name(frame.columns) if table.headed else _by_position(frame)
    if not roles.keys() & {"item", "title", "const"}:
        shown = ", ".join(map(shortened, frame.columns[:12]))
        raise DataError(f"Cannot tell which column of {table.source} holds the items. It has {shown}. Name one title.")
    if "user" in roles and (people := frame[roles["user"]].drop_nulls().n_unique()) > 1:
        raise DataError(f"{table.source} holds the rows of {people:,} users, and a history is one person's. Keep one.")
    # Other sites' exports give IMDb's ids too, but not on its scale.
    is_imdb = names.plain(roles.get("const", "")) == "const"
    if table.headed and "value" not in roles and not is_imdb:
        roles |= _unnamed_values(table, roles)
    columns = {role: as_text(frame[roles[role]], table.locate) for role in _TEXTS if role in roles}
    if "item" in roles:
        columns["item"] = ids_in(table, roles["item"])
    if "year" in roles:
        columns["year"] = as_text(frame[roles["year"]], table.locate).str.extract(f"({YEAR})").cast(pl.Int32)
    if kinds := find_column(frame.columns, ("titletype",)):
        # An episode or a game often shares its title and year with a film.
        is_other = as_text(frame[kinds], table.locate).str.contains(_NOT_FILMS).fill_null(False)
        columns["by_id_only"] = is_other
    export = 5.0 if find_column(frame.columns, ("letterboxduri",)) else 10.0 if is_imdb else None
    out_of = export
    if "value" in roles:
        columns["value"], out_of = _values(frame[roles["value"]], table, export)
    # An export's dates say when something was logged, often years after it was seen.
    if "time" in roles and not export:
        columns["time"] = TimeReader(has_option=False).read(frame[roles["time"]], table.locate)
    holds_ratings = bool(out_of or (table.headed and find_column([roles.get("value", "")], names.RATING)))
    return OwnList(pl.DataFrame(columns), table.source, table.locate, out_of, holds_ratings)


def _table(source: Any, known: Ids, is_title: Callable[[str], bool]) -> Part:
    if hasattr(source, "to_dict") and getattr(source, "ndim", 0) == 1 and source.dtype.kind in "if":
        # A pandas series of ratings, indexed by item.
        source = source if type(source.index).__name__ == "RangeIndex" else source.to_dict()
    if isinstance(source, Mapping) and not any(isinstance(value, list | tuple) for value in source.values()):
        table = whole_table(frame_of(list(source.items()), ("item", "value")))
        return replace(table, source="the history", locate=lambda row: shortened(list(source)[row]))
    source = rereadable(source)
    if not isinstance(source, File):
        return whole_table(source)
    try:
        table = whole_table(source, Hints(free_text_last=True))
    except EmptyTableError:
        raise
    except DataError:
        # Perhaps a title has a comma and no quotes.
        if (typed := typed_lines(source, is_title)) is None or not typed.headed:
            raise
        return typed
    if table.headed and _by_name(table.frame.columns).keys() & {"item", "title", "const"}:
        return table
    if not table.headed and _holds_ids(table.frame, known):
        return table
    is_other_table = table.headed and find_column(table.frame.columns, names.USUAL)
    typed = None if is_other_table else typed_lines(source, is_title)
    return table if typed is None else replace(typed, headed=True)


def _holds_ids(frame: pl.DataFrame, known: Ids) -> bool:
    roles = _by_position(frame)
    is_one_user = "user" in roles and len(frame) > 1 and frame[roles["user"]].n_unique() == 1
    items = id_texts(frame[roles["item"]]).str.replace(r"[.,]0+$", "")
    return (is_one_user and frame.width > 2) or int((known.find(items) >= 0).sum()) > len(items) / 2


def _by_name(columns: list[str]) -> dict[str, str]:
    usual = {
        "user": names.USER,
        "const": ("const", "imdbid", "tconst"),
        "item": (*names.ITEM, "id"),
        "title": names.TITLE,
        "other_title": ("originaltitle",),
        "year": names.YEAR,
        "value": (*names.RATING, *names.COUNT, *names.VALUE, "rating10"),
        "time": names.TIME,
    }
    roles = {role: column for role, known in usual.items() if (column := find_column(columns, known))}
    if "item" not in roles and "title" not in roles and (column := find_column(columns, names.DESCRIPTION)):
        roles["title"] = column
    if "value" not in roles and (stated := [name for name in columns if re.search(r"(?i)^(my )?rating|^stars", name)]):
        roles["value"] = stated[0]
    if "title" in roles and names.plain(roles.get("item", "")) == "id":
        # Beside titles, a bare `id` is as often the number of the row.
        del roles["item"]
    return roles


def _unnamed_values(table: Part, roles: dict[str, str]) -> dict[str, str]:
    """Ratings under an unusual heading must not pass for a list of likes."""
    spare = [name for name in unused_numbers(table, Roles("", "")) if name not in roles.values()]
    if len(spare) > 1:
        raise DataError(f"Cannot tell which column of {table.source} holds the values. Name one rating or count.")
    for name in spare:
        notice(f"Took the column {shortened(name)} of {table.source} for the ratings or counts.")
    if not spare and table.frame.width > len(roles):
        notice(f"No column of {table.source} holds ratings or counts in numbers, so every item counts as liked.")
    return dict(zip(["value"], spare, strict=False))


def _by_position(frame: pl.DataFrame) -> dict[str, str]:
    def all_like(position: int, pattern: str) -> bool:
        cells = (
            id_texts(frame.to_series(position)).drop_nulls() if position < frame.width else pl.Series(dtype=pl.String)
        )
        return len(cells) > 0 and bool(cells.str.contains(f"^(?:{pattern})$").all())

    repeats_first = len(frame) > 1 and frame.to_series().n_unique() == 1
    if all_like(1, YEAR) and not repeats_first and not all_like(0, r"\d+"):
        order = ["item", "year", "value"]
    elif frame.width > 3 or all_like(2, r"-?\d{1,3}([.,]\d+)?") or (repeats_first and frame.width > 1):
        order = ["user", "item", "value", "time"]
    else:
        order = ["item", "value", "time"]
    return dict(zip(order, frame.columns, strict=False))


def _values(column: pl.Series, table: Part, out_of: float | None) -> tuple[pl.Series, float | None]:
    """Numbers, and their top if the export, the heading or the cells state one: `Rating (1-10)`, `8/10`, stars."""
    if stated := re.search(r"(?i)(?:/|out of|\d\s*(?:-|\u2013|to)|^rating)\s*(\d+)\W*$", column.name):
        out_of = float(stated[1])
    if column.dtype != pl.String:
        values = parse_numbers(column, table.locate)
    else:
        text = column.str.strip_chars().str.replace_all(r"\s*stars?$|[\u2606\u2729\ufe0f]", "")
        is_stars = text.str.contains(rf"^[{STARS}]*½?$").fill_null(False) & (text != "")
        stars = (text.str.count_matches(f"[{STARS}]") + text.str.count_matches("½") / 2).cast(pl.String)
        text = (stars + "/5").zip_with(is_stars.fill_null(False), text).rename(column.name)
        tops = text.str.extract(f"{_TOP}$").cast(pl.Float64).replace(0, None)
        bare = text.zip_with(tops.is_null(), text.str.replace(rf"\s*{_TOP}$", ""))
        values = parse_numbers(bare, table.locate, usual_decimal=table.usual_decimal)
        if tops.count():
            out_of = out_of or float(tops.drop_nulls()[0])
            values = values * out_of / tops.fill_null(out_of)
    if out_of:
        refuse_any(~values.is_between(0, out_of), column, table.locate, f"is not from 0 to {out_of:g}. Correct it")
    return values, out_of
