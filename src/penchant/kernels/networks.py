"""What the networks share. A network's weights have a few rows, its slots, for each column of the ratings.

A batch gives each of its rows two vectors, and each of its entries a coefficient for every slot and vector. The
downhill direction of a column's slot is the sum over its entries of coefficient times vector.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, maximum, prefetch, splat, store, total

_LARGEST_EXPONENT = np.float32(40)
_LEAST_NOVELTY = np.float32(0.02)
_SMALLEST_SIZE = np.float32(0.01)
_LOOK_AHEAD = np.uint64(2)


@inlined
def exp_lanes(exponent: Any) -> Any:
    """The exponential to about four digits, as the 256th power of a short series. Exponents are held within 40."""
    bounded = maximum(np.float32(0) - maximum(exponent, -_LARGEST_EXPONENT), -_LARGEST_EXPONENT)
    small = bounded * np.float32(-1 / 256)
    power = np.float32(1) + small * (np.float32(1) + small * (np.float32(1 / 2) + small * np.float32(1 / 6)))
    for _ in range(8):
        power *= power
    return power


@inlined
def tanh_lanes(inputs: Any) -> Any:
    return np.float32(1) - np.float32(2) / (exp_lanes(inputs + inputs) + np.float32(1))


@inlined
def column_ahead(columns: Indices, entry: Any) -> Any:
    """The column whose weights to prefetch while working on an entry."""
    return columns[min(np.uint64(entry) + _LOOK_AHEAD, np.uint64(len(columns) - 1))]


@kernel
def add_directions(
    first: int, last: int, starts: Longs, columns: Indices, coefficients: Floats, vectors: Floats, directions: Floats,
    touches: Floats,
) -> None:  # fmt: skip
    """Add a batch's directions for a range of columns, and count the entries of each."""
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = columns[entry]
            if first <= column < last:
                touches[column] += 1
                coming = column_ahead(columns, entry)
                for slot in range(directions.shape[1]):
                    of_first, of_second = coefficients[entry, slot, 0], coefficients[entry, slot, 1]
                    for lane in range(0, directions.shape[2], LANES):
                        prefetch(directions, (coming, slot, lane))
                        sums = load(directions, (column, slot, lane)) + of_first * load(vectors, (row, 0, lane))
                        store(directions, (column, slot, lane), sums + of_second * load(vectors, (row, 1, lane)))


@kernel
def follow_directions(
    first: int, last: int, directions: Floats, touches: Floats, penalties: Floats, rate: np.float32, moments: Floats,
    weights: Floats,
) -> None:  # fmt: skip
    """Step each touched column, and clear its directions. A slot's step is divided by its usual size, as in RMSProp.

    `penalties` apply once for each entry. `moments` holds each slot's mean square, and then the column's steps so far.
    """
    slots, width = weights.shape[1:]
    for column in range(first, last):
        if not touches[column]:
            continue
        moments[column, slots] += 1
        novelty = max(np.float32(1) / moments[column, slots], _LEAST_NOVELTY)
        for slot in range(slots):
            decay, squares = touches[column] * penalties[column, slot], splat(0)
            for lane in range(0, width, LANES):
                direction = load(directions, (column, slot, lane))
                squares += direction * direction
            moments[column, slot] += novelty * (total(squares) - moments[column, slot])
            step = rate / (np.sqrt(moments[column, slot]) + _SMALLEST_SIZE)
            keeps = np.float32(1) / (np.float32(1) + step * decay)
            for lane in range(0, width, LANES):
                moved = load(weights, (column, slot, lane)) + step * load(directions, (column, slot, lane))
                store(weights, (column, slot, lane), keeps * moved)
                store(directions, (column, slot, lane), splat(0))
        touches[column] = 0
