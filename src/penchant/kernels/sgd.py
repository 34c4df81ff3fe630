"""Stochastic gradient descent on ratings that are packed into the blocks of a grid.

A packed rating is one unsigned word: the user's place in the block, the item's, and the value's code.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, prefetch, store, total
from penchant.kernels.random import random_below

PLACE_BITS = 12
_PLACE = np.uint64((1 << PLACE_BITS) - 1)
_ITEM_SHIFT, _CODE_SHIFT = np.uint64(PLACE_BITS), np.uint64(2 * PLACE_BITS)
_LOOK_AHEAD = 8
_SHUFFLE_REACH = 2048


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
            group = slot >> _ITEM_SHIFT
            # Shuffling on arrival: the newcomer takes a recent place, whose holder moves to the end. A short reach
            # keeps a user's ratings close enough together that their vector stays in the cache.
            end = np.uint64(cursors[group])
            cursors[group] += 1
            place = end - random_below(seed, row, min(cursors[group] - block_starts[group], _SHUFFLE_REACH))
            packed[end] = packed[place]
            packed[place] = (
                np.uint64(user - first) | (slot & _PLACE) << _ITEM_SHIFT | np.uint64(codes[row]) << _CODE_SHIFT
            )


@inlined
def _offsets(word: Any, lanes: tuple[int, ...]) -> Any:
    width = np.uint64(len(lanes) * LANES)
    return (word & _PLACE) * width, (word >> _ITEM_SHIFT & _PLACE) * width


@inlined
def _product(word: Any, users: Floats, items: Floats, lanes: tuple[int, ...]) -> Any:
    user, item = _offsets(word, lanes)
    sums = load(users, user) * load(items, item)
    for lane in range(LANES, len(lanes) * LANES, LANES):
        sums += load(users, user + np.uint64(lane)) * load(items, item + np.uint64(lane))
    return total(sums)


@kernel
def descend_block(
    packed: Narrow, levels: Floats, users: Floats, user_terms: Floats, items: Floats, item_terms: Floats,
    lanes: tuple[int, ...], rate: np.float32, bias_rate: np.float32,
) -> float:  # fmt: skip
    """Step once for each rating of a block, and return the sum of the squared errors met on the way.

    The flattened vectors and the terms start at the block's first user and item. A row of terms holds a bias, the
    penalty on it and the penalty on the vector. `lanes` has an entry for each lane of a vector: a tuple's length is
    part of its type, so the inner loops are unrolled.
    """
    squares, one, last = 0.0, np.float32(1), len(packed) - 1
    next_product = _product(np.uint64(packed[0]), users, items, lanes) if len(packed) else one
    for position in range(len(packed)):
        word, next_word = np.uint64(packed[position]), np.uint64(packed[np.uint64(min(position + 1, last))])
        coming_user, coming_item = _offsets(np.uint64(packed[np.uint64(min(position + _LOOK_AHEAD, last))]), lanes)
        # Starting the next product before this step hides its latency.
        product, next_product = next_product, _product(next_word, users, items, lanes)
        user, item = word & _PLACE, word >> _ITEM_SHIFT & _PLACE
        user_bias, item_bias = user_terms[user, 0], item_terms[item, 0]
        error = levels[word >> _CODE_SHIFT] - user_bias - item_bias - product
        squares += error * error
        user_terms[user, 0] = user_bias + bias_rate * (error - user_terms[user, 1] * user_bias)
        item_terms[item, 0] = item_bias + bias_rate * (error - item_terms[item, 1] * item_bias)
        step, user_keeps, item_keeps = rate * error, one - rate * user_terms[user, 2], one - rate * item_terms[item, 2]
        user_offset, item_offset = _offsets(word, lanes)
        for signed_lane in range(0, len(lanes) * LANES, LANES):
            lane = np.uint64(signed_lane)
            prefetch(users, coming_user + lane)
            prefetch(items, coming_item + lane)
            of_user, of_item = load(users, user_offset + lane), load(items, item_offset + lane)
            store(users, user_offset + lane, user_keeps * of_user + step * of_item)
            store(items, item_offset + lane, item_keeps * of_item + step * of_user)
        if next_word & _PLACE == user or next_word >> _ITEM_SHIFT & _PLACE == item:
            next_product = _product(next_word, users, items, lanes)
    return squares
