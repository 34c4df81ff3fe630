"""A catalogue's attributes as numbers that a model can weigh."""

import numpy as np
import polars as pl

from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids
from penchant.sparse import Sparse

_PROSE = ("id", "title", "description")
_FEWEST_HOLDERS = 3
_MOST_VALUES = 2000
_KNOTS = 9


def attribute_features(catalogue: Catalogue | None, ids: Ids) -> Sparse:
    """A row for each id. The columns depend on the catalogue alone, so any two sets of ids get the same ones.

    Text gives a column for each value that several rows share, and a list does so for its entries. A number is shared
    between the two nearest of a few of its quantiles, so that close numbers are alike. No attribute outweighs another.
    """
    if catalogue is None:
        return Sparse.empty(len(ids), 0)
    table, width = catalogue.table, 0
    features = Sparse.empty(len(table) + 1, 0)
    for column in table.drop(_PROSE, strict=False):
        is_number = column.dtype.is_numeric() or column.dtype.is_temporal()
        entries = _between_knots(column) if is_number else _categories(column)
        if len(entries):
            rows, columns, values = (part.to_numpy() for part in entries.sort("row", "column"))
            first, width = width, width + int(columns.max()) + 1
            features = features.beside(Sparse.from_entries(rows, first + columns, values, (len(table) + 1, width)))
    rows = catalogue.ids.find(ids.text)
    return features.take(np.where(rows >= 0, rows, len(table)))


def _categories(column: pl.Series) -> pl.DataFrame:
    entries = column.to_frame("value").with_row_index("row")
    if column.dtype == pl.List:
        entries = entries.explode("value")
    if entries["value"].dtype.is_nested() or entries["value"].dtype in (pl.Object, pl.Binary):
        return entries.clear()
    entries = entries.cast({"value": pl.String}).drop_nulls().unique()
    common = entries.group_by("value").len().filter(pl.col("len") >= _FEWEST_HOLDERS)
    common = common.sort("len", "value", descending=True).head(_MOST_VALUES).with_row_index("column")
    return entries.join(common, on="value").select("row", "column", value=1 / pl.len().over("row").sqrt())


def _between_knots(column: pl.Series) -> pl.DataFrame:
    numbers = column.to_physical().cast(pl.Float64).to_numpy()
    rows = np.flatnonzero(np.isfinite(numbers))
    if len(rows) < _FEWEST_HOLDERS:
        return pl.DataFrame()
    knots = np.unique(np.quantile(numbers[rows], np.linspace(0, 1, _KNOTS)))
    below, onward = np.divmod(np.interp(numbers[rows], knots, np.arange(len(knots))), 1)
    entries = {
        "row": np.tile(rows, 2),
        "column": np.r_[below, below + 1].astype(int),
        "value": np.r_[1 - onward, onward],
    }
    return pl.DataFrame(entries).filter(pl.col("value") > 0)
