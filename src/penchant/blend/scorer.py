"""A trained blend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.blenders import Blender
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs, RatingPanel
from penchant.data.pairs import Pairs
from penchant.models.generic import Explanation, top_by_scores
from penchant.models.model import Model
from penchant.records import expect
from penchant.sparse import Sparse
from penchant.threads import spans

_PAIRS_AT_ONCE = 1 << 17
_SPARE_CANDIDATES = 200


@dataclass(frozen=True, kw_only=True)
class BlendScorer(RatingPanel):
    models: tuple[Model, ...]
    """The settings that each member was trained with."""
    blender: Blender
    calibration: Intervals
    findings: dict[str, Any]

    def inputs(self, pairs: Pairs) -> Inputs:
        inputs, histories = super().inputs(pairs), self.histories
        if histories.times is not None and self.data.time_span is not None and len(histories):
            # A history that came without times is stamped with the last one. That is no burst of ratings.
            ends = np.minimum(
                [histories.starts[pairs.users], histories.starts[pairs.users + 1] - 1], len(histories) - 1
            )
            stamped = (histories.times.seconds(ends) == self.data.time_span[1]).all(axis=0) & (pairs.users >= 0)
            usual = self.blender.design.centres[2 * len(self.members) + self.timing_features]
            inputs.features[np.flatnonzero(stamped)[:, None], self.timing_features] = usual
        return inputs

    def predict_known(self, pairs: Pairs) -> Floats:
        return self.units.ratings(self._in_batches(self.blender.predict, pairs, ()))

    def predict(self, pairs: Pairs) -> Floats:
        # The probe held strangers too, so the blender knows what to make of the members' fallbacks.
        return self.predict_known(self.masked(pairs))

    def predict_unknown(self, pairs: Pairs) -> Floats:
        return self.predict_known(pairs)

    def intervals(self, pairs: Pairs, level: float) -> tuple[Floats, Floats]:
        low, high = self.units.standard(np.array(self.data.scale, np.float32))

        def bounds(inputs: Inputs) -> Floats:
            centres = np.clip(self.blender.predict(inputs), low, high)
            widths = self.calibration.half_widths(inputs.features, centres, level)
            return np.column_stack([centres - widths, centres + widths])

        lower, upper = self.units.ratings(self._in_batches(bounds, pairs, (2,))).T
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
        weights = self.blender.local_weights(self.inputs(pairs)).astype(np.float64)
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

    def vectors(self) -> tuple[Floats, Floats] | None:
        return next((found for member in self.members if (found := member.vectors())), None)

    def details(self) -> dict[str, Any]:
        return dict(self.findings)

    def check(self) -> None:
        super().check()
        design = self.blender.design
        expect(len(design.raters) == len(self.members) == len(self.models), "the blender has other members")
        expect(len(design.scales) == 2 * len(self.members) + len(self.feature_owners), "the blender has other features")

    def _rough_scores(self, users: Codes) -> Floats:
        shares = self.blender.shares * np.where(self.blender.design.raters > 0, 1, self.spread).astype(np.float32)
        return sum(share * member.scores(users) for share, member in zip(shares, self.members, strict=True))  # type: ignore[no-any-return]

    def _in_batches(self, work: Callable[[Inputs], Floats], pairs: Pairs, shape: tuple[int, ...]) -> Floats:
        """User by user, so that each history is read once."""
        result, order = np.empty((len(pairs), *shape), np.float32), np.argsort(pairs.users, kind="stable")
        for first, last in spans(len(pairs), _PAIRS_AT_ONCE):
            result[order[first:last]] = work(self.inputs(pairs.take(order[first:last])))
        return result
