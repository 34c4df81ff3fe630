"""Counting which items share users, and which follow which."""

import numpy as np

from penchant.arrays import Codes, Doubles, Floats, Indices, Longs, Mask
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import prefetch
from penchant.kernels.shortlist import clear_shortlist, offer

_LOOK_AHEAD = 4
_TILE = 32


@kernel
def fill_products(
    first: int, last: int, sources: Longs, targets: Longs, item_starts: Longs, users: Indices, own_values: Floats,
    starts: Longs, items: Indices, values: Floats, lower_only: bool, products: Floats,
) -> None:  # fmt: skip
    """The entries of `X'X` between some items and others, given `X` by item and by user. A user's items must rise.

    `lower_only` leaves zeros where the target is above the source.
    """
    sums = np.zeros(len(item_starts) - 1, np.float32)
    for place in range(first, last):
        item, end = sources[place], item_starts[sources[place] + 1]
        # The other items' sums are never read, so they need no clearing.
        for target in targets:
            sums[np.uint64(target)] = 0
        for entry in range(item_starts[item], end):
            coming = starts[users[min(entry + _LOOK_AHEAD, end - 1)]]
            prefetch(items, coming)
            prefetch(values, coming)
            other, weight = np.uint64(starts[users[entry]]), own_values[entry]
            # The item itself is in the row, which ends the walk.
            while items[other] != item:
                sums[items[other]] += weight * values[other]
                other += np.uint64(1)
            for later in range(other, other + np.uint64(1) if lower_only else np.uint64(starts[users[entry] + 1])):
                sums[items[later]] += weight * values[later]
        for column in range(len(targets)):
            products[place, column] = sums[np.uint64(targets[column])]


@kernel
def gram_times(first: int, last: int, starts: Longs, items: Indices, values: Floats, vector: Doubles) -> Doubles:
    """These users' part of `X'X` times a vector."""
    product = np.zeros(len(vector))
    for user in range(first, last):
        begin, end, along = np.uint64(starts[user]), np.uint64(starts[user + 1]), 0.0
        for entry in range(begin, end):
            along += values[entry] * vector[items[entry]]
        for entry in range(begin, end):
            product[items[entry]] += values[entry] * along
    return product


@kernel
def mirror_lower(first: int, last: int, matrix: Floats) -> None:
    """Fill these rows of the upper triangle from the lower."""
    for top in range(first, last, _TILE):
        for left in range(top, len(matrix), _TILE):
            for row in range(top, min(top + _TILE, last)):
                for column in range(max(left, row + 1), min(left + _TILE, len(matrix))):
                    matrix[row, column] = matrix[column, row]


@kernel
def best_followers(
    first: int, last: int, item_starts: Longs, sittings: Indices, own_strengths: Floats,
    starts: Longs, items: Indices, strengths: Floats, shares: Floats, is_last: Mask,
    fades: Floats, discounts: Floats, best: Codes, best_weights: Floats,
) -> None:  # fmt: skip
    """For each item, those with the highest discounted sum of faded appearances after it or beside it.

    It is given the strengths by item, and by sitting in order of user and time. `is_last` marks a user's last sitting.
    `fades` goes by the number of rows between two sittings, and `shares` is the part of that which a sitting keeps.
    """
    sums, touched = np.zeros(len(discounts), np.float32), np.empty(len(discounts) + 1, np.uint32)
    for item in range(first, last):
        count, end = 0, item_starts[item + 1]
        # For a popular item it is quicker to look at all the sums afterwards than to list those that it touches.
        is_popular = (end - item_starts[item]) * len(fades) > len(sums)
        for entry in range(item_starts[item], end):
            coming = starts[sittings[min(entry + _LOOK_AHEAD, end - 1)]]
            prefetch(items, coming)
            prefetch(strengths, coming)
            prefetch(starts, sittings[min(entry + 2 * _LOOK_AHEAD, end - 1)])
            sitting = np.int64(sittings[entry])
            weight, after, fade = own_strengths[entry] * shares[sitting], starts[sitting + 1], np.float32(0.5)
            while weight > 0:
                for row in range(np.uint64(starts[sitting]), np.uint64(starts[sitting + 1])):
                    follower, amount = items[row], weight * fade * strengths[row]
                    if not is_popular:
                        touched[count] = follower
                        count += (sums[follower] == 0) & (amount > 0)
                    sums[follower] += amount
                between = starts[sitting + 1] - after
                if is_last[sitting] or between >= len(fades):
                    break
                sitting += 1
                fade = fades[between] * shares[sitting]
        kept, kept_weights = best[item], best_weights[item]
        clear_shortlist(kept, kept_weights)
        for place in range(len(sums) if is_popular else count):
            follower = np.uint32(place) if is_popular else touched[place]
            if follower != item and sums[follower] > 0:
                offer(kept, kept_weights, np.int32(follower), sums[follower] * discounts[follower])
            sums[follower] = 0
