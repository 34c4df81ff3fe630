"""The posterior mean, with what is needed to say how sure it is and to take in newcomers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penchant.arrays import Array, Codes, Floats, Longs, Mask
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.bayes import newcomers
from penchant.models.bayes.drift import TICKS, Drift, in_time
from penchant.models.bayes.features import ACTIVITY_FEATURES, Expectation, item_attributes
from penchant.models.bayes.newcomers import Evidence, Solution
from penchant.models.bayes.prior import in_square
from penchant.models.bayes.profile import Profile, Wandering, own_or
from penchant.models.bayes.rows import Rows
from penchant.models.bayes.scale import LEVELS, Scale
from penchant.models.bayes.side import ITEM_NOISE, USER_NOISE, as_design
from penchant.models.generic import Explanation
from penchant.models.scorer import Changes, Scorer, derived
from penchant.models.shapes.vectors import VectorScorer, dot_products
from penchant.records import expect, floats, sparse
from penchant.sparse import Sparse

Outlook = tuple[Floats, Floats, Floats, Array]
"""The score and spread of some likings, a table of cuts, and each liking's row in it."""


@dataclass(frozen=True, kw_only=True)
class Posterior(VectorScorer):
    """Biases and vectors give a liking's score, and `scale` turns that into a rating.

    Column 0 of the vectors is empty: it is where the bias stands while a vector is solved for.
    """

    scale: Scale
    user_profile: Profile
    item_profile: Profile
    user_noises: Floats = floats("users", fill=1)
    item_noises: Floats = floats("items", fill=1)
    user_doubts: Floats = floats("users")
    item_doubts: Floats = floats("items")
    user_pulls: Sparse = sparse("users", TICKS)
    item_pulls: Sparse = sparse("items", TICKS)
    user_usual_drifts: Floats = floats("users")
    item_usual_drifts: Floats = floats("items")
    """What to expect of the drifts at a time that is unknown."""
    user_cuts: Floats = floats("users", "cuts")
    described: Floats = floats("items")
    """1 for the items that their attributes place."""
    activity_weights: Floats = floats(ACTIVITY_FEATURES, "width")
    implicit_weights: Floats = floats("items", "width")
    user_precision: Floats = floats("width", "width")
    reaches: Floats = floats(len(LEVELS))

    top = Scorer.top

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.scale.expected(*self.outlook(pairs))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.predict_known(pairs)

    def scores(self, users: Codes) -> Floats:
        now = self._now(len(users))
        undated = self._is_undated(self.user_pulls, users, now)
        user_drifts, user_doubts = self._users.effects(users, now, undated)
        item_drifts, item_doubts = self._items_now[:, undated.astype(int)]
        scores = super().scores(users)
        scores += item_drifts
        scores += user_drifts[:, None]
        spreads = np.sqrt(self.user_noises[users, None] * self.item_noises + item_doubts + user_doubts[:, None])
        rows = np.repeat(users, scores.shape[1])
        return self.scale.expected(scores.ravel(), spreads.ravel(), self.user_cuts, rows).reshape(scores.shape)

    def reach(self, level: float) -> np.float32:
        """The number of standard deviations around the mean that hold this share of ratings."""
        return np.float32(np.interp(level, LEVELS, self.reaches))

    def deviations(self, pairs: Pairs) -> Floats:
        return self.scale.deviations(*self.outlook(pairs))

    def predict_with_uncertainty(self, pairs: Pairs) -> tuple[Floats, Floats]:
        scores, noises, doubts = self._likings(pairs)
        stray, rest = np.sqrt(doubts), (np.sqrt(noises + doubts), *self._cuts(pairs.users))
        low, middle, high = (self.scale.expected(each, *rest) for each in (scores - stray, scores, scores + stray))
        return middle, (high - low) / np.float32(2)

    def outlook(self, pairs: Pairs) -> Outlook:
        scores, noises, doubts = self._likings(pairs)
        return scores, np.sqrt(noises + doubts), *self._cuts(pairs.users)

    def solve_users(self) -> Changes:
        histories = self.histories
        drift, solution = self._solved(histories)
        return {
            "user_biases": take_biases(solution.vectors),
            "user_vectors": solution.vectors,
            "user_noises": solution.noises,
            "user_doubts": self.user_profile.doubts_at(histories.user_counts),
            "user_cuts": np.tile(self.scale.cuts, (len(histories.users), 1)),
            "user_pulls": drift.by_tick(drift.pulls) if drift else Sparse.empty(len(histories.users), TICKS),
            "user_usual_drifts": drift.usual(drift.drifts) if drift else np.zeros(len(histories.users), np.float32),
        }

    def solve_items(self, new_items: Codes) -> Changes:
        data, profile = self.data, self.item_profile
        old_counts, whole = data.item_counts.copy(), self.item_vectors.copy()
        old_counts[new_items], whole[:, 0] = 0, self.item_biases
        guesses = newcomers.from_attributes(whole, old_counts, item_attributes(data.catalogue, data.items))
        strays = (whole - guesses) * np.sqrt(old_counts / old_counts.sum())[:, None]
        precision = precision_of(strays.T @ strays + 0.01 * np.eye(whole.shape[1]))

        places = np.full(len(data.items), -1)
        places[new_items] = np.arange(len(new_items))
        chosen = np.flatnonzero((places >= 0)[data.item_codes])
        users = (np.searchsorted(data.starts, chosen, side="right") - 1).astype(np.int32)
        drifts, _ = self._users.effects(users, data.times.seconds(chosen) if data.times else None)
        lows, highs = self.scale.bounds(data.values.exact(chosen), self.user_cuts, users)
        evidence = Evidence(
            rows=Rows.of(places[data.item_codes[chosen]], users, len(new_items)),
            design=as_design(self.user_vectors),
            other_roots=self.user_noises**-0.5,
            offsets=self.user_biases[users] + drifts,
            lows=lows,
            highs=highs,
        )
        noises, doubts = self.item_noises.copy(), self.item_doubts.copy()
        doubts[new_items] = profile.doubts_at(evidence.rows.counts)
        prior = (guesses[new_items], precision, profile.noise, ITEM_NOISE.evenness, doubts[new_items])
        solution = newcomers.solve(evidence, *prior, None)
        whole[new_items], noises[new_items] = solution.vectors, solution.noises
        return {"item_biases": take_biases(whole), "item_vectors": whole, "item_noises": noises, "item_doubts": doubts}

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Each rating's part in the user's solved vector and present mood. What sampling adds is the remainder."""
        history = self.histories.take_users(np.array([user]))
        drift, solution = self._solved(history)
        rated, asked = self._design[history.item_codes].astype(np.float64), self._design[items].astype(np.float64)
        weights = 1 / (solution.noises[0] * self.item_noises[history.item_codes])
        shares, (usual,) = self._expectation.parts(history)
        targets = solution.errors + rated @ (solution.vectors[0] - usual)
        seen = self.implicit_weights[history.item_codes] * shares.values[: len(history), None]
        pulls = rated * (weights * targets)[:, None] + seen @ self.user_precision
        parts = np.linalg.solve((rated.T * weights) @ rated + self.user_precision, asked.T).T @ pulls.T
        undated = int(self._is_undated(self.user_pulls, np.array([user], np.int32), self._now(1))[0])
        if drift and history.times and self.data.time_span:
            times = history.times.seconds()
            if undated:
                covariances = drift.clock.drifts(drift.shares(), np.zeros(len(times), np.int32), times)[0]
            else:
                covariances = drift.clock.covariances(self.data.time_span[1], times)
            parts += weights * solution.errors * covariances

        likings, *rest = self.outlook(Pairs.grid(np.array([user]), items))
        starts = (asked @ usual + self.item_biases[items] + self._items_now[0, undated, items]).astype(np.float32)
        ends = np.where(np.abs(likings - starts) > 1e-2, likings, starts + np.float32(1e-2))
        scores, baselines, reached = (self.scale.expected(each, *rest) for each in (likings, starts, ends))
        parts *= ((reached - baselines) / (ends - starts))[:, None]
        exact = np.abs(scores - baselines - parts.sum(axis=1)) <= 1e-3 * self.scale.spread
        return [
            Explanation(*each) for each in zip(scores.tolist(), baselines.tolist(), parts, exact.tolist(), strict=True)
        ]

    def vectors(self) -> tuple[Floats, Floats]:
        used = self.item_vectors.any(axis=0)
        return self.user_vectors[:, used], self.item_vectors[:, used]

    @derived
    def placed_items(self) -> Mask:
        return (self.data.item_counts > 0) | (self.described > 0)

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"cuts": len(self.scale.cuts), "width": len(self.user_profile.stranger)}

    def check(self) -> None:
        super().check()
        expect(len(self.item_profile.stranger) == len(self.user_profile.stranger), "the profiles differ in width")
        expect(min(self.user_noises.min(initial=1), self.item_noises.min(initial=1)) > 0, "a noise is not positive")

    def _likings(self, pairs: Pairs) -> tuple[Floats, Floats, Floats]:
        """The score, the noise and the doubt."""
        users, items = pairs.users, pairs.items
        times = self._now(len(pairs)) if pairs.times is None else pairs.times
        undated = self._is_undated(self.user_pulls, users, times)
        user_drifts, user_doubts = self._users.effects(users, times, undated)
        item_drifts, item_doubts = self._items.effects(items, times, undated)
        scores = self._products(users, items) + user_drifts + item_drifts
        scores += own_or(self.user_biases, users, self.user_profile.stranger[0])
        scores += own_or(self.item_biases, items, self.item_profile.stranger[0])
        noises = own_or(self.user_noises, users, self.user_profile.noise)
        return scores, noises * own_or(self.item_noises, items, self.item_profile.noise), user_doubts + item_doubts

    def _products(self, users: Codes, items: Codes) -> Floats:
        products = dot_products(self.user_vectors, np.maximum(users, 0), self.item_vectors, np.maximum(items, 0))
        if min(users.min(initial=0), items.min(initial=0)) < 0:
            user, item = (np.r_[np.float32(0), each.stranger[1:]] for each in (self.user_profile, self.item_profile))
            for chosen, vectors, rows, stranger in (
                (users < 0, self.item_vectors, items, user),
                (items < 0, self.user_vectors, users, item),
            ):
                known = np.maximum(rows[chosen], 0)
                products[chosen] = dot_products(vectors, known, stranger[None], np.zeros_like(known))
            products[(users < 0) & (items < 0)] = user @ item
        return products

    def _is_undated(self, pulls: Sparse, users: Codes, times: Longs | None) -> Mask:
        clock, span = self.user_profile.clock, self.data.time_span
        if clock is None or span is None or times is None:
            return np.ones(len(users), bool)
        return clock.is_undated(pulls, users, times, span[1])

    @property
    def _users(self) -> Wandering:
        return Wandering(self.user_profile, self.user_pulls, self.user_usual_drifts, self.user_doubts)

    @property
    def _items(self) -> Wandering:
        return Wandering(self.item_profile, self.item_pulls, self.item_usual_drifts, self.item_doubts)

    def _cuts(self, users: Codes) -> tuple[Floats, Array]:
        if users.min(initial=0) >= 0:
            return self.user_cuts, users
        return self._cuts_and_strangers, np.where(users >= 0, users, len(self.user_cuts))

    def _now(self, count: int) -> Longs | None:
        return np.full(count, self.data.time_span[1]) if self.data.time_span else None

    def _solved(self, histories: Interactions) -> tuple[Drift | None, Solution]:
        profile, items = self.user_profile, histories.item_codes.astype(np.int32)
        times = histories.times.seconds() if histories.times else self._now(len(histories))
        users = histories.user_codes.view(np.int32)
        rows, drift = in_time(users, items, len(histories.users), profile.clock, times)
        undated = self._is_undated(drift.by_tick(drift.pulls), users, times) if drift else None
        drifts, _ = self._items.effects(items, times, undated)
        lows, highs = self.scale.bounds(histories.values.exact(), self.scale.cuts[None], 0)
        offsets = self.item_biases[items] + drifts
        evidence = Evidence(
            rows=rows, design=self._design, other_roots=self._item_roots, offsets=offsets, lows=lows, highs=highs
        )
        means = self._expectation.means(histories)
        prior = (means, self.user_precision, profile.noise, USER_NOISE.evenness, profile.doubts_at(rows.counts))
        return drift, newcomers.solve(evidence, *prior, drift)

    @cached_property
    def _cuts_and_strangers(self) -> Floats:
        return np.vstack([self.user_cuts, self.scale.cuts])

    @derived
    def _expectation(self) -> Expectation:
        return Expectation.of(self.data, self.activity_weights, self.implicit_weights)

    @derived
    def _design(self) -> Floats:
        return as_design(self.item_vectors)

    @derived
    def _item_roots(self) -> Floats:
        return self.item_noises**-0.5

    @derived
    def _items_now(self) -> Floats:
        """The items' drifts and their doubts, each at the last time and at an unknown one."""
        items, now = np.arange(len(self.item_biases), dtype=np.int32), self._now(len(self.item_biases))
        return np.stack([self._items.effects(items, times) for times in (now, None)], axis=1)


def take_biases(vectors: Floats) -> Floats:
    """Move the biases out of column 0."""
    biases = vectors[:, 0].copy()
    vectors[:, 0] = 0
    return biases


def precision_of(covariance: Array) -> Floats:
    """The inverse, padded to whole lanes. Directions that the covariance lacks get a little, to keep it finite."""
    return in_square(np.linalg.inv(covariance + 1e-4 * covariance.diagonal().max() * np.eye(len(covariance))), 1)
