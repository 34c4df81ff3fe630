"""Weighted sums over the ratings that a user gave around the same time as a pair, or gave to similar items."""

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import dot_rows, load, splat, store

REACH = 300
"""The most ratings that are looked at on either side of a pair's time."""


@kernel
def sum_context(
    first: int,
    last: int,
    places: Longs,
    items: Codes,
    times: Longs,
    row_items: Codes,
    row_times: Longs,
    row_signals: Floats,
    directions: Floats,
    recipes: Floats,
    sums: Floats,
) -> None:
    """For each pair and each way of weighting, sum the weights, the weighted residuals and the weighted ratings.

    A user's rows are in order of time. A pair's `places` are where they begin, where those at the pair's own time
    begin and end, and where they end. A column of `recipes` is one weighting: see `blend.context.Weighting`.
    """
    measures = np.empty((2 * REACH, 5), np.float32)
    for pair in range(first, last):
        begin, tied, after, end = places[pair, 0], places[pair, 1], places[pair, 2], places[pair, 3]
        item, middle = items[pair], (tied + after) // 2
        used = 0
        for row in range(max(begin, middle - REACH), min(end, middle + REACH)):
            if row_items[row] != item:
                seconds = np.float32(row_times[row] - times[pair])
                steps = np.float32(0 if tied <= row < after else middle - row if row < tied else row - middle + 1)
                likeness = dot_rows(directions, item, directions, row_items[row]) if item >= 0 else np.float32(0)
                measures[used, 0] = min(seconds * seconds, np.float32(1e24))
                measures[used, 1] = steps * steps * steps * steps
                measures[used, 2] = likeness * likeness if likeness > np.float32(0.01) else np.float32(0)
                measures[used, 3] = row_signals[row, 0]
                measures[used, 4] = row_signals[row, 1]
                used += 1
        for lane in range(0, recipes.shape[1], LANES):
            weights, residuals, ratings = splat(0), splat(0), splat(0)
            for row in range(used):
                square = measures[row, 2]
                fourth = square * square
                merit = load(recipes, (2, lane)) + load(recipes, (3, lane)) * square
                merit += load(recipes, (4, lane)) * fourth + load(recipes, (5, lane)) * (fourth * fourth * fourth)
                distance = load(recipes, (0, lane)) * measures[row, 0] + load(recipes, (1, lane)) * measures[row, 1]
                weight = merit / (distance + 1)
                weights += weight
                residuals += weight * measures[row, 3]
                ratings += weight * measures[row, 4]
            store(sums, (pair, 0, lane), weights)
            store(sums, (pair, 1, lane), residuals)
            store(sums, (pair, 2, lane), ratings)
