"""Stochastic gradient descent that puts each picked item above one that was not picked."""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import dot_rows, load, prefetch, splat, store
from penchant.kernels.random import random_below
from penchant.kernels.sgd import PLACE_BITS

_PLACE = np.uint64((1 << PLACE_BITS) - 1)
_ITEM_SHIFT, _CODE_SHIFT = np.uint64(PLACE_BITS), np.uint64(2 * PLACE_BITS)
_LOOK_AHEAD = 4


@kernel
def descend_pairs(
    packed: Narrow, strengths: Floats, users: Floats, items: Floats, picked: Narrow, draws: int, seed: int,
    rate: np.float32, penalty: np.float32,
) -> float:  # fmt: skip
    """Step once for each pick in a block (see `sgd`), and return how many of them were out of order.

    Its rival is the best scored of `draws` items of the same block. `picked` is scratch space: a bit for each cell.
    """
    for position in range(len(packed)):
        word = np.uint64(packed[position])
        if strengths[word >> _CODE_SHIFT] > 0:
            item = word >> _ITEM_SHIFT & _PLACE
            picked[word & _PLACE, item >> np.uint64(3)] |= np.uint8(1) << np.uint8(item & np.uint64(7))
    wrong, one = 0.0, np.float32(1)
    for position in range(len(packed)):
        word = np.uint64(packed[position])
        user, item, strength = word & _PLACE, word >> _ITEM_SHIFT & _PLACE, strengths[word >> _CODE_SHIFT]
        if strength == 0:
            continue
        rival, rival_score = item, np.float32(-np.inf)
        for draw in range(draws):
            drawn = random_below(seed, position * draws + draw, len(items))
            score = dot_rows(users, user, items, drawn)
            if score > rival_score and not picked[user, drawn >> np.uint64(3)] >> np.uint8(drawn & np.uint64(7)) & 1:
                rival, rival_score = drawn, score
        margin = dot_rows(users, user, items, item) - rival_score
        wrong += margin < 0
        step, keeps = rate * strength / (one + np.exp(margin)), one - rate * strength * penalty
        coming = np.uint64(packed[min(position + _LOOK_AHEAD, len(packed) - 1)])
        for lane in range(0, users.shape[1], LANES):
            prefetch(users, (coming & _PLACE, lane))
            of_user, of_item, of_rival = (
                load(users, (user, lane)),
                load(items, (item, lane)),
                load(items, (rival, lane)),
            )
            store(users, (user, lane), keeps * of_user + step * (of_item - of_rival))
            store(items, (rival, lane), keeps * of_rival - step * of_user)
            store(items, (item, lane), keeps * of_item + step * of_user)
    return wrong


@kernel
def settle_rows(
    first: int, last: int, starts: Longs, columns: Indices, strengths: Floats, fixed: Floats, draws: int, epochs: int,
    rate: np.float32, penalty: np.float32, vectors: Floats, parts: Floats,
) -> None:  # fmt: skip
    """Descend the same loss for each row's vector alone, from zero, against `fixed`.

    Each pick keeps and shrinks its own part of the vector, so `parts` is left with the last row's vector taken apart.
    """
    picked, one = np.zeros(len(fixed), np.bool_), np.float32(1)
    for row in range(first, last):
        begin, count, strength_sum = starts[row], starts[row + 1] - starts[row], np.float32(1e-30)
        for pick in range(count):
            picked[columns[begin + pick]] = strengths[begin + pick] > 0
            strength_sum += strengths[begin + pick]
            for lane in range(0, fixed.shape[1], LANES):
                store(parts, (pick, lane), splat(0))
        for epoch in range(epochs):
            pace = min(rate, one / (penalty * strength_sum)) * np.float32(1 - epoch / epochs)
            for pick in range(count):
                item = np.uint64(columns[begin + pick])
                rival, rival_score = item, np.float32(-np.inf)
                for draw in range(draws):
                    drawn = random_below(item, epoch * draws + draw, len(fixed))
                    score = dot_rows(vectors, row, fixed, drawn)
                    if score > rival_score and not picked[drawn]:
                        rival, rival_score = drawn, score
                margin = dot_rows(vectors, row, fixed, item) - rival_score
                step, shrink = pace * strengths[begin + pick] / (one + np.exp(margin)), pace * penalty * strength_sum
                for lane in range(0, fixed.shape[1], LANES):
                    part = load(parts, (pick, lane))
                    change = step * (load(fixed, (item, lane)) - load(fixed, (rival, lane))) - shrink * part
                    store(parts, (pick, lane), part + change)
                    store(vectors, (row, lane), load(vectors, (row, lane)) + change)
        for pick in range(count):
            picked[columns[begin + pick]] = False
