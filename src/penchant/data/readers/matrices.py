"""A table of numbers, with or without labels for its rows and columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Doubles
from penchant.data.ids import id_texts
from penchant.data.readers import names
from penchant.data.readers.header import is_numeric
from penchant.data.readers.numbers import MISSING, parse_numbers
from penchant.data.readers.parts import Hints, Part, column_names
from penchant.data.readers.tables import whole_table
from penchant.errors import DataError
from penchant.reporting import notice

_CORNERS = ("", "column1", "id", "row", "index", "doc", "docid", "document", "term", *names.USER, *names.TITLE)


@dataclass(frozen=True)
class Matrix:
    """A blank cell is NaN. Rows and columns without labels are numbered from 1."""

    values: Doubles
    rows: list[str]
    columns: list[str]
    corner: str = ""


def read_matrix(source: Any) -> Matrix:
    table = whole_table(source, Hints(grid=True))
    for text in table.notices:
        notice(text)
    return matrix_of(table)


def matrix_of(table: Part) -> Matrix:
    frame, columns, headed = table.frame, table.frame.columns, table.headed
    cells = [name for name in columns[1:] if not name.startswith("column ")]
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
    return Matrix(np.ascontiguousarray(numbers.reshape(body.width, -1).T), rows, labels, corner)
