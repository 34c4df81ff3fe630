"""Loops over matrices stored row by row."""

import numpy as np

from penchant.arrays import Codes, Floats, Indices, Longs
from penchant.kernels.jit import kernel


@kernel
def count_columns(first: int, last: int, starts: Longs, columns: Indices, width: int) -> Longs:
    counts = np.zeros(width, np.int64)
    for entry in range(starts[first], starts[last]):
        counts[columns[entry]] += 1
    return counts


@kernel
def scatter_by_column(
    first: int, last: int, starts: Longs, columns: Indices, values: Floats, cursors: Longs, rows: Indices, moved: Floats
) -> None:
    """Write each entry's row and value at its column's cursor."""
    for row in range(first, last):
        for entry in range(starts[row], starts[row + 1]):
            slot = cursors[columns[entry]]
            cursors[columns[entry]] = slot + 1
            rows[slot], moved[slot] = row, values[entry]


@kernel
def add_weighted_rows(
    starts: Longs,
    columns: Indices,
    values: Floats,
    right_starts: Longs,
    right_columns: Indices,
    right_values: Floats,
    product: Floats,
) -> None:
    """Add the product of two sparse matrices to a dense one."""
    for row in range(len(product)):
        for entry in range(starts[row], starts[row + 1]):
            middle, weight = columns[entry], values[entry]
            for other in range(np.uint64(right_starts[middle]), np.uint64(right_starts[middle + 1])):
                product[row, right_columns[other]] += weight * right_values[other]


@kernel
def multiply_at_cells(
    starts: Longs, columns: Indices, values: Floats, right_starts: Longs, right_rows: Indices, right_values: Floats,
    cell_rows: Longs, cell_columns: Codes, column: Floats, found: Floats,
) -> None:  # fmt: skip
    """Cells, grouped by column, of a product whose right side is stored by column. `column` is zeros to work in."""
    first = 0
    while first < len(found):
        wanted = cell_columns[first]
        for entry in range(right_starts[wanted], right_starts[wanted + 1]):
            column[right_rows[entry]] += right_values[entry]
        while first < len(found) and cell_columns[first] == wanted:
            total = np.float32(0)
            for entry in range(np.uint64(starts[cell_rows[first]]), np.uint64(starts[cell_rows[first] + 1])):
                total += values[entry] * column[columns[entry]]
            found[first] = total
            first += 1
        for entry in range(right_starts[wanted], right_starts[wanted + 1]):
            column[right_rows[entry]] = 0
