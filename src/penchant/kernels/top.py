"""The best items in rows of scores."""

import numpy as np

from penchant.arrays import LANES, Codes, Floats, Indices, Longs, Mask
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import any_at_least, load
from penchant.kernels.shortlist import clear_shortlist, offer, sort_shortlist


@kernel
def best_in_rows(
    scores: Floats, allowed: Mask, seen_starts: Longs, seen_items: Indices, best: Codes, best_scores: Floats
) -> None:
    """Fill each row of `best` with allowed, unseen items. Overwrites the scores of seen items."""
    items = scores.shape[1]
    for row in range(len(scores)):
        for entry in range(seen_starts[row], seen_starts[row + 1]):
            scores[row, seen_items[entry]] = -np.inf
        kept, kept_scores = best[row], best_scores[row]
        clear_shortlist(kept, kept_scores)
        for first in range(0, items, LANES):
            if first + LANES > items or any_at_least(load(scores, (row, first)), kept_scores[0]):
                for item in range(first, min(first + LANES, items)):
                    if allowed[item]:
                        offer(kept, kept_scores, item, scores[row, item])
        sort_shortlist(kept, kept_scores)
