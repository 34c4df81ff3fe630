"""Gradient steps for a factorised neighbourhood, written here for users' rows and items' vectors.

An item has three vectors: one that is asked, one for its rating and one for having been rated. In each epoch some of a
user's ratings are hidden and predicted from the others, so that no rating helps to predict itself. A batch takes two
passes, over its users and then over the items, and in each a thread writes only to its own rows.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import add_row, dot_rows, load, splat, store
from penchant.kernels.random import random_uniform

ASKED, RATED, SEEN = range(3)
_FIRST_SQUARES = np.float32(1e-4)


@inlined
def _split(
    seed: int, share: Any, row: Any, row_step: Any, column_step: Any, starts: Longs, columns: Indices, entries: Longs
) -> Any:
    """List a row's entries with the hidden first, and count those. A rating's lot is the same from either side."""
    hidden, shown = 0, starts[row + 1] - starts[row] - 1
    for entry in range(starts[row], starts[row + 1]):
        is_hidden = random_uniform(seed, row * row_step + columns[entry] * column_step) < share
        entries[hidden] = entries[shown] = entry
        hidden, shown = hidden + is_hidden, shown - (not is_hidden)
    return hidden


@kernel
def find_tastes(
    first: int, last: int, starts: Longs, items: Indices, ratings: Floats, seed: int, share: np.float32,
    asked: Floats, rated: Floats, seen: Floats, bias_penalty: np.float32, biases: Floats, tastes: Floats, pulls: Floats,
) -> tuple[float, int]:  # fmt: skip
    """Each user's bias and taste from the ratings shown, and how the hidden ones pull on what went into the taste.

    Returns the sum of the squared errors, and their number.
    """
    squares, predicted, entries = 0.0, 0, np.empty(starts[last] - starts[first], np.int64)
    for user in range(first, last):
        count = starts[user + 1] - starts[user]
        hidden = _split(seed, share, user, 1 << 32, 1, starts, items, entries)
        bias = np.float32(0)
        for place in range(hidden, count):
            bias += ratings[entries[place]]
        bias = biases[user] = bias / (np.float32(count - hidden) + bias_penalty)
        weight = np.float32(np.sqrt(count) / max(count - hidden, 1))
        for lane in range(0, tastes.shape[1], LANES):
            taste = splat(0)
            for place in range(hidden, count):
                entry = np.uint64(entries[place])
                taste += (ratings[entry] - bias) * load(rated, (items[entry], lane)) + load(seen, (items[entry], lane))
            store(tastes, (user, lane), weight * taste)
            store(pulls, (user, lane), splat(0))
        for place in range(hidden):
            entry = np.uint64(entries[place])
            error = ratings[entry] - bias - dot_rows(tastes, user, asked, items[entry])
            squares += error * error
            add_row(pulls, user, weight * error, asked, items[entry])
        predicted += hidden
    return squares, predicted


@kernel
def step_vectors(
    first: int, last: int, starts: Longs, users: Indices, ratings: Floats, seed: int, share: np.float32,
    biases: Floats, tastes: Floats, pulls: Floats, penalties: Floats, rate: np.float32,
    vectors: Floats, squares: Floats,
) -> None:  # fmt: skip
    """One AdaGrad step for each item in the batch. `penalties` is each rating's share of its vectors' penalty."""
    slopes, entries = np.empty((3, vectors.shape[2]), np.float32), np.empty(len(biases), np.int64)
    asked = vectors[ASKED]
    for item in range(first, last):
        count = starts[item + 1] - starts[item]
        if count == 0:
            continue
        hidden = _split(seed, share, item, 1, 1 << 32, starts, users, entries)
        for lane in range(0, slopes.shape[1], LANES):
            for_rated = for_seen = splat(0)
            store(slopes, (ASKED, lane), splat(0))
            for place in range(hidden, count):
                entry = np.uint64(entries[place])
                pull = load(pulls, (users[entry], lane))
                for_rated += (ratings[entry] - biases[users[entry]]) * pull
                for_seen += pull
            store(slopes, (RATED, lane), for_rated)
            store(slopes, (SEEN, lane), for_seen)
        for place in range(hidden):
            entry = np.uint64(entries[place])
            error = ratings[entry] - biases[users[entry]] - dot_rows(tastes, users[entry], asked, item)
            add_row(slopes, ASKED, error, tastes, users[entry])
        for role in range(3):
            squares[role, item] += dot_rows(slopes, role, slopes, role)
            step = rate / np.sqrt(squares[role, item] + _FIRST_SQUARES)
            keeps = np.float32(1) / (np.float32(1) + step * np.float32(count) * penalties[item])
            for lane in range(0, slopes.shape[1], LANES):
                moved = load(vectors, (role, item, lane)) + step * load(slopes, (role, lane))
                store(vectors, (role, item, lane), keeps * moved)
