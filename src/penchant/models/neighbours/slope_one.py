"""Weighted Slope One (Lemire and Maclachlan 2005)."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Array, Codes, Floats
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.comparison import DIFFERENCE
from penchant.kernels.slopes import sum_for_lists, sum_for_pairs
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.model import Model
from penchant.models.neighbours.averaging import distinct_users, grouped
from penchant.models.neighbours.comparison import Comparison, Index, refuse_if_too_slow
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer
from penchant.records import expect, floats, sparse
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_BYTES_PER_PAIR, _BYTES_PER_RATING = 24, 40
_LEAST_DAMPING = 1e-6


def _table(data: Interactions, items: Array | None = None) -> tuple[Sparse, Floats]:
    by_user = data.by_user.with_values(data.by_user.values - np.float32(data.mean))
    by_item = by_user.transposed()
    return Comparison(measure=DIFFERENCE).between(by_item if items is None else by_item.take(items), Index.of(by_user))


@dataclass(frozen=True, kw_only=True)
class SlopeScorer(Scorer):
    """Each rating votes for another item's, once for each user who rated both: itself plus that user's difference."""

    differences: Sparse = sparse("items", "items")
    """The sums of the row's ratings less the column's, over their common raters."""
    counts: Floats = floats("pairs")
    baseline: BiasScorer
    damping: float

    def predict_known(self, pairs: Pairs) -> Floats:
        users, places = distinct_users(pairs)
        order, groups = grouped(pairs.items, len(self.data.items))
        in_order, sums = np.empty((2, len(pairs), 2), np.float32)
        asked = (groups, places[order], *self._ratings(users).arrays)
        over_spans(sum_for_pairs, row_spans(groups, 1 << 13), *asked, *self.differences.arrays, self.counts, in_order)
        sums[order] = in_order
        return self._averaged(sums, self.baseline.predict_known(pairs))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.baseline.predict_unknown(pairs)

    def scores(self, users: Codes) -> Floats:
        sums = np.zeros((len(users), len(self.data.items), 2), np.float32)
        sum_for_lists(*self._ratings(users).arrays, *self.differences.arrays, self.counts, sums)
        return self._averaged(sums, self.baseline.scores(users))

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """How far each rating's votes move the score from the baseline."""
        rated, ratings = self._ratings(np.array([user])).row(0)
        baselines, explanations = self.baseline.predict_known(Pairs.grid(np.array([user]), items)).tolist(), []
        for item, baseline in zip(items, baselines, strict=True):
            entries = slice(*self.differences.starts[item : item + 2])
            row = np.zeros((2, len(self.data.items)))
            row[:, self.differences.columns[entries]] = self.differences.values[entries], self.counts[entries]
            differences, counts = row[:, rated] * (rated != item)
            parts = (differences + counts * (ratings + self.baseline.mean - baseline)) / (counts.sum() + self.damping)
            explanations.append(Explanation(baseline + float(parts.sum()), baseline, parts))
        return explanations

    def solve_items(self, new_items: Codes) -> Changes:
        rows, counts = _table(self.data, new_items)

        def extended(old: Sparse, new: Sparse, sign: int) -> Sparse:
            mirrored = new.keep(~np.isin(new.columns, new_items)).transposed()
            columns = new_items[mirrored.columns].astype(np.uint32)
            mirrored = replace(mirrored, columns=columns, values=sign * mirrored.values, width=old.width)
            return old.keep(~np.isin(old.columns, new_items)).with_rows(new_items, new).beside(mirrored)

        return {
            "differences": extended(self.differences, rows, -1),
            "counts": extended(self.differences.with_values(self.counts), rows.with_values(counts), 1).values,
        }

    def check(self) -> None:
        super().check()
        expect(len(self.counts) == len(self.differences.values), "the table's counts and differences are uneven")

    def _ratings(self, users: Array) -> Sparse:
        rows = self.histories.take_users(users).by_user
        return rows.with_values(rows.values - np.float32(self.baseline.mean))

    def _averaged(self, sums: Floats, baselines: Floats) -> Floats:
        votes, voters = sums[..., 0], sums[..., 1]
        return baselines + (votes - voters * (baselines - self.baseline.mean)) / (voters + self.damping)


@dataclass(frozen=True, kw_only=True)
class SlopeOne(Model):
    """Adds to each of a user's ratings the usual difference between that item and the one in question."""

    name = "slope-one"

    damping: float = setting(
        1000.0, "The baseline counts as this many votes. 0 gives the textbook's rule.", low=0, search=(1, 5000)
    )

    def train(self, data: Interactions, run: Run) -> SlopeScorer:
        refuse_if_too_slow(data.user_counts, run, "At this size, use svd.")
        met = np.zeros(len(data.items))
        for _, rows in data.chunks():
            met += np.bincount(rows.columns, np.repeat(rows.counts, rows.counts), len(met))
        pairs = np.minimum(met, np.count_nonzero(met)).sum()
        run.reserve(
            _BYTES_PER_PAIR * pairs + _BYTES_PER_RATING * len(data),
            "Use item-knn, which keeps only each item's nearest.",
        )
        differences, counts = _table(data)
        baseline = BiasScorer.of(data, Biases.fit(data))
        damping = max(self.damping, _LEAST_DAMPING)
        return SlopeScorer(data=data, differences=differences, counts=counts, baseline=baseline, damping=damping)
