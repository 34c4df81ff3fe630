"""EASE (Steck 2019): each item's column regressed on all the others, from one matrix inverse."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Floats, Longs, starts_from
from penchant.data.interactions import Interactions
from penchant.errors import PenchantError
from penchant.kernels.cooccurrence import fill_products
from penchant.models.model import Model
from penchant.models.ranking.inverse import invert
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import recency_setting, with_chosen_recency
from penchant.models.run import Run, memory_budget
from penchant.models.settings import setting
from penchant.models.shapes.weights import WeightScorer, largest_in_rows
from penchant.reporting import remark, tracked
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans

_MOST_AT_ONCE_UNASKED = 6_000
_FEWEST_AT_ONCE = 16
_MOST_IN_TAIL_GROUP = 2_048
_MOST_IN_TRIAL = 3_000
_ROWS_AT_ONCE = 64
_LEADS_TO_TAIL = 16
_BYTES_PER_WEIGHT = 48


@dataclass(frozen=True, kw_only=True)
class EASE(Model):
    """Weights between items, from a regression of each on all the others."""

    name = "ease"
    rates = False
    ranks = True

    penalty: float | None = setting(None, "Shrinks the weights.", low=0.01, search=(10, 5000))
    neighbours: int = setting(300, "The largest weights kept for each item.", low=1, search=(50, 1000))
    items_at_once: int | None = setting(
        None, "The most items in one inverse. The rest are solved in groups.", low=_FEWEST_AT_ONCE
    )
    count_weight: float = count_weight_setting()
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> WeightScorer:
        items = int(np.count_nonzero(data.item_counts))
        at_once = min(self.items_at_once or _affordable(), items)
        matrices = (4 if at_once == items else 8) * at_once**2
        need = matrices + _BYTES_PER_WEIGHT * items * min(self.neighbours, at_once) + 16 * len(data)
        run.reserve(need, "Set items_at_once or neighbours lower, or use implicit-als.")
        if at_once < items and self.items_at_once is None:
            remark(
                f"ease solves the {at_once:,} most popular items together, and the other {items - at_once:,} in groups "
                "beside the items that they share most users with."
            )

        def fit(rows: Interactions) -> WeightScorer:
            preference = Preference.of(rows, count_weight=self.count_weight)
            picks = preference.positives(rows)
            rows.release(0, len(rows.users))
            # The popular items are enough to choose a recency by.
            solved = (at_once, items) if rows is data else (min(at_once, _MOST_IN_TRIAL),) * 2
            return WeightScorer.of(rows, self._weights(picks, *solved), preference)

        return with_chosen_recency(data, run, fit, self.recency)

    def _weights(self, picks: Sparse, at_once: int, most_items: int) -> Sparse:
        by_item = picks.transposed()
        penalty = self.penalty or _usual_penalty(picks)
        by_popularity = np.argsort(-by_item.counts, kind="stable")[: min(np.count_nonzero(by_item.counts), most_items)]
        head, tail = np.sort(by_popularity[:at_once]), by_popularity[at_once:]
        head_gram = _products(picks, by_item, head, head, lower_only=True)
        found = [_regression(head_gram.copy() if len(tail) else head_gram, head, head, penalty, self.neighbours)]
        # Items that begin with the same user come together, which puts many rare items beside their own kind.
        tail = tail[np.argsort(by_item.columns[by_item.starts[tail]], kind="stable")]
        size = min(at_once, _MOST_IN_TAIL_GROUP) // 2
        for first, last in tracked(spans(len(tail), size), "ease, rarer items") if len(tail) else ():
            group = np.sort(tail[first:last])
            solved = _with_companions(picks, by_item, group, size)
            is_head, gram = np.isin(solved, head), np.empty((len(solved), len(solved)), np.float32)
            rare = _products(picks, by_item, solved[~is_head], solved, lower_only=False)
            gram[~is_head], gram.T[~is_head] = rare, rare
            known = np.searchsorted(head, solved[is_head])
            gram[np.ix_(is_head, is_head)] = head_gram[np.ix_(known, known)]
            found.append(_regression(gram, solved, group, penalty, self.neighbours, is_head))
        sources, targets, weights = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(sources, kind="stable")
        return Sparse.from_entries(sources[order], targets[order], weights[order], (picks.width, picks.width))


def _affordable() -> int:
    """Time grows with the cube of the items in one inverse, so a large catalogue is cut well before memory runs out."""
    fitting = max(int((memory_budget() / 16) ** 0.5), _FEWEST_AT_ONCE)
    return min(_MOST_AT_ONCE_UNASKED, fitting)


def _usual_penalty(picks: Sparse) -> float:
    return max(0.7 * len(picks.values) ** 0.5, 1.0)


def _with_companions(picks: Sparse, by_item: Sparse, group: Longs, count: int) -> Longs:
    """A group's items with the others that share most users with them, for their popularity."""
    users, shares = np.unique(by_item.take(group).columns, return_counts=True)
    as_one_item = Sparse(np.array([0, len(users)]), users, shares.astype(np.float32), by_item.width)
    shared = as_one_item.times(picks)[0] / np.sqrt(by_item.counts + 1)
    shared[group] = 0
    others = np.flatnonzero(shared)
    return np.union1d(group, others[np.argsort(-shared[others], kind="stable")[:count]])


def _products(picks: Sparse, by_item: Sparse, sources: Longs, targets: Longs, *, lower_only: bool) -> Floats:
    products = np.empty((len(sources), len(targets)), np.float32)
    ranges = row_spans(starts_from(by_item.counts[sources]), 1 << 14)[::-1]
    over_spans(fill_products, ranges, sources, targets, *by_item.arrays, *picks.arrays, lower_only, products)
    return products


def _regression(
    gram: Floats, items: Longs, sources: Longs, penalty: float, kept: int, leads: Array | None = None
) -> tuple[Array, Array, Array]:
    """Sources, targets and weights of EASE on these items: the largest from `sources`, and from `leads` to them."""
    inverse = _inverted(gram, penalty)
    scales, places = -1 / inverse.diagonal(), np.searchsorted(items, sources)
    np.fill_diagonal(inverse, 0)

    def entries(first: int, last: int) -> tuple[Array, Array, Array]:
        own = places[first:last]
        row, column, outward = largest_in_rows(inverse[own] * scales, kept)
        if leads is None:
            return items[own[row]], items[column], outward
        target, lead, inward = largest_in_rows(inverse[own] * scales[own, None] * leads, min(kept, _LEADS_TO_TAIL))
        return items[np.append(own[row], lead)], items[np.append(column, own[target])], np.append(outward, inward)

    parts = over_spans(entries, spans(len(sources), _ROWS_AT_ONCE) or [(0, 0)])
    return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]


def _inverted(matrix: Floats, penalty: float) -> Floats:
    """In place, from the lower triangle."""
    # A smaller share of the diagonal would be lost to rounding, and twin items would then have no inverse.
    np.fill_diagonal(matrix, matrix.diagonal() + np.maximum(penalty, 1e-3 * matrix.diagonal()))
    invert(matrix)
    if not (matrix.diagonal() > 0).all():
        raise PenchantError("ease cannot invert this data's matrix. Try a higher penalty.")
    return matrix
