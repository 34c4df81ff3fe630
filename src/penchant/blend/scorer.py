"""A trained blend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.blenders import Blender
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs, RatingPanel
from penchant.blend.understudies import Newcomers, Understudy
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation, top_by_scores
from penchant.models.model import Model
from penchant.records import expect
from penchant.sparse import Sparse
from penchant.threads import spans

_PAIRS_AT_ONCE = 1 << 17
_SPARE_CANDIDATES = 200

Work = Callable[[Blender, Intervals, Inputs], Floats]


@dataclass(frozen=True, kw_only=True)
class BlendScorer(RatingPanel):
    models: tuple[Model, ...]
    """The settings that each member was trained with."""
    blender: Blender
    calibration: Intervals
    newcomers: Newcomers | None
    undated: Understudy | None = None
    """For pairs whose time says nothing. See `_is_undated`."""
    findings: dict[str, Any]

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.units.ratings(self._each(lambda blender, _, inputs: blender.predict(inputs), pairs, ()))

    def predict(self, pairs: Pairs) -> Floats:
        # The members' fallbacks are blended like their other answers.
        return self.predict_known(self.masked(pairs))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.predict_known(pairs)

    def intervals(self, pairs: Pairs, level: float) -> tuple[Floats, Floats]:
        low, high = self.units.standard(np.array(self.data.scale, np.float32))

        def bounds(blender: Blender, calibration: Intervals, inputs: Inputs) -> Floats:
            centres = np.clip(blender.predict(inputs), low, high)
            widths = calibration.half_widths(inputs.features, centres, level)
            return np.column_stack([centres - widths, centres + widths])

        lower, upper = self.units.ratings(self._each(bounds, pairs, (2,))).T
        return lower, upper

    def top(self, users: Codes, n: int, allowed: Mask, skipped: Sparse) -> tuple[Codes, Floats]:
        """The members' weighted sum proposes far more items than are wanted, and the whole blend orders those."""
        proposed, _ = top_by_scores(
            self._rough_scores, users, min(n + _SPARE_CANDIDATES, len(allowed)), allowed, skipped
        )
        rows, places = np.nonzero(proposed >= 0)
        scores = np.full(proposed.shape, -np.inf, np.float32)
        scores[rows, places] = self.predict_known(Pairs(users[rows], proposed[rows, places]))
        best = np.lexsort((proposed, -scores), axis=1)[:, :n]
        return np.take_along_axis(proposed, best, 1), np.take_along_axis(scores, best, 1)

    def explain(self, user: int, items: Codes) -> list[Explanation]:
        """Members' explanations, each times its weight at that pair. What the features add is the remainder."""
        pairs = Pairs.grid(np.array([user]), items)
        weights = self._each(lambda blender, _, inputs: blender.local_weights(inputs), pairs, (len(self.members),))
        baselines = np.full(len(items), self.mean)
        contributions = np.zeros((len(items), self.histories.user_counts[user]))
        for member, member_weights in zip(self.members, weights.T, strict=True):
            placed = np.flatnonzero(member.placed_items[items] & member.rates)
            for place, parts in zip(placed, member.explain(user, items[placed]) if len(placed) else (), strict=True):
                baselines[place] += member_weights[place] * (parts.baseline - self.mean)
                contributions[place] += member_weights[place] * parts.contributions
        return [
            Explanation(float(score), float(baseline), parts, exact=False)
            for score, baseline, parts in zip(self.predict_known(pairs), baselines, contributions, strict=True)
        ]

    def similarities(self, item: int) -> Floats:
        return next((each for each in self.members if each.placed_items[item]), self.guide).similarities(item)

    def user_similarities(self, user: int) -> Floats | None:
        answers = (member.user_similarities(user) for member in self.members)
        return next((found for found in answers if found is not None), None)

    def vectors(self) -> tuple[Floats, Floats] | None:
        return next((found for member in self.members if (found := member.vectors())), None)

    def details(self) -> dict[str, Any]:
        return dict(self.findings)

    def check(self) -> None:
        super().check()
        design = self.blender.design
        expect(len(design.raters) == len(self.members) == len(self.models), "the blender has other members")
        expect(len(design.scales) == 2 * len(self.members) + len(self.feature_owners), "the blender has other features")
        if self.undated:
            width = 2 * len(self.members) + len(self.without_times.feature_owners)
            expect(len(self.undated.blender.design.scales) == width, "the blender for undated pairs has other features")

    def _rough_scores(self, users: Codes) -> Floats:
        shares = self.blender.shares * np.where(self.blender.design.raters > 0, 1, self.spread).astype(np.float32)
        scores = np.zeros((len(users), len(self.data.items)), np.float32)
        for share, member in zip(shares, self.members, strict=True):
            scores += share * member.scores(users)
        return scores

    def _with_unrated_placed(self, pairs: Pairs, inputs: Inputs) -> Inputs:
        """Where only some members can place an item that nobody has rated, they answer for the rest too."""
        rows = np.flatnonzero((pairs.items >= 0) & (self.data.item_counts[pairs.items] == 0))
        if len(rows):
            rates = np.array([member.rates for member in self.members])
            placed = np.column_stack([member.placed_items[pairs.items[rows]] for member in self.members]) & rates
            own, counts = inputs.predictions[rows], placed.sum(axis=1, keepdims=True)
            means = (own * placed).sum(axis=1, keepdims=True) / np.maximum(counts, 1)
            inputs.predictions[rows] = np.where(rates & ~placed & (counts > 0), means, own)
        return inputs

    def _each(self, work: Work, pairs: Pairs, shape: tuple[int, ...]) -> Floats:
        """A result for each pair from the blender that suits it, user by user so that each history is read once."""
        result, order = np.empty((len(pairs), *shape), np.float32), np.argsort(pairs.users, kind="stable")
        if pairs.times is None and self.data.time_span:
            pairs = Pairs(pairs.users, pairs.items, np.full(len(pairs), self.data.time_span[1]))
        for first, last in spans(len(pairs), _PAIRS_AT_ONCE):
            rows = order[first:last]
            if self.undated and (is_undated := self._is_undated(pairs.take(rows))).any():
                own, rows = rows[is_undated], rows[~is_undated]
                result[own] = self.without_times._blended(work, pairs.take(own), self.undated, shape)
            if len(rows):
                result[rows] = self._blended(work, pairs.take(rows), self, shape)
        return result

    def _blended(self, work: Work, pairs: Pairs, usual: BlendScorer | Understudy, shape: tuple[int, ...]) -> Floats:
        inputs, other = self._with_unrated_placed(pairs, self.inputs(pairs)), self.newcomers
        if other is None or not (is_new := other.takes(pairs, inputs)).any():
            return work(usual.blender, usual.calibration, inputs)
        result = np.empty((len(pairs), *shape), np.float32)
        result[is_new] = work(other.blender, other.calibration, inputs.timeless().take(is_new))
        if not is_new.all():
            result[~is_new] = work(usual.blender, usual.calibration, inputs.take(~is_new))
        return result

    def _is_undated(self, pairs: Pairs) -> Mask:
        """Pairs and histories that come without times stand at the data's last, where they are in no real sitting.

        Such a pair's user has no other rating at that time, and such a history has none at any other.
        """
        times, span = self.histories.times, self.data.time_span
        if times is None or span is None:
            return np.zeros(len(pairs), bool)
        users, places = np.unique(pairs.users, return_inverse=True)
        code = (span[1] - times.origin) / times.step
        own = (times.codes[self.histories.rows_of(user) if user >= 0 else slice(0)] for user in users.tolist())
        at_last, counts = np.array([(np.count_nonzero(codes == code), len(codes)) for codes in own]).T[:, places]
        return np.where(at_last == 0, pairs.times == span[1], at_last == counts)
