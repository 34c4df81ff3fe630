"""Scoring with a vector for each user and item. Vectors are padded to whole lanes."""

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs, Mask
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import any_at_least, dot_rows, load, prefetch, store
from penchant.kernels.shortlist import clear_shortlist, offer, sort_shortlist

USERS_AT_ONCE = 4
_LOOK_AHEAD = 8


@kernel
def dot_pairs(
    first: int, last: int, users: Codes, items: Codes, user_vectors: Floats, item_vectors: Floats, products: Floats
) -> None:
    for pair in range(first, last):
        ahead = min(pair + _LOOK_AHEAD, last - 1)
        for lane in range(0, user_vectors.shape[1], LANES):
            prefetch(user_vectors, (users[ahead], lane))
            prefetch(item_vectors, (items[ahead], lane))
        products[pair] = dot_rows(user_vectors, users[pair], item_vectors, items[pair])


@kernel
def best_by_products(
    first: int,
    last: int,
    vectors: Floats,
    panels: Floats,
    panel_items: Codes,
    panel_biases: Floats,
    panel_bounds: Floats,
    allowed: Mask,
    seen_starts: Longs,
    seen_items: Indices,
    best: Codes,
    best_scores: Floats,
) -> None:
    """For each vector, the allowed, unseen items with the highest bias plus dot product.

    `panels[p, k]` holds factor `k` of sixteen items, so that scores build up in registers and are never stored unless
    one could enter a list. `panel_bounds[p]` is their largest bias and length, from which many panels are ruled out.
    """
    seen_by = np.zeros(len(allowed), np.uint8)
    scores = np.empty((USERS_AT_ONCE, LANES), np.float32)
    lengths = np.empty(USERS_AT_ONCE, np.float32)
    for a in range(first, last, USERS_AT_ONCE):
        group = min(USERS_AT_ONCE, last - a)
        b, c, d = min(a + 1, last - 1), min(a + 2, last - 1), min(a + 3, last - 1)
        for member in range(group):
            clear_shortlist(best[a + member], best_scores[a + member])
            lengths[member] = np.sqrt(dot_rows(vectors, a + member, vectors, a + member))
            for entry in range(seen_starts[a + member], seen_starts[a + member + 1]):
                seen_by[seen_items[entry]] |= 1 << member
        for panel in range(len(panels)):
            within_reach = False
            for member in range(group):
                bound = panel_bounds[panel, 0] + panel_bounds[panel, 1] * lengths[member]
                within_reach |= bound >= best_scores[a + member, 0]
            if not within_reach:
                continue
            for_a = for_b = for_c = for_d = load(panel_biases, (panel, 0))
            for factor in range(panels.shape[1]):
                column = load(panels, (panel, factor, 0))
                for_a += column * vectors[a, factor]
                for_b += column * vectors[b, factor]
                for_c += column * vectors[c, factor]
                for_d += column * vectors[d, factor]
            store(scores, (0, 0), for_a)
            store(scores, (1, 0), for_b)
            store(scores, (2, 0), for_c)
            store(scores, (3, 0), for_d)
            for member in range(group):
                row = a + member
                if any_at_least(load(scores, (member, 0)), best_scores[row, 0]):
                    for lane in range(LANES):
                        item, score = panel_items[panel, lane], scores[member, lane]
                        if (
                            score >= best_scores[row, 0]
                            and item >= 0
                            and allowed[item]
                            and not seen_by[item] >> member & 1
                        ):
                            offer(best[row], best_scores[row], item, score)
        for member in range(group):
            sort_shortlist(best[a + member], best_scores[a + member])
        for entry in range(seen_starts[a], seen_starts[a + group]):
            seen_by[seen_items[entry]] = 0
