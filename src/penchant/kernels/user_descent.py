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
_START, _LANES, _GROUP = np.uint64(0), np.uint64(LANES), np.uint64(16)
_FETCHED = 48
_DEVIATION, _LEFT, _STEP, _KEEPS = range(4)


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


class Form(NamedTuple):
    """Which parts a model has. A tuple's length is part of its type, so the compiler leaves out the rest."""

    lengths: tuple[int, ...]
    """An entry for each length of window."""
    drifting: tuple[int, ...]
    by_day: tuple[int, ...]

    @classmethod
    def of(cls, users: Users, windows: Windows) -> Form:
        sizes = windows.slots.shape[1], users.drifts.shape[1] > 0, windows.vectors.shape[1] > 0
        return cls(*((0,) * size for size in sizes))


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
    order: Indices, begins: Longs, ends: Longs, rows: Rows, users: Users, items: Items, windows: Windows,
    form: Form, penalties: Penalties, paces: Floats, learning_rate: np.float32, items_learn: bool,
) -> float:  # fmt: skip
    """For each user in `order` and each pace, step on a stretch of their rows. Returns the squared errors' sum.

    Terms step at each rating. A user's vectors step once for a group of ratings, so no product waits for the last.
    """
    starts, item_codes, codes, levels = rows
    user_terms, user_vectors, centres, drifts = users
    item_terms, item_counts, item_vectors = items
    slots, window_starts, window_counts, deviations, day_terms, effects, day_vectors = windows
    squares, zero, one = 0.0, np.float32(0), np.float32(1)
    timed, width = len(form.lengths) > 0, np.uint64(user_vectors.shape[1])
    drifting, by_day = len(form.drifting) > 0, len(form.by_day) > 0
    notes = np.zeros((_GROUP, 4), np.float32)
    for place in range(len(order)):
        user, begin, end = order[place], np.uint64(begins[place]), np.uint64(ends[place])
        # Nothing of the next user is in the cache, and their rows are too few for the processor to see them coming.
        following, later = min(place + 1, len(order) - 1), order[min(place + 2, len(order) - 1)]
        prefetch(starts, later)
        prefetch(user_terms, (later, 0))
        for lane in range(_START, width, _LANES):
            prefetch(user_vectors, (order[following], lane))
            prefetch(centres, (order[following], lane))
            if drifting:
                prefetch(drifts, (order[following], lane))
        for ahead in range(begins[following], begins[following] + _FETCHED, LANES):
            prefetch(item_codes, ahead)
            prefetch(codes, ahead)
            if timed:
                prefetch(slots, (ahead, 0))
        if timed:
            prefetch(window_starts, later)
            for ahead in range(window_starts[order[following]], window_starts[order[following]] + _FETCHED, LANES):
                prefetch(deviations, ahead)
                prefetch(day_terms, (ahead, 0))
                prefetch(effects, ahead)
                prefetch(window_counts, ahead)
        count = np.float32(starts[user + 1] - starts[user])
        first_window = np.uint64(window_starts[user] if timed else 0)
        bias, drift, scale = user_terms[user, BIAS], user_terms[user, DRIFT], user_terms[user, SCALE]
        for pace in paces:
            rate = pace * learning_rate
            for first in range(begin, end, _GROUP):
                last = min(first + _GROUP, end)
                for row in range(first, last):
                    item, products = item_codes[row], splat(0)
                    day = first_window + slots[row, 0] if timed else _START
                    deviation = notes[row - first, _DEVIATION] = deviations[day] if timed else zero
                    if timed and items_learn:
                        for kind in range(2):
                            prefetch(item_terms, (item, day_terms[day, kind]))
                            prefetch(item_counts, (item, day_terms[day, kind]))
                    for lane in range(_START, width, _LANES):
                        taste = load(user_vectors, (user, lane))
                        if drifting:
                            taste += deviation * load(drifts, (user, lane))
                        if by_day:
                            taste += load(day_vectors, (day, lane))
                        products += taste * load(item_vectors, (item, lane))
                    notes[row - first, _LEFT] = levels[codes[row]] - total(products)

                for row in range(first, last):
                    item, note = item_codes[row], row - first
                    coming = item_codes[min(row + _GROUP, end - np.uint64(1))]
                    for lane in range(_START, width, _LANES):
                        prefetch(item_vectors, (coming, lane))
                    time_bin = frequency = _START
                    quality, deviation, left = item_terms[item, BIAS], notes[note, _DEVIATION], notes[note, _LEFT]
                    if timed:
                        day = first_window + slots[row, 0]
                        time_bin, frequency = np.uint64(day_terms[day, 0]), np.uint64(day_terms[day, 1])
                        quality += item_terms[item, time_bin]
                        left -= item_terms[item, frequency]
                        for length in range(len(form.lengths)):
                            left -= effects[first_window + slots[row, length]]
                    error = left - (bias + drift * deviation + (one + scale) * quality)
                    squares += error * error
                    notes[note, _STEP] = rate * error
                    if items_learn:
                        ratings, pull = item_counts[item, BIAS], error * (one + scale)
                        notes[note, _KEEPS] = _keeps(rate, penalties.per_rating + penalties.item_vector / ratings)
                        term = item_terms[item, BIAS]
                        item_terms[item, BIAS] = _stepped(term, pull, ratings, penalties.item_bias, pace, one)
                        if timed:
                            term, ratings = item_terms[item, time_bin], item_counts[item, time_bin]
                            item_terms[item, time_bin] = _stepped(term, pull, ratings, penalties.time_bin, pace, one)
                            term, ratings = item_terms[item, frequency], item_counts[item, frequency]
                            item_terms[item, frequency] = _stepped(term, error, ratings, penalties.frequency, pace, one)
                    bias = _stepped(bias, error, count, penalties.user_bias, pace, one)
                    if timed:
                        drift = _stepped(drift, error * deviation, count, penalties.drift, pace, _USUAL_SQUARE)
                        scale = _stepped(scale, error * quality, count, penalties.scale, pace, _USUAL_SQUARE)
                        for length in range(len(form.lengths)):
                            window = first_window + slots[row, length]
                            effect, ratings = effects[window], window_counts[window]
                            effects[window] = _stepped(effect, error, ratings, penalties.window, pace, one)

                group_rate = rate * np.float32(last - first)
                user_keeps = _keeps(group_rate, penalties.per_rating + penalties.user_vector / count)
                drift_keeps = _keeps(group_rate, penalties.drift_vector / count)
                for lane in range(_START, width, _LANES):
                    steady, moving = load(user_vectors, (user, lane)), splat(0)
                    if drifting:
                        moving = load(drifts, (user, lane))
                    steady_step = moving_step = splat(0)
                    for row in range(first, last):
                        item, note = item_codes[row], row - first
                        of_item, step = load(item_vectors, (item, lane)), notes[note, _STEP]
                        taste, push = steady + notes[note, _DEVIATION] * moving, step * of_item
                        steady_step += push
                        moving_step += notes[note, _DEVIATION] * push
                        if by_day:
                            day = first_window + slots[row, 0]
                            part, penalty = load(day_vectors, (day, lane)), penalties.day_vector / window_counts[day]
                            store(day_vectors, (day, lane), _keeps(rate, penalty) * (part + push))
                            taste += part
                        if items_learn:
                            store(item_vectors, (item, lane), notes[note, _KEEPS] * (of_item + step * taste))
                    centre = load(centres, (user, lane))
                    store(user_vectors, (user, lane), centre + user_keeps * (steady - centre + steady_step))
                    if drifting:
                        store(drifts, (user, lane), drift_keeps * (moving + moving_step))
        user_terms[user, BIAS], user_terms[user, DRIFT], user_terms[user, SCALE] = bias, drift, scale
    return squares


@kernel
def find_entries(starts: Longs, columns: Indices, rows: Indices, wanted: Indices, entries: Longs) -> None:
    """The position of each wanted column in its row of a sparse matrix whose columns rise, or -1."""
    for pair in range(len(rows)):
        entry, end = starts[rows[pair]], starts[rows[pair] + 1]
        beyond = end
        while entry < beyond:
            middle = (entry + beyond) >> 1
            entry, beyond = (middle + 1, beyond) if columns[middle] < wanted[pair] else (entry, middle)
        entries[pair] = entry if entry < end and columns[entry] == wanted[pair] else -1
