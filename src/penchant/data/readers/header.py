"""Where a table starts, under any titles and comments, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from penchant.data.readers.names import ITEM, TITLE, USER, USUAL, plain
from penchant.data.readers.numbers import MISSING
from penchant.data.readers.parts import Hints, column_names, numbered_columns
from penchant.reporting import counted

SAMPLE_ROWS = 60
_NUMBER_OR_DATE = re.compile(r"[-+\u2212]?\.?\d[\d\s.,:/+\-TZeE]*")
_UNIT = re.compile(r"[-:+=$%\u00a3\u20ac]*")
_COMMENT = re.compile(r"#(?!\w)|//|```|sep=")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    """The position of the first row of data."""
    present: bool
    notices: tuple[str, ...]


def find_header(rows: Sequence[Row], hints: Hints, source: str) -> Header:
    """`rows` are a table's first, with their cells stripped."""
    start = named_row(rows, hints)
    present = start is not None
    if start is None:
        # A grid has only the one usual name, in its corner.
        corners = (position for position, row in enumerate(rows[:3]) if len(row) > 2 and plain(row[0]) == "user")
        start = next(corners, _first_full_row(rows))
        present = start < len(rows) and _looks_like_header(rows[start], rows[start + 1 :], hints)
    names = column_names(rows[start]) if present else numbered_columns(usual_width(rows[start:]))
    above = sum(any(row) and not _COMMENT.match(row[0]) for row in rows[:start])
    notices = (f"Skipped {counted(above, 'line')} above the table in {source}.",) if above else ()
    below = {cell for row in rows[start + 1 : start + 2] for cell in row}
    has_units_row = (
        present
        and len(names) > 1
        and bool(below - {""})
        and all(_UNIT.fullmatch(cell) for cell in below)
        and not hints.grid
    )
    return Header(names, start + present + has_units_row, present, notices)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def named_row(rows: Sequence[Row], hints: Hints) -> int | None:
    """The first row that has two known column names, or one if the table has one column."""
    width = usual_width(rows)
    alone = all(sum(map(bool, row)) <= 1 for row in rows)
    for position, row in enumerate(rows):
        if len(row) == width and all(row) and sum(map(is_numeric, row[:200])) > 1:
            return None
        set_apart = all(not any(above) or _COMMENT.match(above[0]) for above in rows[max(position - 1, 0) : position])
        if len(_known_names(row, hints)) >= (1 if alone and set_apart else 2):
            return position
    return None


def is_numeric(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _known_names(row: Row, hints: Hints) -> set[str]:
    wanted = {plain(name) for name in hints.names}
    return {name for name in map(plain, row[:200]) if name in USUAL or (name and name in wanted)}


def _first_full_row(rows: Sequence[Row]) -> int:
    needed = 2 if sum(sum(map(bool, row)) > 1 for row in rows) > sum(map(any, rows)) / 3 else 1
    for position, row in enumerate(rows):
        lone_number = any(row) and is_numeric(row[0])
        if (sum(map(bool, row)) >= needed or lone_number) and not _COMMENT.match(row[0]):
            return position
    return len(rows)


def _looks_like_header(row: Row, below: Sequence[Row], hints: Hints) -> bool:
    below = [other for other in below if any(other)]
    if len(row) < 2:
        return False
    if hints.grid or plain(row[0]) in (*USER, *ITEM, *TITLE):
        return not is_numeric(row[0]) and (not row[0] or row[0].lower() not in MISSING)
    if not row[0] and len(row) > 2 and all(row[1:-1]) and len(set(row[1:])) == len(row) - 1:
        # The corner of a grid is blank, and no label below it repeats.
        labels = [other[0] for other in below]
        return all(labels) and len(set(labels)) == len(labels)
    if any(map(is_numeric, row)):
        return False
    for position, name in enumerate(row[:200]):
        cells = [other[position] for other in below if position < len(other) and other[position].lower() not in MISSING]
        if name.lower() not in MISSING and cells and sum(map(is_numeric, cells)) > 0.8 * len(cells):
            return True
    return bool(_known_names(row[:1], hints))
