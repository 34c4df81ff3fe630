"""The two steps of a mixture of users. An item's tallies are its summed residuals in each class, and its members."""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, maximum, prefetch, store

SUMS, MEMBERS = range(2)
_HALF = np.float32(0.5)
_START, _LANES, _LOOK_AHEAD = np.uint64(0), np.uint64(LANES), np.uint64(4)


@kernel
def tally_classes(
    first: int, last: int, starts: Longs, items: Indices, residuals: Floats, shares: Floats, tallies: Floats
) -> None:
    """Add a range of users to the tallies."""
    for user in range(first, last):
        for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            item, residual = items[entry], residuals[entry]
            coming = items[min(entry + _LOOK_AHEAD, np.uint64(len(items) - 1))]
            for lane in range(_START, np.uint64(shares.shape[1]), _LANES):
                prefetch(tallies, (coming, SUMS, lane))
                prefetch(tallies, (coming, MEMBERS, lane))
                own = load(shares, (user, lane))
                store(tallies, (item, SUMS, lane), load(tallies, (item, SUMS, lane)) + residual * own)
                store(tallies, (item, MEMBERS, lane), load(tallies, (item, MEMBERS, lane)) + own)


@kernel
def weigh_classes(
    first: int, last: int, starts: Longs, items: Indices, residuals: Floats, shares: Floats, tallies: Floats,
    prior: np.float32,
) -> Floats:  # fmt: skip
    """Half the squared error that each class's means save a user. Left in them, a user would fit by echo."""
    fits = np.zeros((last - first, shares.shape[1]), np.float32)
    for user in range(first, last):
        for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            item, residual = items[entry], residuals[entry]
            coming = items[min(entry + _LOOK_AHEAD, np.uint64(len(items) - 1))]
            for lane in range(_START, np.uint64(shares.shape[1]), _LANES):
                prefetch(tallies, (coming, SUMS, lane))
                prefetch(tallies, (coming, MEMBERS, lane))
                own = load(shares, (user, lane))
                others = maximum(load(tallies, (item, MEMBERS, lane)) - own, 0)
                mean = (load(tallies, (item, SUMS, lane)) - own * residual) / (others + prior)
                store(fits, (user - first, lane), load(fits, (user - first, lane)) + mean * (residual - _HALF * mean))
    return fits
