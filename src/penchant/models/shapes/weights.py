"""Scores that are a history times sparse weights between items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, starts_from
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation, top_by_scores
from penchant.models.ranking.preference import Preference
from penchant.models.scorer import Changes, Scorer, derived
from penchant.records import floats, sparse
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_ENTRIES_AT_ONCE = 1 << 18
_TIE_BREAK = 1e-6
_STAND_INS = 10
_STAND_IN_SHRINKAGE = 3


def strongest(rows: Sparse, count: int) -> Sparse:
    """The `count` entries of each row that are largest in size."""
    order = np.lexsort((-np.abs(rows.values), rows.rows))
    keep = np.empty(len(order), bool)
    keep[order] = np.arange(len(order)) - np.repeat(rows.starts[:-1], rows.counts) < count
    return rows.keep(keep)


def largest_in_rows(weights: Array, count: int) -> tuple[Array, Array, Floats]:
    """The row, column and value of each row's `count` largest weights in size, zeros apart."""
    sizes = np.abs(weights)
    bars = np.partition(sizes, -count, axis=1)[:, -count, None] if count < weights.shape[1] else np.float32(0)
    cells = np.flatnonzero(sizes >= np.maximum(bars, np.float32(1e-12)))
    return *np.divmod(cells, max(weights.shape[1], 1)), weights.ravel()[cells]


def products_at(pairs: Pairs, rows_of: Callable[[Array], Sparse], sizes: Longs, by_item: Sparse) -> Floats:
    """The product of each pair's user's row, of about these `sizes`, with its item's."""
    order = np.argsort(pairs.users, kind="stable")
    users, firsts, places = np.unique(pairs.users[order], return_index=True, return_inverse=True)
    firsts, found = np.append(firsts, len(order)), np.empty(len(pairs), np.float32)

    def fill(first: int, last: int) -> None:
        asked = slice(firsts[first], firsts[last])
        rows = rows_of(users[first:last])
        found[order[asked]] = rows.times_at(by_item, places[asked] - first, pairs.items[order[asked]])

    over_spans(fill, row_spans(starts_from(sizes[users]), _ENTRIES_AT_ONCE))
    return found


@dataclass(frozen=True, kw_only=True)
class WeightScorer(Scorer):
    """`item bias + the sum over a user's items of strength * weights[that item, item]`. It keeps nothing per user."""

    ranks_only = True

    weights: Sparse = sparse("items", "items")
    """Row `j` holds what having item `j` adds to the score of other items, in any order."""
    item_biases: Floats = floats("items")
    preference: Preference

    @classmethod
    def of(cls, data: Interactions, weights: Sparse, preference: Preference) -> Self:
        """With biases that are just large enough to put the more popular first where the weights say nothing."""
        usual = float(np.abs(weights.values[:100_000]).mean()) if len(weights.values) else 1.0
        biases = data.item_counts * (_TIE_BREAK * usual / data.item_counts.max(initial=1))
        return cls(data=data, weights=weights, item_biases=biases.astype(np.float32), preference=preference)

    def history(self, users: Array) -> Sparse:
        return self.preference.history(self.histories, users)

    def scores(self, users: Codes) -> Floats:
        scores = self.history(users).times(self.weights)
        scores += self.item_biases
        return scores

    def predict_known(self, pairs: Pairs) -> Floats:
        products = products_at(pairs, self.history, self.histories.user_counts, self.by_target)
        return products + self.item_biases[pairs.items]

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        history = self.history(np.array([user]))
        parts = self.between(history.columns, items).T * history.values.astype(np.float64)
        return [
            Explanation(bias + float(row.sum()), bias, row)
            for bias, row in zip(self.item_biases[items].tolist(), parts, strict=True)
        ]

    def between(self, sources: Array, targets: Array) -> Floats:
        """The weight from each of some items to each of some others."""
        distinct, places = np.unique(targets, return_inverse=True)
        place_of = np.full(self.weights.width, -1, np.int32)
        place_of[distinct] = np.arange(len(distinct))
        rows = self.weights.take(sources)
        rows = rows.keep(place_of[rows.columns] >= 0)
        found = np.zeros((len(sources), len(distinct)), np.float32)
        found[rows.rows, place_of[rows.columns]] = rows.values
        return found[:, places]

    def similarities(self, item: int) -> Floats:
        """The item's positive weights. Weights towards popular items are larger for that alone, so they are evened."""
        columns, weights = self.weights.row(item)
        similar = np.full(self.weights.width, -np.inf, np.float32)
        evened = weights / np.sqrt(self._strongest_towards[columns] * weights.max(initial=1e-30))
        similar[columns[weights > 0]] = evened[weights > 0]
        return similar

    def solve_items(self, new_items: Codes) -> Changes:
        """A new item takes the mean weights, both ways, of the old items whose users are most like its own."""
        mix = self._stand_ins(new_items).to_scipy()
        old, most = self.weights.to_scipy(), int(self.weights.counts.max(initial=0))
        outward, inward = (strongest(Sparse.from_scipy(mix @ side), most) for side in (old, old.T))
        towards = inward.transposed()
        towards = Sparse(towards.starts, new_items[towards.columns].astype(np.uint32), towards.values, inward.width)
        kept = self.weights.keep(~np.isin(self.weights.columns, new_items))
        return {"weights": kept.with_rows(new_items, outward).beside(towards)}

    def details(self) -> dict[str, Any]:
        return self.preference.details()

    def _stand_ins(self, new_items: Codes) -> Sparse:
        theirs = self.data.of_items(new_items)
        users, places = np.unique(theirs.columns, return_inverse=True)
        by_item = Sparse(theirs.starts, places.astype(np.uint32), self.preference.of_values(theirs.values), len(users))
        rows = self.preference.positives(replace(self.data, log=None).take_users(users))
        lengths = np.sqrt(self.preference.item_totals(self.data, power=2)).astype(np.float32)
        is_old = np.ones(rows.width, bool)
        is_old[new_items] = False

        def cosines(places: Codes) -> Floats:
            return by_item.take(places).times(rows) / (lengths + _STAND_IN_SHRINKAGE)

        nothing = Sparse.empty(len(new_items), rows.width)
        every_new = np.arange(len(new_items), dtype=np.int32)
        best, likeness = top_by_scores(cosines, every_new, min(_STAND_INS, rows.width), is_old, nothing)
        row, place = np.nonzero(likeness > 0)
        likeness = np.maximum(likeness, 0)
        # It has had less of a chance than its stand-ins, but must not outdo them on one or two purchases.
        trust = np.minimum(lengths[new_items[row]] / lengths[best[row, place]], 1)
        shares = likeness[row, place] / likeness.sum(axis=1)[row] * trust
        return Sparse.from_entries(row, best[row, place], shares, (len(new_items), rows.width))

    @derived
    def by_target(self) -> Sparse:
        """Row `i` holds what each item adds to the score of item `i`."""
        return self.weights.transposed()

    @derived
    def _strongest_towards(self) -> Floats:
        largest = np.full(self.weights.width, 1e-8, np.float32)
        np.maximum.at(largest, self.weights.columns, self.weights.values)
        return largest
