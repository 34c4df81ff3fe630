"""What chosen pairs of a sparse matrix's rows have in common."""

import numpy as np

from penchant.arrays import Floats, Indices, Longs
from penchant.kernels.jit import kernel


@kernel
def measure_overlaps(
    first: int, last: int, starts: Longs, columns: Indices, values: Floats, width: int,
    partner_starts: Longs, partners: Indices, products: Floats, shared: Floats,
) -> None:  # fmt: skip
    """For each row and each of its partners, their dot product and the number of columns that both have."""
    own = np.zeros((width, 2), np.float32)
    for row in range(first, last):
        for entry in range(starts[row], starts[row + 1]):
            own[columns[entry], 0], own[columns[entry], 1] = values[entry], 1
        for place in range(partner_starts[row], partner_starts[row + 1]):
            product = count = np.float32(0)
            for theirs in range(np.uint64(starts[partners[place]]), np.uint64(starts[partners[place] + 1])):
                product += own[columns[theirs], 0] * values[theirs]
                count += own[columns[theirs], 1]
            products[place], shared[place] = product, count
        for entry in range(starts[row], starts[row + 1]):
            own[columns[entry], 0] = own[columns[entry], 1] = 0
