"""Members that would make poor lists alone, and that tell the ranker something the others do not."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from penchant.data.interactions import Interactions
from penchant.models.model import Model
from penchant.models.ranking.inverse import invert
from penchant.models.ranking.preference import Preference
from penchant.models.ranking.sequence import Sequence
from penchant.models.run import Run
from penchant.models.shapes.weights import WeightScorer, largest_in_rows
from penchant.sparse import Sparse
from penchant.threads import over_spans, spans

_FOLLOWERS_COUNTED, _FOLLOWERS_KEPT = 600, 150
_COUNTING = Sequence(reach=15, neighbours=_FOLLOWERS_COUNTED, discount=0)


@dataclass(frozen=True, kw_only=True)
class Repeats(Model):
    """Each item leads to itself, so the score is how much and how lately the user bought the very candidate."""

    name = "repeats"
    ranks = True

    def train(self, data: Interactions, run: Run) -> WeightScorer:
        items = np.arange(len(data.items))
        themselves = Sparse.from_entries(items, items, np.ones(len(items)), (len(items), len(items)))
        return WeightScorer.of(data, themselves, Preference.of(data))


@dataclass(frozen=True, kw_only=True)
class JointSequence(Model):
    """The next pick regressed on the faded history, among popular items: what comes together is not counted twice."""

    name = "joint-sequence"
    ranks = True

    items: int = 2_500

    def train(self, data: Interactions, run: Run) -> WeightScorer:
        run.reserve(_COUNTING.bytes_needed(data) + 8 * min(self.items, len(data.items)) ** 2, "Use effort=fast.")
        preference = Preference.of(data, count_weight=0)
        followers, picks = _COUNTING.followers(data, preference)
        popular = np.sort(np.argsort(-picks, kind="stable")[: self.items])
        after = WeightScorer.of(data, followers, preference).between(popular, popular)
        # With exponential fading, two items of a history go together as much as either follows the other.
        gram = after + after.T
        np.fill_diagonal(gram, 1.1 * picks[popular] + 0.5 * len(data) ** 0.5)
        invert(gram)

        def rows(first: int, last: int) -> Sparse:
            row, column, weights = largest_in_rows(gram[first:last] @ after, _FOLLOWERS_KEPT)
            return Sparse.from_entries(popular[first + row], popular[column], weights, followers.shape)

        parts = over_spans(rows, spans(len(popular), 256))
        return WeightScorer.of(data, reduce(Sparse.beside, parts), preference)
