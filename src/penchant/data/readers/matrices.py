"""A table of numbers, with or without labels for its rows and columns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant import storage
from penchant.data.ids import id_texts
from penchant.data.readers import names
from penchant.data.readers.header import is_numeric
from penchant.data.readers.numbers import MISSING, parse_numbers
from penchant.data.readers.parts import Hints, Part, column_names
from penchant.data.readers.streams import File
from penchant.data.readers.tables import table_parts, whole_table
from penchant.data.readers.texts import rereadable
from penchant.errors import DataError
from penchant.reporting import counted, notice, remark

_FEWEST_BARE_RATINGS = 100
_CORNERS = ("", "column1", "id", "row", "index", "doc", "docid", "document", "term", *names.USER, *names.TITLE)


@dataclass(frozen=True)
class Matrix:
    """A blank cell is NaN. Rows and columns without labels are numbered from 1."""

    values: Any
    """A NumPy or a SciPy array."""
    rows: list[str]
    columns: list[str]
    corner: str = ""
    headed: bool = True


def read_any_matrix(source: str | Path, options: dict[str, Any]) -> Matrix:
    """A matrix as it stands, or ratings as users by items. Either way, what is missing is 0."""
    from penchant.data.read import read

    table = source if storage.contents(source) else rereadable(source)
    if not options and isinstance(table, File) and not _lists_ratings(table):
        matrix = read_matrix(table)
        if blanks := int(np.isnan(matrix.values).sum()):
            notice(f"Took {counted(blanks, 'blank cell')} as 0.")
            matrix.values[np.isnan(matrix.values)] = 0
        return matrix
    data = read(table, **options)
    remark("Read as a matrix with a row for each user, a column for each item, and 0 where there is no value.")
    return Matrix(data.by_user.to_scipy(), data.users.text.to_list(), data.items.text.to_list())


def _lists_ratings(file: File) -> bool:
    """By its header, or else by being long and narrow, with two columns of ids that recur but never as a pair."""
    part = next(table_parts(file, Hints()))
    frame = part.frame
    if part.headed:
        people = names.find_column(frame.columns, (*names.USER, *names.ORDER))
        return bool(people and names.find_column(frame.columns, (*names.ITEM, *names.TITLE, *names.DESCRIPTION)))
    if not 2 <= frame.width <= 4 or len(frame) < _FEWEST_BARE_RATINGS:
        return False
    pairs = frame[:, :2].cast(pl.String)
    are_ids = all(not ids.str.contains(r"^-|^\d*[.,]\d*[1-9]").any() and ids.n_unique() < len(ids) for ids in pairs)
    return are_ids and pairs.n_unique() > 0.99 * len(pairs)


def read_matrix(source: Any) -> Matrix:
    table = whole_table(source, Hints(grid=True))
    for text in table.notices:
        notice(text)
    return matrix_of(table)


def matrix_of(table: Part) -> Matrix:
    frame, columns, headed = table.frame, table.frame.columns, table.headed
    cells = [name.partition(" (")[0] for name in columns[1:] if not name.startswith("column ")]
    if headed and table.from_file and cells and all(map(is_numeric, cells)) and names.plain(columns[0]) not in _CORNERS:
        # What was taken for a header is the first labelled row.
        first = [None if name.startswith("column ") else name.partition(" (")[0] for name in columns]
        frame, headed = pl.concat([pl.DataFrame([first], frame.schema, orient="row"), frame]), False
    if frame.is_empty():
        raise DataError(f"{table.source} has no rows of numbers.")
    leading = id_texts(frame.to_series()).fill_null("")
    words = sum(not is_numeric(cell) and cell.lower() not in MISSING for cell in leading)
    is_labelled = frame.width > 1 and (words > len(frame) / 2 or (headed and names.plain(columns[0]) in _CORNERS))
    rows = column_names(leading) if is_labelled else [str(row + 1) for row in range(len(frame))]
    body = frame[:, int(is_labelled) :]
    body = body if all(dtype.is_numeric() for dtype in body.dtypes) else body.cast(pl.String)
    shift = len(frame) - len(table.frame)

    def locate(cell: int) -> str:
        return f"{table.locate(cell % len(frame) - shift)}, column {cell // len(frame) + 1 + is_labelled}"

    cells_in_turn = pl.concat(body.cast(pl.Float64) if body.dtypes[0].is_numeric() else body).rename("the matrix")
    numbers = parse_numbers(cells_in_turn, locate, usual_decimal=table.usual_decimal).to_numpy()
    labels = body.columns if headed else [str(column + 1) for column in range(body.width)]
    corner = names.plain(columns[0]) if is_labelled and headed else ""
    return Matrix(np.ascontiguousarray(numbers.reshape(body.width, -1).T), rows, labels, corner, headed)
