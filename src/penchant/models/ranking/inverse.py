"""The inverse of a large positive definite matrix, in place and alike on any number of threads."""

import numpy as np

from penchant.arrays import Floats
from penchant.kernels.cooccurrence import mirror_lower
from penchant.threads import over_spans, spans

_BLOCK = 256


def invert(matrix: Floats) -> None:
    """Replace a symmetric matrix, given by its lower triangle, with its whole inverse.

    It sweeps out a block of columns at a time, which is as much arithmetic as LAPACK's Cholesky inverse. That one
    rounds differently on each number of threads, and rounding decides which weights are kept.
    """
    blocks = spans(len(matrix), _BLOCK)
    over_spans(mirror_lower, blocks, matrix)
    for first, last in blocks:
        columns = np.concatenate([matrix[first:last, :first].T, matrix[first:, first:last]])
        pivot = np.linalg.inv(columns[first:last].astype(np.float64)).astype(np.float32)
        # The longest rows go first, so that the threads finish together.
        over_spans(_sweep_rows, [rows for rows in reversed(blocks) if rows[0] != first], matrix, columns, pivot, first)
        matrix[first:last, first:last] = -pivot
    np.negative(matrix, out=matrix)
    over_spans(mirror_lower, blocks, matrix)


def _sweep_rows(top: int, bottom: int, matrix: Floats, columns: Floats, pivot: Floats, first: int) -> None:
    solved, swept = columns[top:bottom] @ pivot, slice(first, first + len(pivot))
    matrix[top:bottom, :bottom] -= solved @ columns[:bottom].T
    if top > first:
        matrix[top:bottom, swept] = solved
    else:
        matrix[swept, top:bottom] = solved.T
