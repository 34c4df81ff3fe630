"""Weighted averages over neighbours. A row of a pool lists one user's or item's neighbours, the nearest first."""

from typing import Any

import numpy as np

from penchant.arrays import Codes, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel

_TINY = np.float32(1e-30)


@inlined
def _average_of_nearest(
    first: Any, last: Any, neighbours: Indices, weights: Floats, spread_out: Floats, count: int, damping: Any
) -> Any:
    """`spread_out[neighbour]` holds its residual and 1, or zeros where it has none."""
    weighted, total, used = np.float32(0), np.float32(0), np.float32(0)
    for entry in range(np.uint64(first), np.uint64(last)):
        neighbour, weight = neighbours[entry], weights[entry]
        weighted += weight * spread_out[neighbour, 0]
        total += abs(weight) * spread_out[neighbour, 1]
        used += spread_out[neighbour, 1]
        if used >= count:
            break
    return weighted / max(total + damping, _TINY)


@inlined
def _spread(row: Any, starts: Longs, columns: Indices, values: Floats, present: Any, spread_out: Floats) -> None:
    for entry in range(starts[row], starts[row + 1]):
        spread_out[columns[entry], 0], spread_out[columns[entry], 1] = values[entry] * present, present


@kernel
def average_pairs(
    first: int, last: int, groups: Longs, targets: Codes, starts: Longs, columns: Indices, residuals: Floats,
    width: int, pool_starts: Longs, neighbours: Indices, weights: Floats, count: int, damping: np.float32,
    averages: Floats,
) -> None:  # fmt: skip
    """For each row of residuals and each target in its group, average over the target's nearest that are in the row."""
    spread_out = np.zeros((width, 2), np.float32)
    for row in range(first, last):
        if groups[row] < groups[row + 1]:
            _spread(row, starts, columns, residuals, np.float32(1), spread_out)
            for pair in range(groups[row], groups[row + 1]):
                begin, end = pool_starts[targets[pair]], pool_starts[targets[pair] + 1]
                averages[pair] = _average_of_nearest(begin, end, neighbours, weights, spread_out, count, damping)
            _spread(row, starts, columns, residuals, np.float32(0), spread_out)


@kernel
def average_over_items(
    starts: Longs, items: Indices, residuals: Floats, pool_starts: Longs, neighbours: Indices, weights: Floats,
    served_starts: Longs, served: Indices, served_weights: Floats, count: int, damping: np.float32, averages: Floats,
) -> None:  # fmt: skip
    """Each user's average for every item. `served` is the pool transposed: the items that have one as a neighbour."""
    width = averages.shape[1]
    spread_out, sums = np.zeros((width, 2), np.float32), np.zeros((width, 3), np.float32)
    for user in range(len(averages)):
        _spread(user, starts, items, residuals, np.float32(1), spread_out)
        for entry in range(starts[user], starts[user + 1]):
            rated, residual = items[entry], residuals[entry]
            for other in range(np.uint64(served_starts[rated]), np.uint64(served_starts[rated + 1])):
                item, weight = served[other], served_weights[other]
                sums[item, 0] += weight * residual
                sums[item, 1] += abs(weight)
                sums[item, 2] += np.float32(1)
        for item in range(width):
            if sums[item, 2] <= count:
                averages[user, item] = sums[item, 0] / max(sums[item, 1] + damping, _TINY)
            else:
                begin, end = pool_starts[item], pool_starts[item + 1]
                averages[user, item] = _average_of_nearest(begin, end, neighbours, weights, spread_out, count, damping)
            sums[item, 0] = sums[item, 1] = sums[item, 2] = 0
        _spread(user, starts, items, residuals, np.float32(0), spread_out)


@kernel
def average_over_users(
    pool_starts: Longs, neighbours: Indices, weights: Floats, starts: Longs, items: Indices, residuals: Floats,
    count: int, damping: np.float32, averages: Floats,
) -> None:  # fmt: skip
    """Each user's average for every item, over the first `count` of their neighbours to have rated it."""
    sums = np.zeros((averages.shape[1], 3), np.float32)
    for user in range(len(averages)):
        for entry in range(pool_starts[user], pool_starts[user + 1]):
            neighbour, weight = neighbours[entry], weights[entry]
            for other in range(np.uint64(starts[neighbour]), np.uint64(starts[neighbour + 1])):
                item = items[other]
                wanted = np.float32(sums[item, 2] < count)
                sums[item, 0] += wanted * weight * residuals[other]
                sums[item, 1] += wanted * abs(weight)
                sums[item, 2] += wanted
        for item in range(len(sums)):
            averages[user, item] = sums[item, 0] / max(sums[item, 1] + damping, _TINY)
            sums[item, 0] = sums[item, 1] = sums[item, 2] = 0
