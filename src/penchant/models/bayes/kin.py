"""Close kin among items, such as a film and its sequel, share more than a few factors can hold.

So a user's residuals on an item's kin say something of that item. How much is measured on the data, and may be nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Floats, grouped, in_lanes
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.neighbours import average_pairs
from penchant.kernels.overlaps import measure_overlaps
from penchant.models.bayes.posterior import Posterior
from penchant.models.neighbours.averaging import on_scale, residuals
from penchant.models.shapes.vectors import ItemPanels
from penchant.models.validation import Holdout
from penchant.records import Record
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_MOST_CANDIDATES = 20_000
_AGREEMENT_WEIGHT, _AGREEMENT_SHRINKAGE = 6, 70
_POWERS, _DAMPINGS = (4, 6, 8), (0.03, 0.1, 0.3, 1.0, 3.0)
_LEAST_STANDARD_ERRORS = 3
_FEWEST_HELD, _MOST_HELD = 500, 40_000


@dataclass(frozen=True, kw_only=True)
class Kinship(Record):
    """A prediction gets `gain * sum(weight * residual) / (damping + sum(weight))`, over the kin that the user rated."""

    power: int = 1
    """A weight is the cosine to this power, times the two items' agreement."""
    damping: float = 1.0
    gain: float = 0.0

    @classmethod
    def measured(cls, posterior: Posterior, holdout: Holdout, count: int) -> Self:
        """What best predicts some ratings that the posterior has not seen."""
        pairs = posterior.masked(holdout.pairs)
        known = (pairs.users >= 0) & (pairs.items >= 0)
        pairs, own = pairs.take(known), residuals(posterior)
        missed = (holdout.values[known] - on_scale(posterior, posterior.predict(pairs))) / posterior.data.spread
        cosines = _nearest(posterior, count)
        agreement = _agreement(cosines, own)
        best, most_gained = cls(), 0.0
        for power in _POWERS:
            pool = cosines.with_values(cosines.values**power * agreement)
            for damping in _DAMPINGS:
                guesses = averages(own, pairs.users, pairs.items, pool, damping).astype(np.float64)
                evidence, error = guesses @ missed, np.linalg.norm(guesses * missed)
                if evidence > _LEAST_STANDARD_ERRORS * error > 0:
                    gained = float((evidence**2 - error**2) / (guesses @ guesses))
                    if gained > most_gained:
                        best, most_gained = cls(power=power, damping=damping, gain=float(gained / evidence)), gained
        return best

    def pool(self, posterior: Posterior, own: Sparse, count: int) -> Sparse:
        """Each item's kin and their weights, given all users' residuals."""
        cosines = _nearest(posterior, count)
        return cosines.with_values(cosines.values**self.power * _agreement(cosines, own))


def holdout_for_kin(data: Interactions, rng: np.random.Generator) -> Holdout | None:
    """Enough rows to measure a small effect, but at most a fifth of the data. None if that is too few."""
    size = min(len(data) // 5, _MOST_HELD)
    if size < _FEWEST_HELD:
        return None
    rows = np.sort(rng.choice(len(data), size, replace=False))
    return Holdout(rows, Pairs.of(data).take(rows), data.values.floats(rows))


def averages(own: Sparse, rows: Array, items: Array, pool: Sparse, damping: float) -> Floats:
    """For each pair, the damped, weighted mean of the row's residuals on the item's kin."""
    # Only the range of rows that occur is grouped, so that one user's list costs nothing for the others.
    low, high = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
    order, groups = grouped(rows - low, high - low)
    in_order, means = np.empty((2, len(order)), np.float32)
    known = (own.starts[low : high + 1], own.columns, own.values, own.width, *pool.arrays)
    sources = (groups, items[order].astype(np.int32), *known)
    over_spans(average_pairs, row_spans(groups, 1 << 13), *sources, own.width + 1, np.float32(damping), in_order)
    means[order] = in_order
    return means


def _nearest(posterior: Posterior, count: int) -> Sparse:
    """Cosines with the items nearest in direction, favouring those that a user is likelier to have rated."""
    counts, vectors = posterior.data.item_counts, posterior.item_vectors
    # The weaker factors are the ones that tell close kin from the rest of a genre.
    evened = vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-20) ** 0.5
    directions = in_lanes(evened / np.maximum(np.linalg.norm(evened, axis=1, keepdims=True), 1e-20))
    candidates = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CANDIDATES)]
    favour = (counts[candidates] ** (1 / 12)).astype(np.float32)
    panels = ItemPanels.of(directions[candidates] * favour[:, None], np.zeros_like(favour), 1.0)
    allowed, nothing = np.ones(len(candidates), bool), Sparse.empty(len(counts), len(candidates))
    best, scores = panels.top(directions, min(count + 1, len(candidates)), allowed, nothing)
    item, place = np.nonzero((scores > 0.1) & (candidates[best] != np.arange(len(counts))[:, None]))
    best = best[item, place]
    return Sparse.from_entries(item, candidates[best], scores[item, place] / favour[best], (len(counts), len(counts)))


def _agreement(pool: Sparse, own: Sparse) -> Floats:
    """A weight for each pair that rises with how alike their residuals are, and with how many raters they share."""
    by_item = own.transposed()
    products, shared = np.empty((2, len(pool.columns)), np.float32)
    known = (*by_item.arrays, by_item.width, pool.starts, pool.columns)
    over_spans(measure_overlaps, row_spans(pool.starts, 1 << 12), *known, products, shared)
    correlations = products / (shared + _AGREEMENT_SHRINKAGE) / max(float(np.mean(by_item.values**2)), 1e-12)
    raters = by_item.counts + 1.0
    overlaps = (shared + 1) / np.sqrt(raters[pool.rows] * raters[pool.columns])
    return np.asarray(np.exp(_AGREEMENT_WEIGHT * np.clip(correlations, -0.5, 0.5)) * np.sqrt(overlaps), np.float32)
