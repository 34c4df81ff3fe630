"""A run of a table's rows, which remembers where each came from."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, Self

import polars as pl

Locate = Callable[[int], str]
"""Says where a row stands, as in `ratings.csv, line 7`."""
DecimalMark = Literal["point", "comma"]

PART_ROWS = 1 << 20
_TOTALS = ("total", "totals", "total:", "grand total", "sum")


def by_row(row: int) -> str:
    return f"Row {row + 1}"


@dataclass
class Hints:
    """What a caller knows of a table before it is read."""

    names: Collection[str] = ()
    """Column names, beyond the usual ones, by which to recognise the header."""
    query: str | None = None
    sheet: str | None = None
    grid: bool | None = None
    free_text_last: bool = False
    """In a file with no header, the last column may hold unquoted separators."""
    numeric: dict[str, type[pl.DataType]] = field(default_factory=dict)
    """Columns that may come as numbers, which is faster. A caller may add to them between parts.

    One that is to be `Int64` comes so only if the integers would be written just as the file has them.
    """


@dataclass(frozen=True)
class Part:
    """Without a header, the columns are named `column 1`, `column 2` and so on."""

    frame: pl.DataFrame
    source: str
    locate: Locate
    headed: bool = True
    from_file: bool = True
    usual_decimal: DecimalMark | None = None
    """What the separator between fields says of the decimal mark."""
    notices: tuple[str, ...] = ()
    simulated: bool = False

    def keep(self, wanted: pl.Series) -> Self:
        if wanted.all():
            return self
        rows = wanted.arg_true()
        return replace(self, frame=self.frame.filter(wanted), locate=lambda row: self.locate(rows[row]))

    def without_totals(self) -> Self:
        """Less the row of sums that a spreadsheet puts last."""
        tail = self.frame.tail(20)
        filled = (~is_blank_row(tail)).arg_true()
        if len(filled) < 2 or tail.dtypes[0] != pl.String or tail.width < 2:
            return self
        labels = tail.to_series().str.strip_chars().str.to_lowercase()
        if labels[filled[-1]] not in _TOTALS or labels.is_in(_TOTALS).sum() > 1:
            return self
        row = len(self.frame) - len(tail) + filled[-1]
        notices = (*self.notices, f"Skipped the row of totals ({self.locate(row)}).")
        return replace(self, frame=self.frame.head(row), notices=notices)


def joined(parts: Sequence[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    starts = [0, *accumulate(len(part.frame) for part in parts)]

    def locate(row: int) -> str:
        position = bisect_right(starts, row) - 1
        return parts[position].locate(row - starts[position])

    frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    return replace(parts[0], frame=frame, locate=locate, notices=tuple(text for part in parts for text in part.notices))


def numbered_columns(width: int) -> list[str]:
    return [f"column {position + 1}" for position in range(width)]


def column_names(cells: Iterable[object]) -> list[str]:
    """A header's cells as distinct names. A blank one is named by its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = "" if cell is None else str(cell).strip()
        # Polars would take a name between these two signs for a pattern.
        name = (name.removeprefix("^") if name.endswith("$") else "" if name == "*" else name) or f"column {position}"
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def is_blank_row(frame: pl.DataFrame) -> pl.Series:
    cells = (
        pl.col(name).str.strip_chars().fill_null("") == "" if dtype == pl.String else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    )
    return frame.select(pl.all_horizontal(cells)).to_series()


def shortened(value: object) -> str:
    """A cell, quoted for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")
