"""Tables that are already in memory: frames, lists, mappings and matrices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import polars as pl

from penchant.data.ids import id_text, one_or_several
from penchant.data.readers import limits
from penchant.data.readers.parts import PART_ROWS, Hints, Part, column_names, numbered_columns
from penchant.errors import DataError, require_extra


def memory_parts(source: Any, hints: Hints) -> Iterator[Part]:
    if isinstance(source, pl.LazyFrame):
        yield from framed_parts(source.collect_batches(chunk_size=PART_ROWS), "the frame", from_file=False)
        return
    name = "the list" if isinstance(source, list | tuple) else "the frame"
    yield from framed_parts([_as_frame(source, hints)], name, from_file=False)


def framed_parts(frames: Iterable[pl.DataFrame], source: str, *, from_file: bool = True) -> Iterator[Part]:
    """Frames that follow one another, with their rows numbered throughout."""
    first = 1
    for frame in frames:
        unnamed = [[f"{stem}{n + start}" for n in range(frame.width)] for stem, start in _MADE_UP_NAMES]
        headed = frame.columns not in unnamed
        names = column_names(frame.columns) if headed else numbered_columns(frame.width)
        frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
        yield Part(frame, source, lambda row, first=first: f"{source}, row {first + row:,}", headed, from_file)  # type: ignore[misc]
        first += len(frame)


_MADE_UP_NAMES = (("column_", 0), ("column_", 1), ("column ", 1), ("", 0))


def frame_of(rows: Sequence[Any], names: Sequence[object] | None = None) -> pl.DataFrame:
    """From rows that are mappings, sequences or single values."""
    if rows and isinstance(rows[0], Mapping):
        if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
            raise DataError("Some rows are mappings and others are not. Give them all one form.")
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        limits.check_cells("The table", len(rows), len(names), 10 * sum(map(len, rows)))
        columns: list[Any] = [[row.get(key) for row in rows] for key in names]
    else:
        names = names or (getattr(rows[0], "_fields", None) if rows else None)
        several = rows if set(map(type, rows)) <= {tuple, list} else map(one_or_several, rows)
        columns = list(zip_longest(*several)) or [() for _ in names or ()]
    labels = column_names(names) if names else numbered_columns(len(columns))
    return pl.DataFrame([_series(label, column) for label, column in zip(labels, columns, strict=True)])


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """In the cells' own type if they share one, and otherwise as text."""
    if len(set(map(type, cells)) - {type(None)}) <= 1:
        with suppress(TypeError, OverflowError, ValueError, pl.exceptions.PolarsError):
            if (series := pl.Series(name, cells)).dtype != pl.Object:
                return series
    return pl.Series(name, [_cell_text(cell) for cell in cells], pl.String)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, list):
        return "|".join(map(id_text, cell))
    return None if cell is None or (isinstance(cell, float) and np.isnan(cell)) else id_text(cell)


def _as_frame(source: Any, hints: Hints) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.Series):
        return pl.DataFrame(source)
    if type(source).__module__.partition(".")[0] == "pandas" and hasattr(source, "reset_index"):
        return _from_pandas(source.to_frame() if source.ndim == 1 else source, hints)
    if hasattr(source, "tocoo"):
        entries = source.tocoo(copy=True)
        entries.sum_duplicates()
        return pl.DataFrame({"user": entries.row, "item": entries.col, "value": entries.data.astype(np.float64)})
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    if isinstance(source, np.ndarray):
        return frame_of(source.tolist()) if source.dtype == object or source.ndim != 2 else _from_matrix(source, hints)
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if isinstance(source, Iterable):
        return frame_of(list(source))
    raise DataError(
        f"Cannot read data of type {type(source).__name__}. Give a path, a frame, a sparse matrix or a list of rows."
    )


def _from_matrix(matrix: Any, hints: Hints) -> pl.DataFrame:
    is_narrow = matrix.shape[1] in (3, 4) and matrix.dtype.kind in "iuf" and len(matrix) > 0
    if is_narrow and hints.grid is None and (np.abs(matrix) <= 10).all():
        raise DataError(
            "The array could be a user-by-item grid or rows of user, item, rating. Pass grid=True or False."
        )
    return pl.DataFrame(np.asarray(matrix), numbered_columns(matrix.shape[1]), orient="row", nan_to_null=True)


def _from_mapping(source: Mapping[Any, Any]) -> pl.DataFrame:
    """Columns by name, or each user's items and their values."""
    if source and all(isinstance(items, Mapping) for items in source.values()):
        rows = [(user, item, value) for user, items in source.items() for item, value in items.items()]
        return frame_of(rows, ("user", "item", "value"))
    if any(isinstance(cells, str) or not hasattr(cells, "__len__") for cells in source.values()):
        return frame_of([source])
    if len({len(cells) for cells in source.values()}) > 1:
        raise DataError("The columns differ in length. Give each one value for every row.")
    return pl.DataFrame(
        pl.Series(name, cells) if getattr(cells, "dtype", object) != object else _series(name, list(cells))  # noqa: E721
        for name, cells in zip(column_names(source), source.values(), strict=True)
    )


def _from_pandas(frame: Any, hints: Hints) -> pl.DataFrame:
    index = frame.index
    labels = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    if not any(index.names) and not (hints.grid or index.dtype.kind == "O"):
        labels = []
    columns = [*((name, cells) for name, cells in labels if name not in frame.columns), *frame.items()]
    names = column_names(name for name, _ in columns)
    return pl.DataFrame([_from_pandas_column(name, cells) for name, (_, cells) in zip(names, columns, strict=True)])


def _from_pandas_column(name: str, cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb":
        return pl.Series(name, cells.to_numpy(), nan_to_null=True)
    require_extra("pandas", "Reading this frame", "pyarrow")
    with suppress(TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError):
        column = pl.Series(pl.from_pandas(cells))
        # Arrow turns a UUID into bytes.
        if column.dtype != pl.Binary:
            return column.rename(name)
    return _series(name, [None if blank else cell for cell, blank in zip(cells, cells.isna(), strict=True)])
