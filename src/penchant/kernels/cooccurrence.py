"""Counting which items share users, and which follow which."""

import numpy as np

from penchant.arrays import Codes, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import prefetch
from penchant.kernels.shortlist import clear_shortlist, offer

_LOOK_AHEAD = 4
_TILE = 32


@kernel
def add_lower_products(
    first: int, last: int, item_starts: Longs, users: Indices, own_values: Floats,
    starts: Longs, items: Indices, values: Floats, products: Floats,
) -> None:  # fmt: skip
    """Add the lower triangle of `X'X`, given `X` by item and by user. A user's items must rise."""
    for item in range(first, last):
        row, end = products[item], item_starts[item + 1]
        for entry in range(item_starts[item], end):
            coming = starts[users[min(entry + _LOOK_AHEAD, end - 1)]]
            prefetch(items, coming)
            prefetch(values, coming)
            other, weight = np.uint64(starts[users[entry]]), own_values[entry]
            # The item itself is in the row, which ends the walk.
            while items[other] != item:
                row[items[other]] += weight * values[other]
                other += np.uint64(1)
            row[items[other]] += weight * weight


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
    first: int, last: int, item_starts: Longs, item_rows: Longs, items: Indices, strengths: Floats, shares: Floats,
    sittings: Indices, fades: Floats, discounts: Floats, best: Codes, best_weights: Floats,
) -> None:  # fmt: skip
    """For each item, those with the highest discounted sum of faded appearances after it or beside it.

    Rows are in order of user and time, and `item_rows` lists each item's. A row of `sittings` says where that row's
    sitting starts and ends, and where its user's rows end. `fades` goes by the number of rows between two sittings,
    and `shares` is the part of that which each row of a sitting keeps.
    """
    sums, touched = np.zeros(len(discounts), np.float32), np.empty(len(discounts) + 1, np.uint32)
    for item in range(first, last):
        count = 0
        for entry in range(item_starts[item], item_starts[item + 1]):
            row = item_rows[entry]
            after, weight = np.int64(sittings[row, 1]), strengths[row] * shares[row]
            for other in range(sittings[row, 0], sittings[row, 2]):
                fade = np.float32(0.5)
                if other >= after:
                    between = np.int64(sittings[other, 0]) - after
                    if between >= len(fades):
                        break
                    fade = fades[between] * shares[other]
                follower, amount = items[other], weight * fade * strengths[other]
                touched[count] = follower
                count += (sums[follower] == 0) & (amount > 0)
                sums[follower] += amount
        kept, kept_weights = best[item], best_weights[item]
        clear_shortlist(kept, kept_weights)
        for place in range(count):
            follower = touched[place]
            if follower != item:
                offer(kept, kept_weights, np.int32(follower), sums[follower] * discounts[follower])
            sums[follower] = 0
