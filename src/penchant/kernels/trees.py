"""Sums of decision trees, for many rows at once."""

import numpy as np

from penchant.arrays import Floats, Indices, Longs
from penchant.kernels.jit import kernel

_BLOCK = 256


@kernel
def add_trees(
    first: int,
    last: int,
    rows: Floats,
    starts: Longs,
    parents: Indices,
    features: Indices,
    thresholds: Floats,
    values: Floats,
    sums: Floats,
) -> None:
    """Make every split for a whole block of rows. That is vector code, and beats walking each row down each tree."""
    columns = np.empty((rows.shape[1], _BLOCK), np.float32)
    reached = np.empty(_BLOCK, np.uint32)
    for begin in range(first, last, _BLOCK):
        size = min(_BLOCK, last - begin)
        block_sums = sums[begin : begin + size]
        for row in range(size):
            for feature in range(rows.shape[1]):
                columns[feature, row] = rows[begin + row, feature]
        for tree in range(len(starts) - 1):
            root = np.uint32(starts[tree])
            for row in range(size):
                reached[row] = root
            for position in range(starts[tree] + 1, starts[tree + 1]):
                leaf = np.uint32(position)
                parent, feature, threshold = parents[leaf], features[leaf], thresholds[leaf]
                for row in range(size):
                    moves = (reached[row] == parent) & (columns[feature, row] > threshold)
                    reached[row] = max(reached[row], leaf if moves else root)
            for row in range(size):
                block_sums[row] += values[reached[row]]
