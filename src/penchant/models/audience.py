"""The likeliest users for an item."""

import numpy as np

from penchant.arrays import Codes, Floats
from penchant.models.lists import best_of
from penchant.models.results import clipped
from penchant.models.scorer import Scorer


def audience_for(scorer: Scorer, item: int, n: int, *, repeats: bool) -> tuple[Codes, Floats]:
    histories = scorer.histories
    allowed = scorer.known_users.copy()
    if not repeats:
        seen = [(histories.starts, histories.item_codes)]
        seen += [(histories.unrated.starts, histories.unrated.columns)] if histories.unrated else []
        for starts, items in seen:
            allowed[np.searchsorted(starts, np.flatnonzero(items == item), side="right") - 1] = False
    users = np.flatnonzero(allowed).astype(np.int32)
    scores = np.zeros(len(allowed), np.float32)
    if len(users):
        scores[users] = scorer.list_scores(users, item)
    best, best_scores = best_of(scores, n, allowed)
    return best, clipped(scorer, best_scores) if scorer.lists_by_rating else best_scores
