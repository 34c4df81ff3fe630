"""The expectation step of a mixture of users."""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, maximum, splat, store

_HALF = np.float32(0.5)


@kernel
def weigh_classes(
    first: int, last: int, starts: Longs, items: Indices, residuals: Floats, shares: Floats, sums: Floats,
    members: Floats, prior: np.float32, fits: Floats,
) -> None:  # fmt: skip
    """Half the squared error that each class's means save a user. Left in them, a user would fit by echo."""
    for user in range(first, last):
        for lane in range(0, shares.shape[1], LANES):
            own, fit = load(shares, (user, lane)), splat(0)
            for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                item, residual = items[entry], residuals[entry]
                others = maximum(load(members, (item, lane)) - own, 0)
                mean = (load(sums, (item, lane)) - own * residual) / (others + prior)
                fit += mean * (residual - _HALF * mean)
            store(fits, (user, lane), fit)
