"""What user neighbours need on ratings and on picks alike: who is who, and which items get the credit."""

import numpy as np

from penchant.arrays import Array, Codes, Doubles
from penchant.models.scorer import Scorer
from penchant.sparse import Sparse


def own_places(scorer: Scorer) -> Codes:
    """Where each person being scored stands among the training users, or -1. Nobody is their own neighbour."""
    if scorer.guests is None:
        return np.arange(len(scorer.data.users), dtype=np.int32)
    return scorer.data.users.find(scorer.guests.users.text)


def credit_by_overlap(own: Sparse, neighbours: Sparse, parts: Array) -> Doubles:
    """Split each neighbour's part of a score among a user's items, as those items made the two similar."""
    places = np.full(own.width, -1, np.int32)
    places[own.columns] = np.arange(len(own.columns))
    shared = neighbours.keep(places[neighbours.columns] >= 0)
    rows, places = shared.rows, places[shared.columns]
    agreements = shared.values.astype(np.float64) * own.values[places]
    # Only the items that pull the same way as the whole get credit, so that no share exceeds the part.
    leanings = np.sign(np.bincount(rows, agreements, len(parts)))
    agreements = np.maximum(agreements * leanings[rows], 0)
    totals = np.maximum(np.bincount(rows, agreements, len(parts)), 1e-300)
    return np.bincount(places, agreements / totals[rows] * parts[rows], len(own.columns)).astype(np.float64)
