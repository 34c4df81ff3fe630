"""Slope One. A table holds, for items `i` and `j`, the sum of `r_i - r_j` over their common raters, and the count.

It comes in two halves, each with its starts, other items, differences and counts.
"""

import numpy as np

from penchant.arrays import Codes, Floats, Indices, Longs
from penchant.kernels.jit import kernel

Half = tuple[Longs, Indices, Floats, Floats]


@kernel
def sum_for_pairs(
    first: int, last: int, groups: Longs, users: Codes, starts: Longs, items: Indices, ratings: Floats,
    halves: tuple[Half, Half], sums: Floats,
) -> None:  # fmt: skip
    """For each item and each user in its group: the sum of the user's votes for it, and their number."""
    row = np.zeros((len(groups) - 1, 2), np.float32)
    for item in range(first, last):
        if groups[item] == groups[item + 1]:
            continue
        for table_starts, others, differences, counts in halves:
            for entry in range(table_starts[item], table_starts[item + 1]):
                row[others[entry], 0], row[others[entry], 1] = differences[entry], counts[entry]
        row[item, 0] = row[item, 1] = 0
        for pair in range(groups[item], groups[item + 1]):
            votes, voters = np.float32(0), np.float32(0)
            for entry in range(np.uint64(starts[users[pair]]), np.uint64(starts[users[pair] + 1])):
                votes += row[items[entry], 0] + row[items[entry], 1] * ratings[entry]
                voters += row[items[entry], 1]
            sums[pair, 0], sums[pair, 1] = votes, voters
        for table_starts, others, _, _ in halves:
            for entry in range(table_starts[item], table_starts[item + 1]):
                row[others[entry], 0] = row[others[entry], 1] = 0


@kernel
def sum_for_lists(starts: Longs, items: Indices, ratings: Floats, half: Half, sums: Floats) -> None:
    """Add to the same two sums for each user and every item, from one half's rows of the items that they rated."""
    table_starts, others, differences, counts = half
    for user in range(len(sums)):
        own = sums[user]
        for entry in range(starts[user], starts[user + 1]):
            rated, rating = items[entry], ratings[entry]
            kept = own[rated, 0], own[rated, 1]
            for other in range(np.uint64(table_starts[rated]), np.uint64(table_starts[rated + 1])):
                item, count = others[other], counts[other]
                own[item, 0] += count * rating - differences[other]
                own[item, 1] += count
            own[rated, 0], own[rated, 1] = kept
