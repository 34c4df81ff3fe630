"""Stochastic gradient descent user by user, straight from the compact columns, for SVD++ and the time models.

Parts that a model lacks are arrays of no width. Ratings are standardised.
"""

from typing import Any, NamedTuple

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, prefetch, splat, store, total

BIAS, DRIFT, SCALE = range(3)
"""The columns of a user's terms. An item's are its bias, then its time bins and frequency classes."""
_USUAL_SQUARE = np.float32(0.25)
"""About the mean square of what a drift or a scale multiplies. It sets their step sizes, not where they end."""
_LOOK_AHEAD = np.uint64(3)


class Rows(NamedTuple):
    starts: Longs
    items: Narrow
    codes: Narrow
    levels: Floats


class Users(NamedTuple):
    terms: Floats
    vectors: Floats
    centres: Floats
    """What the penalty pulls each vector towards."""
    drifts: Floats


class Items(NamedTuple):
    terms: Floats
    counts: Floats
    """How many ratings each term has."""
    vectors: Floats


class Windows(NamedTuple):
    """The stretches of time in which each user rated: days, and shorter ones within them."""

    slots: Narrow
    """For each rating and length of window, days first: which of its user's windows it falls in."""
    starts: Longs
    counts: Floats
    deviations: Floats
    """How far a day lies from its user's mean day."""
    item_terms: Narrow
    """The columns of the item's terms that apply on a day: its time bin and its frequency class."""
    effects: Floats
    vectors: Floats


class Penalties(NamedTuple):
    """Each applies once to its term or vector, except `per_rating`, which vectors pay for each of their ratings."""

    user_bias: np.float32
    item_bias: np.float32
    user_vector: np.float32
    item_vector: np.float32
    per_rating: np.float32
    drift: np.float32
    scale: np.float32
    window: np.float32
    time_bin: np.float32
    frequency: np.float32
    drift_vector: np.float32
    day_vector: np.float32


@inlined
def first_at_least(values: Narrow, begin: Any, end: Any, wanted: Any) -> Any:
    """Where `wanted` belongs in a rising stretch of values."""
    while begin < end:
        middle = (begin + end) >> 1
        if values[middle] < wanted:
            begin = middle + 1
        else:
            end = middle
    return begin


@inlined
def _stepped(term: Any, pull: Any, count: Any, penalty: Any, pace: Any, square: Any) -> Any:
    """Over its `count` ratings, a term moves `pace` of the way to its best value, whether they are few or many."""
    # The division needs neither the term nor the pull, so the next rating does not wait for it.
    gain = pace / (count * (count * square + penalty))
    return (np.float32(1) - gain * penalty) * term + gain * count * pull


@inlined
def _keeps(rate: Any, penalty: Any) -> Any:
    """The share of a vector that a step leaves. Dividing keeps it positive under any penalty."""
    return np.float32(1) / (np.float32(1) + rate * penalty)


@kernel
def descend_users(
    order: Indices, first_item: int, last_item: int, rows: Rows, users: Users, items: Items, windows: Windows,
    penalties: Penalties, paces: Floats, learning_rate: np.float32, items_learn: bool,
) -> float:  # fmt: skip
    """For each user and each pace, step once for each rating of a range of items. Returns the squared errors' sum."""
    starts, item_codes, codes, levels = rows
    user_terms, user_vectors, centres, drifts = users
    item_terms, item_counts, item_vectors = items
    slots, window_starts, window_counts, deviations, day_terms, effects, day_vectors = windows
    squares, zero, one = 0.0, np.float32(0), np.float32(1)
    timed, width = slots.shape[1] > 0, user_vectors.shape[1]
    drifting, by_day = drifts.shape[1] > 0, day_vectors.shape[1] > 0
    for user in order:
        count = np.float32(starts[user + 1] - starts[user])
        begin = np.uint64(first_at_least(item_codes, starts[user], starts[user + 1], first_item))
        end = np.uint64(first_at_least(item_codes, np.int64(begin), starts[user + 1], last_item))
        first_window = np.uint64(window_starts[user] if timed else 0)
        bias, drift, scale = user_terms[user, BIAS], user_terms[user, DRIFT], user_terms[user, SCALE]
        for pace in paces:
            rate = pace * learning_rate
            user_keeps = _keeps(rate, penalties.per_rating + penalties.user_vector / count)
            drift_keeps = _keeps(rate, penalties.drift_vector / count)
            for row in range(begin, end):
                item = item_codes[row]
                day, time_bin, frequency = np.uint64(0), np.uint64(0), np.uint64(0)
                quality, deviation, rest = item_terms[item, BIAS], zero, zero
                if timed:
                    day = first_window + slots[row, 0]
                    deviation = deviations[day]
                    time_bin, frequency = np.uint64(day_terms[day, 0]), np.uint64(day_terms[day, 1])
                    quality += item_terms[item, time_bin]
                    rest = item_terms[item, frequency]
                    for length in range(slots.shape[1]):
                        rest += effects[first_window + slots[row, length]]
                products = splat(0)
                for lane in range(0, width, LANES):
                    taste = load(user_vectors, (user, lane))
                    if drifting:
                        taste += deviation * load(drifts, (user, lane))
                    if by_day:
                        taste += load(day_vectors, (day, lane))
                    products += taste * load(item_vectors, (item, lane))
                error = levels[codes[row]] - (
                    rest + bias + drift * deviation + (one + scale) * quality + total(products)
                )
                squares += error * error

                item_count, day_keeps = one, one
                if items_learn:
                    item_count, pull = item_counts[item, BIAS], error * (one + scale)
                    term = item_terms[item, BIAS]
                    item_terms[item, BIAS] = _stepped(term, pull, item_count, penalties.item_bias, pace, one)
                    if timed:
                        term, ratings = item_terms[item, time_bin], item_counts[item, time_bin]
                        item_terms[item, time_bin] = _stepped(term, pull, ratings, penalties.time_bin, pace, one)
                        term, ratings = item_terms[item, frequency], item_counts[item, frequency]
                        item_terms[item, frequency] = _stepped(term, error, ratings, penalties.frequency, pace, one)
                bias = _stepped(bias, error, count, penalties.user_bias, pace, one)
                if timed:
                    drift = _stepped(drift, error * deviation, count, penalties.drift, pace, _USUAL_SQUARE)
                    scale = _stepped(scale, error * quality, count, penalties.scale, pace, _USUAL_SQUARE)
                    for length in range(slots.shape[1]):
                        window = first_window + slots[row, length]
                        effect, ratings = effects[window], window_counts[window]
                        effects[window] = _stepped(effect, error, ratings, penalties.window, pace, one)
                    if by_day:
                        day_keeps = _keeps(rate, penalties.day_vector / window_counts[day])

                step, coming = rate * error, item_codes[min(row + _LOOK_AHEAD, end - np.uint64(1))]
                prefetch(item_terms, (coming, BIAS))
                if items_learn:
                    prefetch(item_counts, (coming, BIAS))
                item_keeps = _keeps(rate, penalties.per_rating + penalties.item_vector / item_count)
                for lane in range(0, width, LANES):
                    prefetch(item_vectors, (coming, lane))
                    of_item, centre = load(item_vectors, (item, lane)), load(centres, (user, lane))
                    taste = load(user_vectors, (user, lane))
                    store(user_vectors, (user, lane), centre + user_keeps * (taste - centre + step * of_item))
                    if drifting:
                        part = load(drifts, (user, lane))
                        store(drifts, (user, lane), drift_keeps * (part + step * deviation * of_item))
                        taste += deviation * part
                    if by_day:
                        part = load(day_vectors, (day, lane))
                        store(day_vectors, (day, lane), day_keeps * (part + step * of_item))
                        taste += part
                    if items_learn:
                        store(item_vectors, (item, lane), item_keeps * (of_item + step * taste))
        user_terms[user, BIAS], user_terms[user, DRIFT], user_terms[user, SCALE] = bias, drift, scale
    return squares


@kernel
def find_entries(starts: Longs, columns: Indices, rows: Indices, wanted: Indices, entries: Longs) -> None:
    """The position of each wanted column in its row of a sparse matrix whose columns rise, or -1."""
    for pair in range(len(rows)):
        end = starts[rows[pair] + 1]
        entry = first_at_least(columns, starts[rows[pair]], end, wanted[pair])
        entries[pair] = entry if entry < end and columns[entry] == wanted[pair] else -1
