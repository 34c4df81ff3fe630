"""What the networks share. A network has a few vectors of weights, its slots, for each column of the ratings.

A batch is some rows, stored by column. The rows' vectors are few enough to stay in the cache while the weights
stream past them. A task takes a list of columns: it steps their weights, or returns its part of each row's sum.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Longs
from penchant.kernels.jit import inlined
from penchant.kernels.lanes import load, prefetch, store

Pace = tuple[np.float32, np.float32]
"""A step's length, and how many steps the usual size of a direction remembers. With 0 sizes add up, as in AdaGrad."""
START, STRIDE = np.uint64(0), np.uint64(LANES)
_SMALLEST_SIZE = np.float32(0.01)
_SQUARE, _STEPS = range(2)


@inlined
def open_column(columns: Longs, place: Any, starts: Longs, weights: Floats) -> Any:
    """A column and the bounds of its entries. The next column's weights are fetched meanwhile."""
    coming = columns[min(place + 1, len(columns) - 1)]
    for slot in range(weights.shape[1]):
        for lane in range(0, weights.shape[2], LANES):
            prefetch(weights, (coming, slot, lane))
    column = np.uint64(columns[place])
    return column, np.uint64(starts[column]), np.uint64(starts[column + np.uint64(1)])


@inlined
def follow(
    weights: Floats, moments: Floats, column: Any, slot: Any, directions: Floats, square: Any, decay: Any, pace: Pace
) -> None:
    """Step a slot along its row of `directions`, whose squared length is `square`, divided by their usual size.

    `moments` holds each slot's usual square and its steps so far.
    """
    rate, memory = pace
    steps = moments[column, slot, _STEPS] = moments[column, slot, _STEPS] + np.float32(1)
    usual = moments[column, slot, _SQUARE]
    usual = moments[column, slot, _SQUARE] = usual + ((square - usual) / min(steps, memory) if memory else square)
    size = np.sqrt(usual) + _SMALLEST_SIZE
    share = np.float32(1) / (size + rate * decay)
    for lane in range(0, weights.shape[2], LANES):
        kept = size * share * load(weights, (column, slot, lane))
        store(weights, (column, slot, lane), kept + rate * share * load(directions, (slot, lane)))
