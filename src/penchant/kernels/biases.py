"""Sums for fitting user and item biases."""

import numpy as np

from penchant.arrays import Doubles, Longs, Narrow
from penchant.kernels.jit import kernel


@kernel
def sweep_biases(
    first: int,
    last: int,
    starts: Longs,
    items: Narrow,
    codes: Narrow,
    centred_levels: Doubles,
    item_biases: Doubles,
    user_penalty: float,
    user_biases: Doubles,
) -> Doubles:
    """Solve these users' biases, and return what their ratings then leave to each item, summed."""
    item_sums = np.zeros(len(item_biases))
    for user in range(first, last):
        begin, end = np.uint64(starts[user]), np.uint64(starts[user + 1])
        user_sum = 0.0
        for row in range(begin, end):
            user_sum += centred_levels[codes[row]] - item_biases[items[row]]
        bias = user_biases[user] = user_sum / (user_penalty + (end - begin)) if end > begin else 0.0
        for row in range(begin, end):
            item_sums[items[row]] += centred_levels[codes[row]] - bias
    return item_sums
