"""Many weightings of one history, scored in one pass."""

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, splat, store


@kernel
def score_views(
    starts: Longs, items: Indices, views: Floats, weight_starts: Longs, targets: Indices, weights: Floats,
    candidates: Codes, scores: Floats,
) -> None:  # fmt: skip
    """`scores[user, place]` is the sum over the user's rows of `views[row] * weights[row's item, candidate]`.

    A row of `views` is one lane wide. Only the candidates' sums are cleared and read.
    """
    sums = np.zeros((len(weight_starts), LANES), np.float32)
    for user in range(len(candidates)):
        for item in candidates[user]:
            store(sums, (item, 0), splat(0))
        for row in range(starts[user], starts[user + 1]):
            view = load(views, (row, 0))
            for entry in range(np.uint64(weight_starts[items[row]]), np.uint64(weight_starts[items[row] + 1])):
                store(sums, (targets[entry], 0), load(sums, (targets[entry], 0)) + weights[entry] * view)
        for place in range(candidates.shape[1]):
            store(scores, (user, place, 0), load(sums, (candidates[user, place], 0)))


@kernel
def sum_views(starts: Longs, items: Indices, views: Floats, chosen: Longs, item_values: Floats, sums: Floats) -> None:
    """`sums[user, place]` is the sum of the user's items' values, each times its weight in the view `chosen[place]`."""
    for user in range(len(sums)):
        for place in range(len(chosen)):
            for lane in range(0, item_values.shape[1], LANES):
                total = splat(0)
                for row in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                    total += views[row, chosen[place]] * load(item_values, (items[row], lane))
                store(sums, (user, place, lane), total)
