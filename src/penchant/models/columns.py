"""Comparing items by their columns in the data, without a model and without widening the rows."""

from typing import Any

import numpy as np

from penchant.arrays import Array, Floats
from penchant.data.interactions import CHUNK_ROWS, Interactions
from penchant.kernels.columns import multiply_by_column, square_columns
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans


class Columns:
    """The matrix whose entries are `scales[user] * (levels[value's code] - offsets[user] - item_offsets[item])`."""

    def __init__(
        self, data: Interactions, levels: Array, *, scales: Any = 1, offsets: Any = 0, item_offsets: Any = 0
    ) -> None:
        users, items = data.shape
        adjustments = np.empty((users, 2), np.float32)
        adjustments[:, 0], adjustments[:, 1] = offsets, scales
        rows: Any = (data.starts, data.item_codes, data.values.codes)
        self._matrix = (*rows, levels.astype(np.float32), adjustments, np.full(items, item_offsets, np.float32))
        self._by_item = Sparse(rows[0], rows[1], rows[2], items).transposed()
        squares = over_spans(square_columns, row_spans(data.starts, max(CHUNK_ROWS, 16 * items)), *self._matrix)
        self.lengths: Floats = np.sqrt(np.sum(squares, axis=0), dtype=np.float32)

    def products(self, item: int) -> tuple[Floats, Floats]:
        """Each column's product with this one, and how many users the two share."""
        sums = np.zeros((len(self.lengths), 2), np.float32)
        given: Any = (item, *self._by_item.row(item), *self._matrix, sums)
        multiply_by_column(*given)
        return sums[:, 0], sums[:, 1]
