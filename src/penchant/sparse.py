"""A sparse matrix in the one layout that kernels take."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Floats, Indices, Longs, gather_runs, starts_from
from penchant.records import Record, expect, floats, indices, longs
from penchant.threads import over_spans, parallel_map, row_spans, thread_count


def check_starts(starts: Longs, entries: int) -> None:
    expect(starts.dtype == np.int64 and starts.ndim == 1 and len(starts), "row starts have the wrong type")
    expect(starts[0] == 0 and starts[-1] == entries and (starts[1:] >= starts[:-1]).all(), "rows are out of order")


@dataclass(frozen=True, eq=False)
class Sparse(Record):
    """Row `r` holds `columns[starts[r]:starts[r + 1]]` and the values beside them. A stored zero is a value."""

    starts: Longs = longs("starts")
    columns: Indices = indices("entries", below="width")
    values: Floats = floats("entries")
    width: int = 0

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        return cls(np.zeros(height + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32), width)

    @classmethod
    def from_entries(cls, rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Self:
        """From entries that are already grouped by row."""
        starts = starts_from(np.bincount(rows, minlength=shape[0]))
        return cls(starts, columns.astype(np.uint32), values.astype(np.float32), shape[1])

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        rows = matrix.tocsr()
        return cls(
            rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data.astype(np.float32), rows.shape[1]
        )

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.starts), shape=self.shape)

    @property
    def dtype(self) -> np.dtype[np.float32]:
        return self.values.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width

    @property
    def arrays(self) -> tuple[Longs, Indices, Floats]:
        """The three arrays, in the order that kernels take them."""
        return self.starts, self.columns, self.values

    @cached_property
    def counts(self) -> Longs:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0], dtype=np.uint32), self.counts)

    def row(self, row: int) -> tuple[Indices, Floats]:
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.columns[entries], self.values[entries]

    def with_values(self, values: Array) -> Self:
        return replace(self, values=np.ascontiguousarray(values, np.float32))

    def take(self, rows: Array) -> Self:
        starts, entries = gather_runs(self.starts, rows)
        return type(self)(starts, self.columns[entries], self.values[entries], self.width)

    def keep(self, entries: Array) -> Self:
        """Only the entries where a mask is true."""
        return type(self)(starts_from(entries)[self.starts], self.columns[entries], self.values[entries], self.width)

    def grown(self, height: int, width: int) -> Self:
        starts = np.pad(self.starts, (0, height - self.shape[0]), mode="edge")
        return type(self)(starts, self.columns, self.values, width)

    def stacked(self, *below: Sparse) -> Self:
        parts: list[Sparse] = [self, *below]
        return type(self)(
            starts_from(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            max(part.width for part in parts),
        )

    def with_rows(self, rows: Array, replacements: Sparse) -> Self:
        """The runs between the replaced rows are copied whole."""
        counts = self.counts.copy()
        counts[rows] = replacements.counts
        pieces: list[tuple[Sparse, int, int]] = []
        kept_from = 0
        for row, place in sorted({row: place for place, row in enumerate(rows.tolist())}.items()):
            pieces += [(self, kept_from, row), (replacements, place, place + 1)]
            kept_from = row + 1
        pieces.append((self, kept_from, self.shape[0]))
        runs = [(part, slice(part.starts[first], part.starts[last])) for part, first, last in pieces]
        return type(self)(
            starts_from(counts),
            np.concatenate([part.columns[entries] for part, entries in runs]),
            np.concatenate([part.values[entries] for part, entries in runs]),
            max(self.width, replacements.width),
        )

    def beside(self, other: Sparse) -> Self:
        """Each row followed by the same row of another matrix."""
        height = self.shape[0]
        woven = self.stacked(other).take(np.arange(2 * height).reshape(2, height).T.ravel())
        return replace(woven, starts=woven.starts[::2].copy())

    def transposed(self) -> Self:
        """Columns as rows, each in rising order."""
        from penchant.kernels.sparse import count_columns, scatter_by_column

        parts = row_spans(self.starts, max(1 << 16, len(self.columns) // thread_count() + 1))
        counts = np.array(over_spans(count_columns, parts, self.starts, self.columns, self.width))
        starts = starts_from(counts.sum(axis=0))
        cursors = starts[:-1] + counts.cumsum(axis=0) - counts
        rows, values = np.empty(len(self.columns), np.uint32), np.empty_like(self.values)

        def scatter(part: int) -> None:
            first, last = parts[part]
            scatter_by_column(first, last, *self.arrays, cursors[part], rows, values)

        parallel_map(scatter, range(len(parts)))
        return type(self)(starts, rows, values, self.shape[0])

    def times(self, right: Sparse) -> Floats:
        """The product with another sparse matrix, dense."""
        from penchant.kernels.sparse import add_weighted_rows

        product = np.zeros((self.shape[0], right.width), np.float32)
        add_weighted_rows(*self.arrays, *right.arrays, product)
        return product

    def times_at(self, right_by_column: Sparse, rows: Longs, columns: Array) -> Floats:
        """Some cells of the product with another sparse matrix, whose transpose is given."""
        from penchant.kernels.sparse import multiply_at_cells

        order, (in_order, found) = np.argsort(columns), np.empty((2, len(rows)), np.float32)
        cells = rows[order], columns[order].astype(np.int32)
        multiply_at_cells(*self.arrays, *right_by_column.arrays, *cells, np.zeros(self.width, np.float32), in_order)
        found[order] = in_order
        return found

    def sizes(self) -> dict[str, int]:
        return {"width": self.width}

    def check(self) -> None:
        super().check()
        check_starts(self.starts, len(self.columns))
