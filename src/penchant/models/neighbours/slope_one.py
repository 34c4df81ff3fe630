"""Weighted Slope One (Lemire and Maclachlan 2005)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Codes, Floats, grouped
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.comparison import DIFFERENCE
from penchant.kernels.slopes import Half, sum_for_lists, sum_for_pairs
from penchant.models.biases import Biases
from penchant.models.generic import Explanation
from penchant.models.model import Model
from penchant.models.neighbours.averaging import distinct_users
from penchant.models.neighbours.comparison import Comparison, Index, refuse_if_too_slow
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.settings import setting
from penchant.models.shapes.biased import BiasScorer
from penchant.records import expect, floats, sparse
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_BYTES_PER_PAIR, _BYTES_PER_RATING = 24, 26
_LEAST_DAMPING = 1e-6
_DIFFERENCES = Comparison(measure=DIFFERENCE)


def _centred(data: Interactions, mean: float) -> Sparse:
    rows = data.chunk(0, len(data.users))
    return rows.with_values(rows.values - np.float32(mean))


@dataclass(frozen=True, kw_only=True)
class SlopeScorer(Scorer):
    """Each rating votes for another item's, once for each user who rated both: itself plus that user's difference."""

    differences: Sparse = sparse("items", "items")
    """The sums of the row's ratings less the column's, over their common raters. A pair is in only one row."""
    counts: Floats = floats("pairs")
    baseline: BiasScorer
    damping: float

    def predict_known(self, pairs: Pairs) -> Floats:
        users, places = distinct_users(pairs)
        order, groups = grouped(pairs.items, len(self.data.items))
        in_order, sums = np.empty((2, len(pairs), 2), np.float32)
        asked = (groups, places[order], *self._ratings(users).arrays)
        over_spans(sum_for_pairs, row_spans(groups, 1 << 13), *asked, self._halves, in_order)
        sums[order] = in_order
        return self._averaged(sums, self.baseline.predict_known(pairs))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.baseline.predict_unknown(pairs)

    def scores(self, users: Codes) -> Floats:
        sums = np.zeros((len(users), len(self.data.items), 2), np.float32)
        ratings = self._ratings(users)
        for half in self._halves:
            sum_for_lists(*ratings.arrays, half, sums)
        return self._averaged(sums, self.baseline.scores(users))

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """How far each rating's votes move the score from the baseline."""
        rated, ratings = self._ratings(np.array([user])).row(0)
        baselines, explanations = self.baseline.predict_known(Pairs.grid(np.array([user]), items)).tolist(), []
        for item, baseline in zip(items, baselines, strict=True):
            row = np.zeros((2, len(self.data.items)))
            for starts, others, sums, raters in self._halves:
                entries = slice(*starts[item : item + 2])
                row[:, others[entries]] = sums[entries], raters[entries]
            differences, counts = row[:, rated] * (rated != item)
            parts = (differences + counts * (ratings + self.baseline.mean - baseline)) / (counts.sum() + self.damping)
            explanations.append(Explanation(baseline + float(parts.sum()), baseline, parts))
        return explanations

    def solve_items(self, new_items: Codes) -> Changes:
        raters = _centred(self.data.take_users(np.unique(self.data.of_items(new_items).columns)), self.baseline.mean)
        rows, counts = _DIFFERENCES.between(raters.transposed().take(new_items), Index.of(raters))
        is_new, old = np.isin(np.arange(len(self.data.items)), new_items), self.differences
        is_wanted = ~is_new[rows.columns] | (rows.columns < new_items[rows.rows])
        is_kept = ~is_new[old.columns]

        def extended(table: Sparse, new: Sparse) -> Sparse:
            return (table if is_kept.all() else table.keep(is_kept)).with_rows(new_items, new.keep(is_wanted))

        counts = extended(old.with_values(self.counts), rows.with_values(counts)).values
        return {"differences": extended(old, rows), "counts": counts}

    def check(self) -> None:
        super().check()
        expect(len(self.counts) == len(self.differences.values), "the table's counts and differences are uneven")

    @derived
    def _halves(self) -> tuple[Half, Half]:
        """The table as it is kept, and its mirror image."""
        counts = self.differences.with_values(self.counts).transposed().values
        mirrored = self.differences.transposed()
        np.negative(mirrored.values, out=mirrored.values)
        return (*self.differences.arrays, self.counts), (*mirrored.arrays, counts)

    def _ratings(self, users: Array) -> Sparse:
        return _centred(self.histories.take_users(users), self.baseline.mean)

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
        pairs = np.minimum(met, np.count_nonzero(met)).sum() / 2
        run.reserve(
            _BYTES_PER_PAIR * pairs + _BYTES_PER_RATING * len(data),
            "Use item-knn, which keeps only each item's nearest.",
        )
        differences, counts = _DIFFERENCES.with_earlier(_centred(data, data.mean).transposed(), data.user_counts)
        baseline = BiasScorer.of(data, Biases.fit(data))
        damping = max(self.damping, _LEAST_DAMPING)
        return SlopeScorer(data=data, differences=differences, counts=counts, baseline=baseline, damping=damping)
