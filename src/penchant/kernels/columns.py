"""Sums over the columns of compact rows, whose entry is `scale * (levels[code] - offset - item_offsets[item])`.

`adjustments[row]` holds a row's offset and scale.
"""

import numpy as np

from penchant.arrays import Doubles, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import kernel


@kernel
def square_columns(
    first: int, last: int, starts: Longs, items: Narrow, codes: Narrow, levels: Floats, adjustments: Floats,
    item_offsets: Floats,
) -> Doubles:  # fmt: skip
    squares = np.zeros(len(item_offsets))
    for row in range(first, last):
        offset, scale = adjustments[row, 0], adjustments[row, 1]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            squares[items[entry]] += (scale * (levels[codes[entry]] - offset - item_offsets[items[entry]])) ** 2
    return squares


@kernel
def multiply_by_column(
    item: int, rows: Indices, own_codes: Narrow, starts: Longs, items: Narrow, codes: Narrow, levels: Floats,
    adjustments: Floats, item_offsets: Floats, sums: Floats,
) -> None:  # fmt: skip
    """Add to `sums[other]` its product with the item, which these rows hold, and the number of rows that they share."""
    for place in range(len(rows)):
        row = rows[place]
        offset, scale = adjustments[row, 0], adjustments[row, 1]
        weight = scale * scale * (levels[own_codes[place]] - offset - item_offsets[item])
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            other = items[entry]
            sums[other, 0] += weight * (levels[codes[entry]] - offset - item_offsets[other])
            sums[other, 1] += np.float32(1)
