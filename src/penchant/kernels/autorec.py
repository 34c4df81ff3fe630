"""An autoencoder of an item's ratings. Each user has three slots of weights."""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, splat, store, total
from penchant.kernels.networks import tanh_lanes
from penchant.kernels.random import random_uniform

RATING, PRESENCE, OUTPUT = range(3)
"""The slots: into the hidden layer from a user's rating and from the fact of it, and out to that user."""
HIDDEN, BLAME = range(2)
"""A row's vectors: its hidden layer, and the downhill direction of that layer's inputs."""
EVIDENCE = 10
"""Inputs are divided by the root of their number plus this, so that an item with few says little."""


@inlined
def _pick_inputs(begin: Any, end: Any, share: Any, seed: Any, picked: Indices) -> Any:
    """Put a random share of the entries at the front of `picked` and the rest behind them. Returns the first count."""
    front, back = 0, end - begin - 1
    for entry in range(begin, end):
        is_input = random_uniform(seed, entry) < share
        picked[front] = picked[back] = entry
        front, back = front + is_input, back - 1 + is_input
    return front


@kernel
def pass_through(
    first: int, last: int, starts: Longs, columns: Indices, values: Floats, weights: Floats, input_share: np.float32,
    seed: int, coefficients: Floats, vectors: Floats,
) -> float:  # fmt: skip
    """Encode a random share of each row's entries and predict the rest, with gradients. Returns the squared error.

    `coefficients` must come as zeros. With a share of 1 this only encodes, and they are not used.
    """
    width, squares = weights.shape[2], 0.0
    picked = np.empty(starts[last] - starts[first], np.uint32)
    for row in range(first, last):
        count = starts[row + 1] - starts[row]
        inputs = _pick_inputs(starts[row], starts[row + 1], input_share, seed, picked)
        norm = np.float32((inputs + EVIDENCE) ** -0.5)
        for lane in range(0, width, LANES):
            store(vectors, (row, HIDDEN, lane), splat(0))
            store(vectors, (row, BLAME, lane), splat(0))
        for place in range(inputs):
            entry = picked[place]
            user, value = columns[entry], values[entry]
            for lane in range(0, width, LANES):
                sums = load(vectors, (row, HIDDEN, lane)) + load(weights, (user, PRESENCE, lane))
                store(vectors, (row, HIDDEN, lane), sums + value * load(weights, (user, RATING, lane)))
            if input_share < 1:
                coefficients[entry, RATING, BLAME], coefficients[entry, PRESENCE, BLAME] = norm * value, norm
        for lane in range(0, width, LANES):
            store(vectors, (row, HIDDEN, lane), tanh_lanes(norm * load(vectors, (row, HIDDEN, lane))))
        for place in range(inputs, count):
            entry = picked[place]
            user, sums = columns[entry], splat(0)
            for lane in range(0, width, LANES):
                sums += load(vectors, (row, HIDDEN, lane)) * load(weights, (user, OUTPUT, lane))
            error = values[entry] - total(sums)
            squares += error * error
            coefficients[entry, OUTPUT, HIDDEN] = error
            for lane in range(0, width, LANES):
                blame = load(vectors, (row, BLAME, lane)) + error * load(weights, (user, OUTPUT, lane))
                store(vectors, (row, BLAME, lane), blame)
        for lane in range(0, width, LANES):
            hidden = load(vectors, (row, HIDDEN, lane))
            store(vectors, (row, BLAME, lane), load(vectors, (row, BLAME, lane)) * (np.float32(1) - hidden * hidden))
    return squares
