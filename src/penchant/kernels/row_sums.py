"""Sums of padded vectors over the rows of a sparse matrix: with each entry's value, and with its mere presence."""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, splat, store


@kernel
def sum_over_rows(
    first: int, last: int, starts: Longs, columns: Indices, values: Floats,
    per_value: Floats, per_entry: Floats, weighted: Floats, plain: Floats,
) -> None:  # fmt: skip
    for row in range(first, last):
        for lane in range(0, weighted.shape[1], LANES):
            with_values = without = splat(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                with_values += values[entry] * load(per_value, (columns[entry], lane))
                without += load(per_entry, (columns[entry], lane))
            store(weighted, (row, lane), with_values)
            store(plain, (row, lane), without)
