"""A restricted Boltzmann machine with hidden units of -1 or 1, and a softmax unit for each item that a user rated.

The weights between an item's levels and the hidden units are a sum over a few `shapes`, which are functions of the
level, of shape times slot. Shape 0 is constant: its slot tells the hidden units only that the item was seen.

A batch of users is laid out as `networks` says. An entry's value is its level, or -1 if the item was seen but not
rated. `sizes[slot, entry]` is its shape, and `changes` how far the reconstruction departs from that. Slots after the
first are taken two at a time, so both tables end in a spare row of zeros.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import dot_rows, load, maximum, splat, store, total
from penchant.kernels.networks import START, STRIDE, Pace, follow, open_column

LINEAR = 1
"""The shape that is the standardised rating."""
_ONE, _TWO = np.uint64(1), np.uint64(2)
_LARGEST_EXPONENT = np.float32(40)


@inlined
def _exp(exponent: Any) -> Any:
    """The exponential to about four digits, as the 256th power of a short series. Exponents are held within 40."""
    bounded = maximum(np.float32(0) - maximum(exponent, -_LARGEST_EXPONENT), -_LARGEST_EXPONENT)
    small = bounded * np.float32(-1 / 256)
    power = np.float32(1) + small * (np.float32(1) + small * (np.float32(1 / 2) + small * np.float32(1 / 6)))
    for _ in range(8):
        power *= power
    return power


@inlined
def _add_to_fields(
    item: Any, begin: Any, end: Any, users: Indices, sizes: Floats, presence: Any, weights: Floats, fields: Floats
) -> None:
    slots = np.uint64(weights.shape[1])
    for slot in range(_ONE, slots, _TWO):
        for lane in range(START, np.uint64(weights.shape[2]), STRIDE):
            constant = presence * np.float32(slot == _ONE) * load(weights, (item, 0, lane))
            first, second = (
                load(weights, (item, slot, lane)),
                load(weights, (item, min(slot + _ONE, slots - _ONE), lane)),
            )
            for entry in range(begin, end):
                part = constant + sizes[slot, entry] * first + sizes[slot + _ONE, entry] * second
                store(fields, (users[entry], lane), load(fields, (users[entry], lane)) + part)


@kernel
def sum_visible(
    items: Longs, starts: Longs, users: Indices, levels: Floats, user_biases: Floats, weights: Floats,
    usual_shapes: Floats, shapes: Floats, sizes: Floats,
) -> Floats:  # fmt: skip
    """What the ratings send to each hidden unit. Shapes are measured from the item's usual, and the user's bias."""
    fields = np.zeros((len(user_biases), weights.shape[2]), np.float32)
    for place in range(len(items)):
        item, begin, end = open_column(items, place, starts, weights)
        for slot in range(_ONE, np.uint64(len(shapes))):
            usual, biased = usual_shapes[item, slot], np.float32(slot == LINEAR)
            for entry in range(begin, end):
                level = int(levels[entry])
                size = shapes[slot, max(level, 0)] - usual - biased * user_biases[users[entry]]
                sizes[slot, entry] = size if level >= 0 else np.float32(0)
        _add_to_fields(item, begin, end, users, sizes, np.float32(1), weights, fields)
    return fields


@inlined
def _expect(tilts: Floats, item: Any, level_biases: Floats, shapes: Floats, count: int, odds: Floats) -> Any:
    """Fill in each level's odds for sixteen people, given what each sends to each slot. Returns one over their sum."""
    sums = splat(0)
    for level in range(np.uint64(count)):
        logits = splat(level_biases[item, level])
        for slot in range(_ONE, np.uint64(len(shapes))):
            logits += shapes[slot, level] * load(tilts, (slot, 0))
        store(odds, (level, 0), _exp(logits))
        sums += load(odds, (level, 0))
    return np.float32(1) / sums


@kernel
def reconstruct(
    items: Longs, starts: Longs, users: Indices, levels: Floats, samples: Floats, weights: Floats,
    level_biases: Floats, usual_shapes: Floats, shapes: Floats, count: int, sizes: Floats, changes: Floats,
) -> tuple[Floats, float]:  # fmt: skip
    """Find the expected shapes under sampled hidden units. Returns how the fields change, and the linear error."""
    slots, squares = np.uint64(len(shapes)), 0.0
    fields = np.zeros(samples.shape, np.float32)
    tilts, odds = np.zeros((len(sizes), LANES), np.float32), np.zeros((LANES, LANES), np.float32)
    for place in range(len(items)):
        item, begin, end = open_column(items, place, starts, weights)
        for first in range(begin, end, STRIDE):
            last = min(first + STRIDE, end)
            for slot in range(_ONE, slots, _TWO):
                other = min(slot + _ONE, slots - _ONE)
                for entry in range(first, last):
                    of_slot = of_other = splat(0)
                    for lane in range(START, np.uint64(samples.shape[1]), STRIDE):
                        sample = load(samples, (users[entry], lane))
                        of_slot += sample * load(weights, (item, slot, lane))
                        of_other += sample * load(weights, (item, other, lane))
                    tilts[slot, entry - first], tilts[slot + _ONE, entry - first] = total(of_slot), total(of_other)
            share = _expect(tilts, item, level_biases, shapes, count, odds)
            for slot in range(_ONE, slots):
                sums = splat(0)
                for level in range(np.uint64(count)):
                    sums += shapes[slot, level] * load(odds, (level, 0))
                store(tilts, (0, 0), sums * share - usual_shapes[item, slot])
                missed = np.float32(0)
                for entry in range(first, last):
                    change = tilts[0, entry - first] - sizes[slot, entry] if levels[entry] >= 0 else np.float32(0)
                    changes[slot, entry] = change
                    missed += change * change
                squares += float(missed) * (slot == LINEAR)
        _add_to_fields(item, begin, end, users, changes, np.float32(0), weights, fields)
    return fields, squares


@kernel
def learn_contrast(
    items: Longs, starts: Longs, users: Indices, sizes: Floats, changes: Floats, gaps: Floats, dreamt: Floats,
    weights: Floats, moments: Floats, penalties: Floats, pace: Pace,
) -> None:  # fmt: skip
    """Step towards the data and away from its reconstruction. A slot pays its penalty once for each entry.

    The hidden units' means are `dreamt` under the reconstruction, and higher by `gaps` under the data.
    """
    slots, width = weights.shape[1:]
    directions = np.zeros((len(sizes), width), np.float32)
    for place in range(len(items)):
        item, begin, end = open_column(items, place, starts, weights)
        for slot in range(_ONE, np.uint64(slots), _TWO):
            for lane in range(START, np.uint64(width), STRIDE):
                constant = first = second = splat(0)
                for entry in range(begin, end):
                    gap, dream = load(gaps, (users[entry], lane)), load(dreamt, (users[entry], lane))
                    constant += gap
                    first += sizes[slot, entry] * gap - changes[slot, entry] * dream
                    second += sizes[slot + _ONE, entry] * gap - changes[slot + _ONE, entry] * dream
                store(directions, (0, lane), constant)
                store(directions, (slot, lane), first)
                store(directions, (slot + _ONE, lane), second)
        for each in range(slots):
            square, decay = (
                dot_rows(directions, each, directions, each),
                penalties[item, each] * np.float32(end - begin),
            )
            follow(weights, moments, item, each, directions, square, decay, pace)


@kernel
def expect_ratings(
    first: int, last: int, users: Codes, items: Codes, hidden: Floats, weights: Floats, level_biases: Floats,
    shapes: Floats, ratings: Floats, expected: Floats,
) -> None:  # fmt: skip
    """Each pair's expected rating, before its user's bias. Levels lie along one set of lanes."""
    for pair in range(first, last):
        user, item = users[pair], items[pair]
        logits = load(level_biases, (item, 0))
        for slot in range(1, len(shapes)):
            sums = splat(0)
            for lane in range(0, hidden.shape[1], LANES):
                sums += load(hidden, (user, lane)) * load(weights, (item, slot, lane))
            logits += total(sums) * load(shapes, (slot, 0))
        # Levels that the scale lacks have a constant shape of zero.
        odds = _exp(logits) * load(shapes, (0, 0))
        expected[pair] = total(odds * load(ratings, 0)) / total(odds)


@kernel
def expect_for_lists(tilts: Floats, biases_by_level: Floats, shapes: Floats, ratings: Floats, expected: Floats) -> None:
    """The same for whole rows of items, which lie along the lanes. `tilts` has a table for each slot but the first."""
    for user in range(len(expected)):
        for item in range(0, expected.shape[1], LANES):
            weighted = sums = splat(0)
            for level in range(len(biases_by_level)):
                logits = load(biases_by_level, (level, item))
                for slot in range(len(tilts)):
                    logits += shapes[slot + 1, level] * load(tilts, (slot, user, item))
                odds = _exp(logits)
                weighted, sums = weighted + ratings[level] * odds, sums + odds
            store(expected, (user, item), weighted / sums)
