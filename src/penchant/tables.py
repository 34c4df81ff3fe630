"""Writing frames: as text that a terminal or a spreadsheet will show and not obey, and as Parquet."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from rich.cells import cell_len

from penchant.files import replacing
from penchant.reporting import printable

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_RUNS_SOMETHING = r"^\s*=|^\s*[+\-@][\s\S]*[(|!]"
"""A formula proper, a call of a function, or a link to another program. `@ann` and `-x7Qa` are none of these."""
_IDS = ("user", "item", "neighbour", "document", "query")
_NUMBER = r"^[+\-]?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Ready for CSV: lists joined by `|`, and an apostrophe before text that a spreadsheet would run.

    Ids have to join with the user's own tables, so they change only if they would really run something.
    """
    lists = [name for name, dtype in frame.schema.items() if dtype in (pl.List, pl.Array)]
    frame = frame.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join("|") for name in lists)
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    return frame.with_columns(_as_text(name) for name, dtype in frame.schema.items() if dtype == pl.String)


def changed_ids(frame: pl.DataFrame) -> bool:
    """Whether `spreadsheet_safe` changes any id."""
    ids = (column for column in frame.iter_columns() if column.name in _IDS and not column.dtype.is_numeric())
    return any(column.cast(pl.String).str.contains(_RUNS_SOMETHING).any() for column in ids)


def _as_text(name: str) -> pl.Expr:
    text = pl.selectors.by_name(name).as_expr()
    runs = text.str.contains(_RUNS_SOMETHING if name in _IDS else _FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(runs).then("'" + text).otherwise(text).alias(name)


def text_table(frame: pl.DataFrame) -> str:
    """Aligned columns under their names, numbers to the right. Nothing is cut short."""
    columns = []
    for column in frame.iter_columns():
        cells = [printable(column.name), *_cells(column)]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = max(lengths)
        gaps = (" " * (width - length) for length in lengths)
        aligned = [
            gap + cell if column.dtype.is_numeric() else cell + gap for cell, gap in zip(cells, gaps, strict=True)
        ]
        columns.append([aligned[0], "-" * width, *aligned[1:]])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def write_parquet_batches(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """One file from batches that need not fit in memory together."""
    with replacing(path) as draft, TemporaryDirectory(prefix="penchant-") as folder:
        parts: list[Path] = []
        for batch in batches:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            batch.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(draft)


def _cells(column: pl.Series) -> list[str]:
    if column.dtype.is_float():
        largest: Any = column.abs().max() or 0
        rough = column.drop_nulls().cast(pl.Float64) * 2
        pattern = "g" if (rough == rough.round()).all() and largest < 1e6 else ".4f" if largest >= 0.01 else ".3g"
        return ["" if value is None else format(value, pattern) for value in column]
    return [_cell(value) for value in column.to_list()]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else printable(str(value))
