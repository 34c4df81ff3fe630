"""Comparing one fitted model's predictions and lists with held-out rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Codes, Doubles, Longs, Mask
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.evaluation import metrics
from penchant.evaluation.recency import places_in_runs
from penchant.evaluation.split import generator
from penchant.evaluation.tally import Tally
from penchant.models.lists import ListRules, make_lists
from penchant.models.results import clipped
from penchant.models.scorer import Scorer
from penchant.reporting import progress
from penchant.threads import spans

Marks = dict[str, Tally]
_USERS_AT_ONCE = 1 << 13
_PLACES_AT_ONCE = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Rubric:
    """What to measure."""

    n: int = 10
    ratings: bool = True
    lists: bool = True
    repeats: bool = True
    liked: float | None = None
    max_users: int | None = None


@dataclass(frozen=True)
class _Truth:
    """Some users' held-out rows. Users and items are the model's positions, or -1."""

    users: Codes
    groups: Longs
    owners: Longs
    """For each row, its place in `users`."""
    items: Codes
    values: Doubles

    def per_user(self, amounts: Array) -> Array:
        return np.bincount(self.owners, amounts, len(self.users))

    def of_users(self, chosen: Mask) -> _Truth:
        rows, places = chosen[self.owners], np.cumsum(chosen) - 1
        owners = places[self.owners[rows]]
        return _Truth(self.users[chosen], self.groups[chosen], owners, self.items[rows], self.values[rows])

    def rows_at(self, owners: Array, items: Array) -> Longs:
        """The row that holds each of these pairs, or -1."""
        keys, asked = _keys(self.owners, self.items), _keys(owners, items)
        order = np.argsort(keys, kind="stable")
        rows = order[np.searchsorted(keys, asked, sorter=order).clip(max=len(keys) - 1)]
        return np.where((keys[rows] == asked) & (items >= 0), rows, -1)


class Marker:
    """Adds up the metrics of one model, over any number of batches of held-out rows."""

    def __init__(self, train: Interactions, rubric: Rubric) -> None:
        self._train, self._rubric = train, rubric
        self._marks: Marks = defaultdict(Tally)
        self._listed = np.zeros(len(train.items), bool)

    def mark(self, scorer: Scorer, test: Interactions, groups: Longs) -> None:
        """`groups` has the group of each of the test's users."""
        rubric, histories = self._rubric, scorer.histories
        users, items = positions(test.users, histories.users), positions(test.items, histories.items)
        sampled = _sample(test.user_counts > 0, rubric.max_users)
        size = max(1, min(_USERS_AT_ONCE, _PLACES_AT_ONCE // min(rubric.n, len(histories.items))))
        with progress("scoring", len(users)) as advance:
            for first, last in spans(len(users), size):
                some, rows = slice(first, last), slice(test.starts[first], test.starts[last])
                owners = np.repeat(np.arange(last - first), test.user_counts[some])
                truth = _Truth(users[some], groups[some], owners, items[test.item_codes[rows]], test.values.exact(rows))
                times = test.times.seconds(rows) if test.times and self._train.times else None
                self._mark_rows(scorer, truth, times)
                if rubric.lists and sampled[some].any():
                    self._mark_lists(scorer, truth.of_users(sampled[some]))
                advance(last - first)

    def finished(self) -> Marks:
        if self._listed.any():
            on_offer = self._listed | (self._train.item_counts > 0)
            self._marks["coverage"].add(np.zeros(1, int), [self._listed.sum()], [on_offer.sum()])
        return dict(self._marks)

    def _mark_rows(self, scorer: Scorer, truth: _Truth, times: Longs | None) -> None:
        pairs, groups = scorer.masked(Pairs(truth.users[truth.owners], truth.items, times)), truth.groups[truth.owners]
        self._marks["fallbacks"].add(groups, (pairs.users < 0) | (pairs.items < 0))
        if scorer.rates and self._rubric.ratings and len(pairs):
            errors = np.abs(clipped(scorer, scorer.predict(pairs)) - truth.values)
            low, high = self._train.scale
            self._marks["rmse"].add(groups, errors**2)
            self._marks["mae"].add(groups, errors)
            if high > low:
                self._marks["nmae"].add(groups, errors / (high - low))

    def _mark_lists(self, scorer: Scorer, truth: _Truth) -> None:
        train, rubric = self._train, self._rubric
        is_new = ~_seen_before(scorer.histories, truth)
        liked = truth.values >= (train.liked_from if rubric.liked is None else rubric.liked)
        items, rows = self._lists(scorer, truth, repeats=False)
        self._mark_hits("", truth, rows, liked & is_new)
        votes = np.maximum(truth.values - np.mean(train.scale), 0) if train.kind == "ratings" else liked * 1.0
        self._mark_votes(truth, rows, votes * is_new)
        self._mark_variety(truth, items)
        if train.kind == "implicit" and rubric.repeats:
            self._marks["repeat_share"].add(truth.groups[truth.owners], ~is_new)
            if (repeaters := truth.per_user(liked & ~is_new) > 0).any():
                truth, again = truth.of_users(repeaters), (liked & ~is_new)[repeaters[truth.owners]]
                self._mark_hits("repeat_", truth, self._lists(scorer, truth, repeats=True)[1], again)

    def _lists(self, scorer: Scorer, truth: _Truth, *, repeats: bool) -> tuple[Codes, Longs]:
        """Each user's list, and the held-out row of each listed item."""
        items = make_lists(scorer, truth.users, ListRules(self._rubric.n, scorer.placed_items, repeats)).items
        return items, truth.rows_at(np.arange(len(items))[:, None], items)

    def _mark_hits(self, prefix: str, truth: _Truth, rows: Longs, relevant: Mask) -> None:
        counts = truth.per_user(relevant).astype(np.int64)
        judged = counts > 0
        hits = (relevant[rows] & (rows >= 0))[judged]
        for name, figures in metrics.ranking(hits, counts[judged], self._rubric.n).items():
            self._marks[prefix + name].add(truth.groups[judged], figures)

    def _mark_votes(self, truth: _Truth, rows: Longs, votes: Doubles) -> None:
        gained = np.where(rows >= 0, votes[rows], 0) @ metrics.chance_of_viewing(np.arange(rows.shape[1]))
        best_first, places = votes[np.lexsort((-votes, truth.owners))], places_in_runs(truth.owners)
        possible = truth.per_user(best_first * metrics.chance_of_viewing(places) * (places < self._rubric.n))
        self._marks["half_life"].add(truth.groups, gained, possible)
        self._marks["half_life_sum"].add(truth.groups, gained, possible > 0)

    def _mark_variety(self, truth: _Truth, items: Codes) -> None:
        filled = items >= 0
        self._listed[items[filled]] = True
        shares = np.maximum(self._train.item_counts[items], 1) / np.count_nonzero(self._train.user_counts)
        self._marks["novelty"].add(truth.groups, (-np.log2(shares) * filled).sum(axis=1), filled.sum(axis=1))


def positions(ids: Ids, among: Ids) -> Codes:
    return np.arange(len(ids), dtype=np.int32) if ids is among else among.find(ids.text)


def _seen_before(histories: Interactions, truth: _Truth) -> Mask:
    known = np.flatnonzero(truth.users >= 0)
    seen = histories.seen_by(truth.users[known])
    # These are in order already, but for unrated items, and a stable sort is quick to see that.
    keys = np.sort(np.repeat(known << 32, seen.counts) + seen.columns, kind="stable")
    asked = _keys(truth.owners, truth.items)
    return np.searchsorted(keys, asked, side="right") > np.searchsorted(keys, asked)


def _sample(users: Mask, most: int | None) -> Mask:
    if most is None or users.sum() <= most:
        return users
    sampled = np.zeros_like(users)
    sampled[generator(0, most).choice(np.flatnonzero(users), most, replace=False)] = True
    return sampled


def _keys(owners: Array, items: Array) -> Longs:
    return np.asarray((owners.astype(np.int64) << 32) + items)
