"""The implicit half of SVD++: a user's vector is centred on `sum y / sqrt(n)` over the `n` items that they saw.

What a user saw comes in two lists, rated and unrated. Factors do not interact here, so threads take whole lanes.
"""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import load, prefetch, splat, store

_FETCHED = 128


@inlined
def _sum_of(implicit: Floats, lane: Any, items: Narrow, begin: Any, end: Any) -> Any:
    sums = splat(0)
    for row in range(np.uint64(begin), np.uint64(end)):
        sums += load(implicit, (items[row], lane))
    return sums


@inlined
def _add_to(implicit: Floats, items: Narrow, begin: Any, end: Any, step: Any) -> None:
    for row in range(np.uint64(begin), np.uint64(end)):
        store(implicit, (items[row], 0), load(implicit, (items[row], 0)) + step)


@kernel
def find_centres(
    first: int, last: int, starts: Longs, items: Narrow, unrated_starts: Longs, unrated: Indices, implicit: Floats,
    centres: Floats,
) -> None:  # fmt: skip
    """Set the centres of a range of users."""
    for user in range(first, last):
        begin, end = starts[user], starts[user + 1]
        unrated_begin, unrated_end = unrated_starts[user], unrated_starts[user + 1]
        weight = np.float32(max(end - begin + unrated_end - unrated_begin, 1) ** -0.5)
        for lane in range(0, implicit.shape[1], LANES):
            sums = _sum_of(implicit, lane, items, begin, end)
            store(centres, (user, lane), weight * (sums + _sum_of(implicit, lane, unrated, unrated_begin, unrated_end)))


@kernel
def fit_centres(
    order: Indices, starts: Longs, items: Narrow, unrated_starts: Longs, unrated: Indices, vectors: Floats,
    pulls: Floats, gaps: Floats, implicit: Floats, centres: Floats, lane: int,
) -> None:  # fmt: skip
    """One sweep towards the least `sum pull |vector - centre|^2 + sum |y|^2`, in one lane of factors.

    This is dual coordinate ascent, which needs no step size. The dual variables, `gaps`, end as `vector - centre`.
    `implicit` holds this lane alone, so that it fills the cache with nothing else.
    """
    for place in range(len(order)):
        user, coming = order[place], order[min(place + 1, len(order) - 1)]
        prefetch(starts, order[min(place + 2, len(order) - 1)])
        for row in range(starts[coming], min(starts[coming] + _FETCHED, starts[coming + 1]), LANES):
            prefetch(items, row)
        prefetch(vectors, (coming, lane))
        prefetch(gaps, (coming, lane))
        prefetch(centres, (coming, lane))
        begin, end = starts[user], starts[user + 1]
        unrated_begin, unrated_end = unrated_starts[user], unrated_starts[user + 1]
        weight = np.float32(max(end - begin + unrated_end - unrated_begin, 1) ** -0.5)
        sums = _sum_of(implicit, 0, items, begin, end) + _sum_of(implicit, 0, unrated, unrated_begin, unrated_end)
        vector, gap = load(vectors, (user, lane)), load(gaps, (user, lane))
        change = (vector - weight * sums - gap) / (np.float32(1) + pulls[user])
        store(gaps, (user, lane), gap + change)
        store(centres, (user, lane), vector - gap - change)
        step = pulls[user] * weight * change
        _add_to(implicit, items, begin, end, step)
        _add_to(implicit, unrated, unrated_begin, unrated_end, step)
