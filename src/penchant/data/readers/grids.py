"""A grid with a row for each user and a column for each item, as one row for each filled cell."""

from dataclasses import replace

import numpy as np
import polars as pl

from penchant.data.ids import as_integers
from penchant.data.readers import names
from penchant.data.readers.id_columns import clean_ids
from penchant.data.readers.names import find_column, plain
from penchant.data.readers.numbers import MISSING, parse_numbers
from penchant.data.readers.options import Options
from penchant.data.readers.parts import Part


def is_grid(part: Part, options: Options) -> bool:
    """Unless told: no column has a usual name but the first, whose labels never repeat, and the rest are numbers."""
    if options.grid is not None or options.named_columns:
        return bool(options.grid)
    frame = part.frame.head(200)
    if not part.headed:
        # The gaps of a bare grid fall where a table would have ids.
        has_gaps = frame.width > 2 and any(_cells(column).is_in(["?", "-"]).any() for column in frame[:, :2])
        has_nulls = all(column.has_nulls() for column in frame[:, :2])
        is_matrix = not part.from_file and (frame.width > 4 or has_nulls)
        return (has_gaps or is_matrix) and _is_numbers(frame, below=101)
    frame = _labels_first(frame)
    corner, *others = frame.columns
    has_user = find_column(others, names.USER) or find_column(others, names.ORDER)
    if len(others) < 2 or has_user or find_column(others, (*names.ITEM, *names.RATING, *names.COUNT)):
        return False
    if corner != "column 1" and plain(corner) not in (*names.USER, *names.ITEM, *names.TITLE, "id"):
        return False
    labels = _cells(frame.to_series())
    return labels.filter(labels != "").is_unique().all() and _is_numbers(frame[:, 1:], below=1e8)


def ungridded(part: Part, options: Options, rows_before: int) -> Part:
    """Columns `user`, `item` and `value`. A bare grid counts its rows and columns from 1, or in Python from 0."""
    frame = part.frame
    if part.headed:
        frame = _labels_first(frame)
        labels, frame = frame.to_series(), frame[:, 1:]
        headings = pl.Series(frame.columns, dtype=pl.String)
        if not part.from_file and (integers := as_integers(headings)) is not None:
            headings = integers.cast(pl.Int64)
    else:
        labels = pl.int_range(len(frame), eager=True) + rows_before + int(part.from_file)
        headings = pl.int_range(frame.width, eager=True) + int(part.from_file)
    if len(set(frame.dtypes)) > 1:
        frame = frame.cast(pl.Float64 if all(dtype.is_numeric() for dtype in frame.dtypes) else pl.String)
    cells = pl.concat(frame.get_columns() or [pl.Series(dtype=pl.String)], rechunk=True).rename("the grid")

    def locate(cell: int) -> str:
        return f"{part.locate(cell % len(frame))}, under {frame.columns[cell // len(frame)]}"

    values = parse_numbers(cells, locate, decimal=options.decimal, usual_decimal=part.usual_decimal)
    # A value that means unrated is a gap like any other.
    filled = (~values.is_in(options.unrated_marks)).arg_true().to_numpy()
    columns, rows = np.divmod(filled, max(len(frame), 1))
    users, items = labels.gather(rows), (clean_ids(headings) if part.from_file else headings).gather(columns)
    if part.headed and plain(labels.name) in (*names.ITEM, "title"):
        users, items = items, users
    table = pl.DataFrame({"user": users, "item": items, "value": values.gather(filled)})
    return replace(part, frame=table, headed=True, locate=lambda row: locate(int(filled[row])))


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return pl.Series(["nested"] * len(column))
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")


def _labels_first(frame: pl.DataFrame) -> pl.DataFrame:
    labels = find_column(frame.columns, ("user", "userid"))
    return frame if labels is None else frame.drop(labels).insert_column(0, frame[labels])


def _is_numbers(frame: pl.DataFrame, below: float) -> bool:
    """Whether nearly every filled cell is a number, so that a stray word is reported as one."""
    cells = pl.concat([_cells(column) for column in frame[:, :50]])
    numbers = cells.filter(~cells.is_in(MISSING)).str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.null_count() <= len(numbers) / 5 and (numbers.abs() < below).all()
