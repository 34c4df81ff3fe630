"""One small ridge regression for each row of a sparse matrix, with no coefficient below zero."""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import add_row, load, splat, store

_SIDE_BY_SIDE = 4


@kernel
def solve_nonnegative(
    first: int, last: int, starts: Longs, columns: Indices, targets: Floats, fixed: Floats, penalties: Floats,
    pull: np.float32, factors: int, sweeps: int, vectors: Floats,
) -> float:  # fmt: skip
    """Improve each row's `x >= 0` in `sum (target - x . q)^2 + penalty |x|^2 - 2 pull sum(x)`, by coordinates.

    Returns the sum of the squared errors that remain.
    """
    width, squares = fixed.shape[1], 0.0
    # The Gram matrix, then the right-hand side, then the slope of the objective without its penalties.
    gram, right, slope = np.empty((width + 2, width), np.float32), width, width + 1
    for row in range(first, last):
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for lane in range(0, width, LANES):
            sums = splat(0)
            for entry in range(begin, end):
                sums += targets[entry] * load(fixed, (columns[entry], lane))
            store(gram, (right, lane), sums)
            store(gram, (slope, lane), np.float32(0) - sums)
            for factor in range(np.uint64(0), np.uint64(factors), np.uint64(_SIDE_BY_SIDE)):
                a = b = c = d = splat(0)
                for entry in range(begin, end):
                    column = columns[entry]
                    part = load(fixed, (column, lane))
                    a += fixed[column, factor] * part
                    b += fixed[column, factor + np.uint64(1)] * part
                    c += fixed[column, factor + np.uint64(2)] * part
                    d += fixed[column, factor + np.uint64(3)] * part
                store(gram, (factor, lane), a)
                store(gram, (factor + np.uint64(1), lane), b)
                store(gram, (factor + np.uint64(2), lane), c)
                store(gram, (factor + np.uint64(3), lane), d)
        for factor in range(factors):
            add_row(gram, slope, vectors[row, factor], gram, factor)
        for _ in range(sweeps):
            for factor in range(factors):
                old = vectors[row, factor]
                step = (gram[slope, factor] + penalties[row] * old - pull) / (gram[factor, factor] + penalties[row])
                vectors[row, factor] = max(old - step, np.float32(0))
                add_row(gram, slope, vectors[row, factor] - old, gram, factor)
        for entry in range(begin, end):
            squares += targets[entry] * targets[entry]
        for factor in range(factors):
            squares += vectors[row, factor] * (gram[slope, factor] - gram[right, factor])
    return squares
