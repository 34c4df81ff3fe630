"""Simulated people choosing what to rate."""

import numpy as np

from penchant.arrays import Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import dot_rows
from penchant.kernels.random import random_below, random_uniform

_TRIES = 60


@kernel
def choose_items(
    starts: Longs, days: Longs, tastes: Floats, traits: Floats, releases: Longs, urn: Indices, seed: int
) -> Indices:
    """An item for each row: from the urn, released by that day, new to the user, and likelier if it suits them."""
    chosen = np.empty(len(days), np.uint32)
    last_chooser = np.full(len(traits), -1, np.int64)
    draw = item = 0
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            for _ in range(_TRIES):
                draw += 2
                item = int(np.int64(urn[random_below(seed, draw, len(urn))]))
                if last_chooser[item] != user and releases[item] <= days[row]:
                    appeal = np.float32(0.3) + np.float32(0.55) * dot_rows(tastes, user, traits, item)
                    if random_uniform(seed, draw + 1) < max(appeal, np.float32(0.03)):
                        break
            # Someone who has seen nearly all that is popular takes whatever is next on the shelf.
            while last_chooser[item] == user:
                item = (item + 1) % len(traits)
            last_chooser[item], chosen[row] = user, item
    return chosen
