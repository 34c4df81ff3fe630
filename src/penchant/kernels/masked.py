"""Predicting the hidden entries of a row from a vector that sums its shown ones. See `networks` for the layout.

A column has two slots in, for its value and for its presence, and one slot out. Values are measured from their rows'
`offsets`. A slot pays its column's penalty once for each entry.
"""

import numpy as np

from penchant.arrays import Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, splat, store, total
from penchant.kernels.networks import START, STRIDE, Pace, follow, open_column

VALUE, PRESENCE = range(2)


@kernel
def tally_shown(shown: Longs, starts: Longs, rows: Indices, values: Floats, height: int) -> Floats:
    """The sum of each row's shown values, and their number."""
    tallies = np.zeros((height, 2), np.float32)
    for column in shown:
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            tallies[rows[entry], VALUE] += values[entry]
            tallies[rows[entry], PRESENCE] += np.float32(1)
    return tallies


@kernel
def sum_shown(shown: Longs, starts: Longs, rows: Indices, values: Floats, offsets: Floats, inputs: Floats) -> Floats:
    """Each row's sum of `value * one slot + the other`."""
    sums = np.zeros((len(offsets), inputs.shape[2]), np.float32)
    for place in range(len(shown)):
        column, begin, end = open_column(shown, place, starts, inputs)
        for lane in range(START, np.uint64(inputs.shape[2]), STRIDE):
            for_value, for_presence = load(inputs, (column, VALUE, lane)), load(inputs, (column, PRESENCE, lane))
            for entry in range(begin, end):
                row = rows[entry]
                part = (values[entry] - offsets[row]) * for_value + for_presence
                store(sums, (row, lane), load(sums, (row, lane)) + part)
    return sums


@kernel
def learn_outputs(
    hidden: Longs, starts: Longs, rows: Indices, values: Floats, offsets: Floats, vectors: Floats,
    outputs: Floats, moments: Floats, penalties: Floats, pace: Pace,
) -> tuple[Floats, float]:  # fmt: skip
    """Predict the hidden entries and step their slots. Returns the vectors' downhill directions, and the error."""
    (height, width), squares = vectors.shape, 0.0
    pulls, directions = np.zeros((height, width), np.float32), np.zeros((1, width), np.float32)
    errors = np.zeros((height, 1), np.float32)
    for place in range(len(hidden)):
        column, begin, end = open_column(hidden, place, starts, outputs)
        for entry in range(begin, end):
            row, products = rows[entry], splat(0)
            for lane in range(START, np.uint64(width), STRIDE):
                products += load(vectors, (row, lane)) * load(outputs, (column, 0, lane))
            error = errors[entry - begin, 0] = values[entry] - offsets[row] - total(products)
            squares += error * error
        sizes = splat(0)
        for lane in range(START, np.uint64(width), STRIDE):
            output, direction = load(outputs, (column, 0, lane)), splat(0)
            for entry in range(begin, end):
                row, error = rows[entry], errors[entry - begin, 0]
                direction += error * load(vectors, (row, lane))
                store(pulls, (row, lane), load(pulls, (row, lane)) + error * output)
            store(directions, (0, lane), direction)
            sizes += direction * direction
        follow(outputs, moments, column, 0, directions, total(sizes), penalties[column] * np.float32(end - begin), pace)
    return pulls, squares


@kernel
def learn_inputs(
    shown: Longs, starts: Longs, rows: Indices, values: Floats, offsets: Floats, pulls: Floats,
    inputs: Floats, moments: Floats, penalties: Floats, pace: Pace,
) -> None:  # fmt: skip
    """Step the shown entries' slots, given the downhill direction of each row's sum."""
    directions = np.zeros((2, inputs.shape[2]), np.float32)
    for place in range(len(shown)):
        column, begin, end = open_column(shown, place, starts, inputs)
        value_sizes = presence_sizes = splat(0)
        for lane in range(START, np.uint64(inputs.shape[2]), STRIDE):
            for_value = for_presence = splat(0)
            for entry in range(begin, end):
                pull = load(pulls, (rows[entry], lane))
                for_value += (values[entry] - offsets[rows[entry]]) * pull
                for_presence += pull
            store(directions, (VALUE, lane), for_value)
            store(directions, (PRESENCE, lane), for_presence)
            value_sizes += for_value * for_value
            presence_sizes += for_presence * for_presence
        decay = penalties[column] * np.float32(end - begin)
        for slot in range(2):
            square = total(value_sizes if slot == VALUE else presence_sizes)
            follow(inputs, moments, column, slot, directions, square, decay, pace)
