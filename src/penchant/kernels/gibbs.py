"""Gibbs draws of whole vectors, and of the feature weights behind their prior means.

Randomness comes from `noise`, a pool of standard normal numbers that is read from random places. Zeros give means.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import add_row, dot_rows, load, prefetch, splat, store, total
from penchant.kernels.random import random_below

_TILE = 96
_LOOK_AHEAD = 12
_PULL, _TO_MEAN, _STEP, _WHITENED, _RECIPROCALS = range(5)


@inlined
def _add_products(matrix: Floats, top: Any, sign: Any, rows: Floats, count: Any) -> None:
    """Add four rows of `rows' rows` to a matrix, from the lane that holds their diagonal onwards."""
    for lane in range(top - top % LANES, matrix.shape[1], LANES):
        a = b = c = d = splat(0)
        for row in range(np.uint64(count)):
            part = load(rows, (row, lane))
            a += part * rows[row, np.uint64(top)]
            b += part * rows[row, np.uint64(top + 1)]
            c += part * rows[row, np.uint64(top + 2)]
            d += part * rows[row, np.uint64(top + 3)]
        store(matrix, (top, lane), load(matrix, (top, lane)) + sign * a)
        store(matrix, (top + 1, lane), load(matrix, (top + 1, lane)) + sign * b)
        store(matrix, (top + 2, lane), load(matrix, (top + 2, lane)) + sign * c)
        store(matrix, (top + 3, lane), load(matrix, (top + 3, lane)) + sign * d)


@inlined
def _factorise(matrix: Floats, size: Any, work: Floats) -> None:
    """Cholesky, in place and in the upper triangle, with the forward substitution of the pull alongside."""
    for top in range(0, size, 4):
        _add_products(matrix, top, -1, matrix, top)
        for pivot in range(np.uint64(top), np.uint64(min(top + 4, size))):
            reciprocal = np.float32(1) / np.sqrt(matrix[pivot, pivot])
            whitened = work[_PULL, pivot] * reciprocal
            work[_RECIPROCALS, pivot], work[_WHITENED, pivot] = reciprocal, whitened
            for lane in range(top - top % LANES, matrix.shape[1], LANES):
                part = load(matrix, (pivot, lane)) * reciprocal
                store(matrix, (pivot, lane), part)
                store(work, (_PULL, lane), load(work, (_PULL, lane)) - whitened * part)
                for below in range(pivot + np.uint64(1), np.uint64(top + 4)):
                    store(matrix, (below, lane), load(matrix, (below, lane)) - matrix[pivot, below] * part)


@kernel
def draw_vectors(
    first: int,
    last: int,
    starts: Longs,
    others: Indices,
    entries: Indices,
    design: Floats,
    other_roots: Floats,
    roots: Floats,
    prior_precision: Floats,
    prior_pulls: Floats,
    size: int,
    overshoot: float,
    noise: Floats,
    seed: int,
    vectors: Floats,
    means: Floats,
    errors: Floats,
    squares: Floats,
) -> None:
    """Draw each row's vector given the `design` rows of its `others`, and keep `errors[entries]` up to date.

    A rating's noise has the precision `(root * other root) ** 2`. `prior_pulls` is the prior's precision times the way
    from the vector to its prior mean. The draw lands `overshoot` of the old distance beyond the conditional mean,
    which leaves its distribution as it is and mixes faster. `squares` gets the errors' weighted sum of squares.
    """
    width = design.shape[1]
    matrix, tile = np.empty((width, width), np.float32), np.empty((_TILE, width), np.float32)
    work = np.empty((5, width), np.float32)
    reach, shake = np.float32(1 + overshoot), np.float32(np.sqrt(1 - overshoot**2))
    for row in range(first, last):
        begin, end = starts[row], starts[row + 1]
        for lane in range(0, width, LANES):
            store(work, (_PULL, lane), load(prior_pulls, (row, lane)))
            store(work, (_TO_MEAN, lane), splat(0))
            store(work, (_STEP, lane), splat(0))
            for above in range(lane + LANES):
                store(matrix, (above, lane), load(prior_precision, (above, lane)))
        for tile_begin in range(begin, end, _TILE):
            count = min(_TILE, end - tile_begin)
            for place in range(count):
                at = np.uint64(tile_begin + place)
                ahead = min(at + np.uint64(_LOOK_AHEAD), np.uint64(len(others) - 1))
                prefetch(errors, entries[ahead])
                root = roots[row] * other_roots[others[at]]
                error = root * errors[entries[at]]
                for lane in range(0, width, LANES):
                    prefetch(design, (others[ahead], lane))
                    part = root * load(design, (others[at], lane))
                    store(tile, (place, lane), part)
                    store(work, (_PULL, lane), load(work, (_PULL, lane)) + error * part)
            for top in range(0, size, 4):
                _add_products(matrix, top, 1, tile, count)
        _factorise(matrix, size, work)
        shakes = np.int64(random_below(seed, row, len(noise) - width))
        for pivot in range(size - 1, -1, -1):
            to_mean = step = splat(0)
            for lane in range(pivot - pivot % LANES, width, LANES):
                to_mean += load(matrix, (pivot, lane)) * load(work, (_TO_MEAN, lane))
                step += load(matrix, (pivot, lane)) * load(work, (_STEP, lane))
            whitened, reciprocal = work[_WHITENED, pivot], work[_RECIPROCALS, pivot]
            work[_TO_MEAN, pivot] = (whitened - total(to_mean)) * reciprocal
            work[_STEP, pivot] = (reach * whitened + shake * noise[shakes + pivot] - total(step)) * reciprocal
        for lane in range(0, width, LANES):
            store(means, (row, lane), load(vectors, (row, lane)) + load(work, (_TO_MEAN, lane)))
        add_row(vectors, row, 1, work, _STEP)
        square = np.float32(0)
        for rating in range(np.uint64(begin), np.uint64(end)):
            error = errors[entries[rating]] - dot_rows(design, others[rating], work, _STEP)
            errors[entries[rating]] = error
            square += (error * other_roots[others[rating]]) ** 2
        squares[row] = square


@kernel
def draw_weights(
    starts: Longs,
    holders: Indices,
    values: Floats,
    precisions: Floats,
    overshoot: float,
    noise: Floats,
    seed: int,
    weights: Floats,
    residuals: Floats,
) -> None:
    """Draw each feature's weights in turn, in `residuals = vectors - features @ weights`, which is kept up to date.

    Residuals have a precision of 1, and each column of the weights its entry of `precisions`.
    """
    width = weights.shape[1]
    work = np.empty((1, width), np.float32)
    reach, shake = np.float32(1 + overshoot), np.float32(np.sqrt(1 - overshoot**2))
    for feature in range(len(weights)):
        begin, end = np.uint64(starts[feature]), np.uint64(starts[feature + 1])
        evidence = np.float32(0)
        for lane in range(0, width, LANES):
            store(work, (0, lane), splat(0))
        for at in range(begin, end):
            evidence += values[at] * values[at]
            add_row(work, 0, values[at], residuals, holders[at])
        shakes = random_below(seed, feature, len(noise) - width)
        for column in range(np.uint64(width)):
            variance = np.float32(1) / (evidence + precisions[column])
            to_mean = variance * (work[0, column] - precisions[column] * weights[feature, column])
            work[0, column] = reach * to_mean + shake * np.sqrt(variance) * noise[shakes + column]
        add_row(weights, feature, 1, work, 0)
        for at in range(begin, end):
            add_row(residuals, holders[at], -values[at], work, 0)
