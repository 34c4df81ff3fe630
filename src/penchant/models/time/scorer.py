"""Scores that depend on the day, for both time models. The baseline is the case whose vectors have no width."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, Mask, aligned_zeros, in_lanes, padded
from penchant.data.pairs import Pairs
from penchant.kernels.user_descent import BIAS, DRIFT, SCALE, Form, Items, Users, Windows, descend_users, find_entries
from penchant.models.biases import known_or_zero, solve_biases
from penchant.models.factors.descent import centres_of, falling_paces, penalties_of, standardised
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.shapes.equations import Ridge
from penchant.models.shapes.vectors import ItemPanels, VectorScorer, dot_products
from penchant.models.time.calendar import FREQUENCY_CLASSES, KEYS, Calendar, Diary, deviations
from penchant.records import expect, floats, sparse
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, spans


@dataclass(frozen=True)
class Moments:
    """What users are like at given times: all of a prediction that does not depend on the item."""

    offsets: Floats
    scales: Floats
    term_columns: Array
    deviations: Floats
    days: Longs
    """Each time's day among its user's windows, or -1 if they rated nothing then."""


@dataclass(frozen=True, kw_only=True)
class TimeScorer(Scorer):
    """Everything learned is in `unit`s above the `mean`."""

    mean: float
    unit: float
    calendar: Calendar
    penalties: dict[str, float]
    learning_rate: float
    passes: int
    item_terms: Floats = floats("items", "terms")
    item_vectors: Floats = floats("items", "width")
    implicit_vectors: Floats = floats("items", "width")
    user_terms: Floats = floats("users", 3)
    mean_positions: Floats = floats("users")
    user_vectors: Floats = floats("users", "width")
    drift_vectors: Floats = floats("users", "drift_width")
    window_counts: Sparse = sparse("users", "keys")
    window_effects: Sparse = sparse("users", "keys")
    day_width: int
    day_vectors: Sparse = sparse("users", "keys")
    """`day_width` entries for each window, so that they follow their user through updates."""

    @staticmethod
    def user_fields(users: Users, diary: Diary) -> Changes:
        counts, vectors = diary.counts, diary.windows.vectors
        width = vectors.shape[1]
        return {
            "user_terms": users.terms,
            "mean_positions": diary.mean_positions,
            "user_vectors": users.vectors,
            "drift_vectors": users.drifts,
            "window_counts": counts,
            "window_effects": counts.with_values(diary.windows.effects),
            "day_vectors": Sparse(counts.starts * width, np.repeat(counts.columns, width), vectors.ravel(), KEYS),
        }

    def predict_known(self, pairs: Pairs) -> Floats:
        parts = over_spans(
            lambda a, b: self._predicted(pairs.take(slice(a, b))), spans(len(pairs), 1 << 16) or [(0, 0)]
        )
        return np.concatenate(parts)

    def predict_unknown(self, pairs: Pairs) -> Floats:
        """The terms of whichever side is known."""
        times, has_user = self._or_now(pairs.times, len(pairs)), pairs.users >= 0
        quality = self.item_terms[pairs.items, BIAS] + self.item_terms[pairs.items, self._bins(times)]
        total = quality * (pairs.items >= 0)
        total[has_user] += self._moments(pairs.users[has_user], times[has_user]).offsets
        return self._on_scale(total)

    def scores(self, users: Codes) -> Floats:
        vectors, offsets = self._users_now(users)
        return vectors @ self._items_now.T + offsets[:, None]

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        vectors, offsets = self._users_now(users)
        best, scores = self._panels.top(vectors, n, allowed, skipped)
        return best, scores + offsets[:, None]

    def solve_users(self) -> Changes:
        people = self.histories
        diary = Diary.of(people, self.calendar).with_vectors(self.day_width)
        sizes = (3, self.user_vectors.shape[1], self.user_vectors.shape[1], self.drift_vectors.shape[1])
        users = Users(*(aligned_zeros(len(people.users), size) for size in sizes))
        centres_of(people, self.implicit_vectors, out=users.centres)
        self.settle(users, diary.windows)
        return self.user_fields(users, diary)

    def settle(self, users: Users, windows: Windows) -> None:
        """Learn the people's terms and vectors afresh, in place: the descent of training, with the items held still."""
        people, penalties = self.histories, penalties_of(**self.penalties)
        for learned in (users.terms, users.drifts, windows.effects, windows.vectors):
            learned.fill(0)
        users.vectors[:] = users.centres
        rows, items = (
            standardised(people, self.mean, self.unit),
            Items(self.item_terms, aligned_zeros(0, 0), self.item_vectors),
        )
        steps = (Form.of(users, windows), penalties, falling_paces(self.passes), np.float32(self.learning_rate), False)

        def descend(first: int, last: int) -> None:
            ratings = people.chunk(first, last)
            standard = ratings.with_values((ratings.values - self.mean) / self.unit)
            users.terms[first:last, BIAS] = solve_biases(
                standard, 0, self.item_terms[:, BIAS], self.penalties["user_bias"]
            )
            order = np.arange(first, last, dtype=np.uint32)
            begins, ends = people.starts[first:last], people.starts[first + 1 : last + 1]
            descend_users(order, begins, ends, rows, users, items, windows, *steps)

        over_spans(descend, row_spans(people.starts, 1 << 14))

    def solve_items(self, new_items: Codes) -> Changes:
        """A ridge regression on what the raters' own terms leave, on the days of their ratings."""
        data = self.data
        rows = np.flatnonzero(np.isin(data.item_codes, new_items))
        users = (np.searchsorted(data.starts, rows, side="right") - 1).astype(np.int32)
        offsets = self._moments(users, data.times.seconds(rows) if data.times else None).offsets
        left = (data.values.floats(rows) - self._on_scale(offsets)) / self.unit
        by_item = Sparse.from_entries(users, data.item_codes[rows], left, data.shape).transposed().take(new_items)
        given = self.penalties
        ridge = Ridge(constant=given["item_vector"], per_rating=given["per_rating"], bias_constant=given["item_bias"])
        equations = ridge.equations(by_item, self.user_vectors, np.zeros(len(data.users), np.float32))
        vectors, terms = self.item_vectors.copy(), self.item_terms.copy()
        vectors[new_items], terms[new_items, BIAS] = equations.solve()
        return {"item_vectors": vectors, "item_terms": terms}

    def similarities(self, item: int) -> Floats:
        if not self.item_vectors.size:
            return super().similarities(item)
        return self._tastes.similarities(item)

    def vectors(self) -> tuple[Floats, Floats] | None:
        """The users' vectors are those of their mean days."""
        used = np.flatnonzero(self.item_vectors.any(axis=0))
        return (self.user_vectors[:, used], self.item_vectors[:, used]) if len(used) else None

    def details(self) -> dict[str, int]:
        return {"day_length": self.calendar.lengths[0], "time_bins": self.calendar.bins}

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"terms": self.calendar.item_terms, "keys": KEYS}

    def check(self) -> None:
        super().check()
        self.calendar.check()
        width, starts = self.item_vectors.shape[1], self.window_counts.starts
        expect(self.data.times and self.unit > 0 and self.passes > 0, "it has no times, scale or passes")
        expect(width == padded(width) and {self.day_width, self.drift_vectors.shape[1]} <= {0, width}, "widths differ")
        expect(np.array_equal(self.window_effects.starts, starts), "windows and their effects differ")
        expect(np.array_equal(self.day_vectors.starts, starts * self.day_width), "windows and their vectors differ")

    def _or_now(self, times: Longs | None, count: int) -> Longs:
        return np.full(count, (self.data.time_span or (0, 0))[1]) if times is None else times

    def _bins(self, times: Longs) -> Array:
        return self.calendar.term_columns(self.calendar.positions(times), np.ones(len(times)))[:, 0]

    def _moments(self, users: Codes, times: Longs | None) -> Moments:
        times = self._or_now(times, len(users))
        counts, keys = self.window_counts, self.calendar.keys(times)
        windows = np.empty(keys.shape, np.int64)
        for wanted, found in zip(keys, windows, strict=True):
            find_entries(counts.starts, counts.columns, users.astype(np.uint32), wanted, found)
        positions, terms = self.calendar.positions(times), self.user_terms[users]
        offsets = deviations(positions, self.mean_positions[users])
        effects = _found(self.window_effects.values, windows).sum(axis=0)
        # The rating that is asked about counts towards its own day, as each did in training.
        columns = self.calendar.term_columns(positions, _found(counts.values, windows[0]) + 1)
        level = terms[:, BIAS] + terms[:, DRIFT] * offsets + effects
        return Moments(level, 1 + terms[:, SCALE], columns, offsets, windows[0])

    def _predicted(self, pairs: Pairs) -> Floats:
        users, items, moments = pairs.users, pairs.items, self._moments(pairs.users, pairs.times)
        by_bin, by_frequency = self.item_terms[items[:, None], moments.term_columns].T
        total = moments.offsets + moments.scales * (self.item_terms[items, BIAS] + by_bin) + by_frequency
        total += dot_products(self.user_vectors, users, self.item_vectors, items)
        total += moments.deviations * dot_products(self.drift_vectors, users, self.item_vectors, items)
        if self.day_width:
            rated = moments.days >= 0
            total[rated] += dot_products(self._vectors_by_day, moments.days[rated], self.item_vectors, items[rated])
        return self._on_scale(total)

    def _users_now(self, users: Codes) -> tuple[Floats, Floats]:
        """Vectors and offsets that give the scores of the last day with `_items_now`."""
        moments, width = self._moments(users, None), self.user_vectors.shape[1]
        vectors = aligned_zeros(len(users), self._items_now.shape[1])
        vectors[:, :width] = self.user_vectors[users]
        vectors[:, : self.drift_vectors.shape[1]] += moments.deviations[:, None] * self.drift_vectors[users]
        if self.day_width:
            vectors[moments.days >= 0, :width] += self._vectors_by_day[moments.days[moments.days >= 0]]
        vectors[:, width] = moments.scales
        vectors[np.arange(len(users)), width + moments.term_columns[:, 1].astype(int) - self.calendar.bins] = 1
        return vectors, self._on_scale(moments.offsets)

    @derived
    def _items_now(self) -> Floats:
        """Each item's vector, its bias in the last bin and its frequency terms."""
        (last_bin,) = self._bins(self._or_now(None, 1))
        quality = self.item_terms[:, BIAS] + self.item_terms[:, last_bin]
        parts = np.column_stack([self.item_vectors, quality, self.item_terms[:, -FREQUENCY_CLASSES:]])
        return in_lanes(parts * self.unit)

    @derived
    def _panels(self) -> ItemPanels:
        return ItemPanels.of(self._items_now, np.zeros(len(self.item_terms), np.float32), 1.0)

    @derived
    def _tastes(self) -> VectorScorer:
        """The items' vectors alone, to compare them."""
        nobody, biases = self.user_vectors[:0], self.item_terms[:, BIAS]
        return VectorScorer(
            data=self.data,
            user_biases=biases[:0],
            item_biases=biases,
            user_vectors=nobody,
            item_vectors=self.item_vectors,
        )

    @property
    def _vectors_by_day(self) -> Floats:
        return self.day_vectors.values.reshape(-1, self.day_width)

    def _on_scale(self, standard: Floats) -> Floats:
        return np.float32(self.mean) + np.float32(self.unit) * standard


def _found(values: Floats, positions: Longs) -> Floats:
    return known_or_zero(values, positions) if len(values) else np.zeros(positions.shape, np.float32)
