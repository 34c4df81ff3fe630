"""A rating is a centre, such as a baseline, plus the weighted average of the neighbours' residuals."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, grouped
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.kernels.neighbours import average_over_items, average_over_users, average_pairs
from penchant.models.generic import Explanation
from penchant.models.neighbours.comparison import Comparison, Index, row_sums
from penchant.models.neighbours.credit import credit_by_overlap, own_places
from penchant.models.run import Run
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.validation import Holdout
from penchant.records import expect, sparse
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_FLAT = 1e-4
_HELD_FOR_GAIN, _GAIN_BOUNDS = 10_000, (1.0, 1.6)
_FEW_PAIRS, _FEW_QUESTIONS = 1000, 3


def residuals(centre: Scorer, users: Array | None = None) -> Sparse:
    """What a scorer's predictions, kept on the scale, leave of some or all users' ratings, in standard deviations."""
    histories = centre.histories if users is None else centre.histories.take_users(users)
    names = np.arange(len(histories.users), dtype=np.int32) if users is None else users.astype(np.int32)
    rows = histories.chunk(0, len(names))

    def subtract(first: int, last: int) -> None:
        span = slice(rows.starts[first], rows.starts[last])
        times = histories.times.seconds(span) if histories.times else None
        pairs = Pairs(np.repeat(names[first:last], rows.counts[first:last]), rows.columns[span].view(np.int32), times)
        rows.values[span] -= on_scale(centre, centre.predict(pairs))
        rows.values[span] /= centre.data.spread

    over_spans(subtract, row_spans(rows.starts))
    return rows


def distinct_users(pairs: Pairs) -> tuple[Longs, Codes]:
    """The users that occur, in rising order, and each pair's place among them."""
    if len(pairs) < _FEW_PAIRS:
        users, places = np.unique(pairs.users, return_inverse=True)
        return users.astype(np.int64), places.astype(np.int32)
    occurs = np.bincount(pairs.users) > 0
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1)[pairs.users]


def on_scale(scorer: Scorer, predictions: Floats) -> Floats:
    return np.clip(predictions, *scorer.data.scale)


@dataclass(frozen=True, kw_only=True)
class AveragingScorer(Scorer):
    """What item and user neighbours have in common."""

    pool: Sparse
    """Each item's or user's possible neighbours and their weights, the nearest first."""
    centre: Scorer
    contrast: Scorer | None
    """What ratings are measured from when they are compared, if that is not the centre."""
    from_zero: bool
    """Ratings are compared as they stand."""
    standardised: bool
    comparison: Comparison
    count: int
    damping: float
    gain: float = 1.0

    def nearest(self, signals: Sparse, run: Run) -> Sparse:
        raise NotImplementedError

    def with_pool(self, run: Run, *, fits_gain: bool) -> Self:
        """The gain is fitted on a few ratings that are kept from telling who is near."""
        held = Holdout.draw(self.data, run.rng(), most=_HELD_FOR_GAIN) if fits_gain else None
        scorer = replace(self, pool=self.nearest(self._signals_without(held), run))
        if held is None:
            return scorer
        centres = scorer._centres(held.pairs)
        averages = (scorer.predict_known(held.pairs) - centres).astype(np.float64)
        gain = averages @ (held.values - centres) / max(averages @ averages, 1e-30)
        return replace(scorer, gain=float(np.clip(gain, *_GAIN_BOUNDS)))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.centre.predict(pairs)

    def signals(self, users: Array | None = None) -> Sparse:
        """Users' ratings as they are compared."""
        if not self.from_zero:
            return residuals(self.contrast or self.centre, users)
        rows = (self.histories if users is None else self.histories.take_users(users)).by_user
        return rows.with_values(rows.values / self.data.spread)

    def fold_in(self, histories: Interactions) -> Self:
        # The guests' centres replace the training users', which neighbours still need.
        self._trained  # noqa: B018
        return super().fold_in(histories)

    def check(self) -> None:
        super().check()
        expect(isinstance(self.centre, Scorer) and isinstance(self.comparison, Comparison), "a part is missing")

    @derived
    def _trained(self) -> Self:
        """With the training users' centres. Only a scorer that was saved with its guests has to solve them again."""
        if self.guests is None:
            return self
        return replace(self, guests=None, **self._parts(lambda part: part.fold_in(self.data)))

    @property
    def _rule(self) -> tuple[int, np.float32]:
        return int(self.count), np.float32(self.damping)

    def _signals_without(self, held: Holdout | None) -> Sparse:
        signals = self.signals()
        if held:
            signals.values[held.rows] = 0
        return signals

    def _centres(self, pairs: Pairs) -> Floats:
        return on_scale(self, self.centre.predict(pairs))

    def _all_centres(self, users: Codes) -> Floats:
        if self.centre.lists_by_rating:
            return on_scale(self, self.centre.scores(users))
        return self._centres(Pairs.grid(users, np.arange(len(self.data.items)))).reshape(len(users), -1)

    def _averages(self, rows: Sparse, row_of_pair: Array, targets: Codes) -> Floats:
        order, groups = grouped(row_of_pair, rows.shape[0])
        in_order, averages = np.empty((2, len(order)), np.float32)
        sources = (groups, targets[order].astype(np.int32), *rows.arrays, rows.width, *self.pool.arrays)
        over_spans(average_pairs, row_spans(groups, 1 << 13), *sources, *self._rule, in_order)
        averages[order] = in_order
        return averages

    def _shares(self, target: int, available: Array) -> tuple[Array, Array]:
        """The target's nearest that are among those available, as places in that rising list, and their shares."""
        neighbours, weights = self.pool.row(target)
        used = np.flatnonzero(np.isin(neighbours, available))[: self.count]
        weights = weights[used].astype(np.float64)
        return np.searchsorted(available, neighbours[used]), weights / max(np.abs(weights).sum() + self.damping, 1e-30)


@dataclass(frozen=True, kw_only=True)
class ItemNeighbours(AveragingScorer):
    """Averages a user's own residuals on the items most like the one in question."""

    pool: Sparse = sparse("items", "items")

    def nearest(self, signals: Sparse, run: Run) -> Sparse:
        by_item = signals.transposed()
        del signals
        return self.comparison.nearest_among(by_item, self.data.user_counts, run)

    def predict_known(self, pairs: Pairs) -> Floats:
        users, places = distinct_users(pairs)
        averages = self._averages(self._deviations(users), places, pairs.items)
        return self._centres(pairs) + averages * self._units[pairs.items]

    def scores(self, users: Codes) -> Floats:
        averages = np.empty((len(users), len(self.data.items)), np.float32)
        pools = (*self.pool.arrays, *self._served.arrays)
        average_over_items(*self._deviations(users).arrays, *pools, *self._rule, averages)
        return self._all_centres(users) + averages * self._units

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        rated, deviations = self._deviations(np.array([user])).row(0)
        explanations = []
        for item, centre in zip(items, self._centres(Pairs.grid(np.array([user]), items)).tolist(), strict=True):
            parts = np.zeros(len(rated))
            used, shares = self._shares(item, rated)
            parts[used] = shares * deviations[used] * self._units[item]
            explanations.append(Explanation(centre + float(parts.sum()), centre, parts))
        return explanations

    def similarities(self, item: int) -> Floats:
        """Signed, and to every item that shares a user with this one, whether or not it is in the pool."""
        asked = np.array([item])
        # Laying out all the ratings pays only over many questions.
        if next(self._questions) < _FEW_QUESTIONS:
            return self.comparison.with_all(*self._trained._through_raters(asked))
        by_item, index = self._trained._compared
        return self.comparison.with_all(by_item.take(asked), index)

    def solve_items(self, new_items: Codes) -> Changes:
        nearest = self.comparison.nearest_in(*self._through_raters(new_items), new_items)
        return {"pool": self.pool.with_rows(new_items, nearest)}

    def _through_raters(self, items: Array) -> tuple[Sparse, Index]:
        """These items' rows and an index to compare them with, from their raters' histories alone."""
        signals = self.signals(np.unique(self.data.of_items(items).columns))
        return signals.keep(np.isin(signals.columns, items)).transposed().take(items), Index.of(signals)

    def _deviations(self, users: Array) -> Sparse:
        rows = residuals(self.centre, users)
        return rows.with_values(rows.values * (self.gain * self.data.spread) / self._units[rows.columns])

    @derived
    def _units(self) -> Floats:
        if not self.standardised:
            return np.full(len(self.data.items), self.data.spread, np.float32)
        return _spreads(residuals(self._trained.centre).transposed()) * np.float32(self.data.spread)

    @derived
    def _questions(self) -> Iterator[int]:
        return itertools.count()

    @derived
    def _served(self) -> Sparse:
        return self.pool.transposed()

    @derived
    def _compared(self) -> tuple[Sparse, Index]:
        signals = self.signals()
        return signals.transposed(), Index.of(signals)


@dataclass(frozen=True, kw_only=True)
class UserNeighbours(AveragingScorer):
    """Averages the residuals of the most similar users who rated the item."""

    pool: Sparse = sparse("users", "crowd")

    def nearest(self, signals: Sparse, run: Run) -> Sparse:
        return self.comparison.nearest_among(signals, self.data.item_counts, run)

    def predict_known(self, pairs: Pairs) -> Floats:
        averages = self._averages(self._crowd_by_item, pairs.items, pairs.users)
        return self._centres(pairs) + averages * self._units[pairs.users]

    def scores(self, users: Codes) -> Floats:
        averages = np.empty((len(users), len(self.data.items)), np.float32)
        average_over_users(*self.pool.take(users).arrays, *self._crowd.arrays, *self._rule, averages)
        return self._all_centres(users) + averages * self._units[users, None]

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each neighbour's part is credited to the items on which the two agree. That is an approximation."""
        own, explanations = self.signals(np.array([user])), []
        for item, centre in zip(items, self._centres(Pairs.grid(np.array([user]), items)).tolist(), strict=True):
            raters, deviations = self._crowd_by_item.row(item)
            used, shares = self._shares(user, raters)
            parts = shares * deviations[used] * self._units[user]
            credit = credit_by_overlap(own, self._crowd_signals.take(raters[used]), parts)
            explanations.append(Explanation(centre + float(parts.sum()), centre, credit, exact=False))
        return explanations

    def user_similarities(self, user: int) -> Floats:
        return self.comparison.with_all(self.signals(np.array([user])), self._index, own_places(self)[user])

    def solve_users(self) -> Changes:
        return {"pool": self.comparison.nearest_in(self.signals(), self._index, own_places(self))}

    @cached_property
    def _units(self) -> Floats:
        spreads = _spreads(residuals(self.centre)) if self.standardised else np.ones(self.pool.shape[0], np.float32)
        return spreads * np.float32(self.gain * self.data.spread)

    @derived
    def _crowd(self) -> Sparse:
        rows = residuals(self._trained.centre)
        return rows.with_values(rows.values / np.repeat(_spreads(rows), rows.counts)) if self.standardised else rows

    @derived
    def _crowd_by_item(self) -> Sparse:
        return self._crowd.transposed()

    @derived
    def _crowd_signals(self) -> Sparse:
        trained: AveragingScorer = self._trained
        return trained.signals()

    @derived
    def _index(self) -> Index:
        return Index.of(self._crowd_signals.transposed())


def _spreads(rows: Sparse) -> Floats:
    """Each row's root mean square, or 1 for a row that has no variety to measure."""
    spreads = np.sqrt(row_sums(rows, rows.values**2) / np.maximum(rows.counts, 1))
    return np.where(spreads > _FLAT, spreads, 1).astype(np.float32)
