"""A restricted Boltzmann machine with hidden units of -1 or 1, and a softmax unit for each item that a user rated.

The weights between an item's levels and the hidden units are a sum over a few `shapes`, which are functions of the
level, of shape times slot. Shape 0 is constant: its slot tells the hidden units only that the item was seen. Levels
lie along one set of lanes. An entry's value is its level, or -1 if the item was seen but not rated.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, splat, store, total
from penchant.kernels.networks import exp_lanes, tanh_lanes
from penchant.kernels.random import random_uniform

DATA, RECONSTRUCTION = range(2)
"""A row's vectors: the hidden units' means, given the ratings and given their reconstruction."""
LINEAR = 1
"""The shape that is the standardised rating."""


@inlined
def _chances(item: Any, hidden: Floats, row: Any, weights: Floats, level_biases: Floats, shapes: Floats) -> Any:
    """The probability of each level of an item."""
    logits = load(level_biases, (item, 0))
    for slot in range(1, len(shapes)):
        sums = splat(0)
        for lane in range(0, hidden.shape[1], LANES):
            sums += load(hidden, (row, lane)) * load(weights, (item, slot, lane))
        logits += total(sums) * load(shapes, (slot, 0))
    # Levels that the scale lacks have a constant shape of zero.
    odds = exp_lanes(logits) * load(shapes, (0, 0))
    return odds * (np.float32(1) / total(odds))


@inlined
def _find_hidden(
    row: Any, phase: Any, starts: Longs, items: Indices, coefficients: Floats, weights: Floats, vectors: Floats
) -> None:
    for lane in range(0, weights.shape[2], LANES):
        sums = splat(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            item, part = items[entry], splat(0)
            for slot in range(np.uint64(weights.shape[1])):
                part += coefficients[entry, slot, phase] * load(weights, (item, slot, lane))
            sums += part
        store(vectors, (row, phase, lane), tanh_lanes(sums))


@kernel
def contrast(
    first: int, last: int, starts: Longs, items: Indices, levels: Floats, weights: Floats, level_biases: Floats,
    usual_shapes: Floats, shapes: Floats, bias_penalty: np.float32, gibbs_steps: int, seed: int,
    coefficients: Floats, vectors: Floats, user_biases: Floats,
) -> float:  # fmt: skip
    """Contrastive divergence for a range of users. Returns the squared error of the reconstructed linear shapes.

    Shapes are measured from their usual values for the item, and ratings from their user's bias. With no Gibbs steps
    this only finds the biases and the `DATA` vectors.
    """
    slots, width = weights.shape[1:]
    sample, squares = np.empty((1, width), np.float32), 0.0
    for row in range(first, last):
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        bias, count = np.float32(0), bias_penalty
        for entry in range(begin, end):
            if levels[entry] >= 0:
                bias += shapes[LINEAR, np.uint32(levels[entry])] - usual_shapes[items[entry], LINEAR]
                count += np.float32(1)
        bias = user_biases[row] = bias / count
        for entry in range(begin, end):
            level = int(levels[entry])
            for slot in range(slots):
                size = shapes[slot, max(level, 0)] - usual_shapes[items[entry], slot] - bias * (slot == LINEAR)
                size = size if level >= 0 or slot == 0 else np.float32(0)
                coefficients[entry, slot, DATA] = coefficients[entry, slot, RECONSTRUCTION] = size
        _find_hidden(row, DATA, starts, items, coefficients, weights, vectors)
        for step in range(gibbs_steps):
            for unit in range(width):
                draw = random_uniform(seed, (row * gibbs_steps + step) * width + unit)
                sample[0, unit] = 1 if draw + draw - 1 < vectors[row, min(step, RECONSTRUCTION), unit] else -1
            for entry in range(begin, end):
                if levels[entry] >= 0:
                    item = items[entry]
                    chances = _chances(item, sample, 0, weights, level_biases, shapes)
                    for slot in range(1, slots):
                        size = total(chances * load(shapes, (slot, 0))) - usual_shapes[item, slot]
                        coefficients[entry, slot, RECONSTRUCTION] = size
                    error = coefficients[entry, LINEAR, DATA] - coefficients[entry, LINEAR, RECONSTRUCTION]
                    squares += error * error * (step == 0)
            _find_hidden(row, RECONSTRUCTION, starts, items, coefficients, weights, vectors)
        # Learning moves towards the data and away from the reconstruction.
        for unit in range(width):
            vectors[row, RECONSTRUCTION, unit] *= -1
    return squares


@kernel
def expect_ratings(
    first: int, last: int, users: Codes, items: Codes, hidden: Floats, weights: Floats, level_biases: Floats,
    shapes: Floats, ratings: Floats, expected: Floats,
) -> None:  # fmt: skip
    """Each pair's expected rating, before its user's bias."""
    for pair in range(first, last):
        chances = _chances(items[pair], hidden, users[pair], weights, level_biases, shapes)
        expected[pair] = total(chances * load(ratings, 0))
