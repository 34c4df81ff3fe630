"""Stochastic gradient descent on ratings that are packed into the blocks of a grid.

A packed rating is one unsigned word: the user's place in the block, the item's, and the value's code.
"""

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import dot_rows, load, prefetch, store
from penchant.kernels.random import random_below

PLACE_BITS = 12
_PLACE = np.uint64((1 << PLACE_BITS) - 1)
_ITEM_SHIFT, _CODE_SHIFT = np.uint64(PLACE_BITS), np.uint64(2 * PLACE_BITS)
_LOOK_AHEAD = 4


@kernel
def pack_band(
    first: int, last: int, starts: Longs, items: Narrow, codes: Narrow, item_slots: Indices, seed: int,
    block_starts: Longs, packed: Narrow,
) -> None:  # fmt: skip
    """Deal the ratings of a band of users into its blocks, shuffled. An item's slot is its block and then its place."""
    blocks = len(block_starts) - 1
    cursors = np.zeros(blocks, np.int64)
    for row in range(starts[first], starts[last]):
        cursors[item_slots[items[row]] >> _ITEM_SHIFT] += 1
    block_starts[0] = starts[first]
    for block in range(blocks):
        block_starts[block + 1] = block_starts[block] + cursors[block]
        cursors[block] = block_starts[block]
    for user in range(first, last):
        for row in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            slot = np.uint64(item_slots[items[row]])
            block = slot >> _ITEM_SHIFT
            # Shuffling on arrival: the newcomer takes a random place, whose holder moves to the end.
            end = np.uint64(cursors[block])
            cursors[block] += 1
            place = end - random_below(seed, row, cursors[block] - block_starts[block])
            packed[end] = packed[place]
            packed[place] = (
                np.uint64(user - first) | (slot & _PLACE) << _ITEM_SHIFT | np.uint64(codes[row]) << _CODE_SHIFT
            )


@kernel
def descend_block(
    packed: Narrow, levels: Floats, users: Floats, user_terms: Floats, items: Floats, item_terms: Floats,
    rate: np.float32, bias_rate: np.float32,
) -> float:  # fmt: skip
    """Step once for each rating of a block, and return the sum of the squared errors met on the way.

    The vectors and terms start at the block's first user and item. A row of terms holds a bias, the penalty on it and
    the penalty on the vector. A rate of zero only measures.
    """
    squares, one = 0.0, np.float32(1)
    for position in range(len(packed)):
        word = np.uint64(packed[position])
        user, item = word & _PLACE, word >> _ITEM_SHIFT & _PLACE
        coming = np.uint64(packed[min(position + _LOOK_AHEAD, len(packed) - 1)])
        user_bias, item_bias = user_terms[user, 0], item_terms[item, 0]
        error = levels[word >> _CODE_SHIFT] - user_bias - item_bias - dot_rows(users, user, items, item)
        squares += error * error
        user_terms[user, 0] = user_bias + bias_rate * (error - user_terms[user, 1] * user_bias)
        item_terms[item, 0] = item_bias + bias_rate * (error - item_terms[item, 1] * item_bias)
        step, user_keeps, item_keeps = rate * error, one - rate * user_terms[user, 2], one - rate * item_terms[item, 2]
        for lane in range(0, users.shape[1], LANES):
            prefetch(users, (coming & _PLACE, lane))
            prefetch(items, (coming >> _ITEM_SHIFT & _PLACE, lane))
            of_user, of_item = load(users, (user, lane)), load(items, (item, lane))
            store(users, (user, lane), user_keeps * of_user + step * of_item)
            store(items, (item, lane), item_keeps * of_item + step * of_user)
    return squares
