"""A blend's members, trained on the same rows, and everything that a blender is shown of a pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Mask, in_lanes, starts_from
from penchant.blend.context import HABITS, Units, context_of, context_widths
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.models.scorer import Changes, Scorer, derived
from penchant.records import expect, floats
from penchant.threads import over_spans, row_spans

_HISTORY_ROWS_AT_ONCE = 1 << 17
_ROWS_PER_PAIR = 16
"""A pair's context costs about as much as reading this many rows of a history."""
_IMAGINED_RATINGS = 5
_TRAITS = 4
_YEAR = 31_557_600
TIMELESS = 1 + _TRAITS + HABITS
"""How many of the first features are the same whenever a pair is asked about."""


@dataclass(frozen=True)
class Inputs:
    """A row for each pair, in standard deviations of the ratings."""

    predictions: Floats
    """A column for each member. A ranker's holds its scores."""
    doubts: Floats
    """A column for each member: how unsure it is, or zero if it cannot say."""
    features: Floats
    """The first two are the logarithms of the user's and the item's number of ratings."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.predictions[rows], self.doubts[rows], self.features[rows])

    def timeless(self) -> Self:
        return type(self)(self.predictions, self.doubts, self.features[:, :TIMELESS])

    def of_members(self, members: Sequence[int], feature_owners: Array) -> Self:
        features = self.features[:, np.isin(feature_owners[: self.features.shape[1]], members)]
        return type(self)(self.predictions[:, members], self.doubts[:, members], features)


@dataclass(frozen=True, kw_only=True)
class RatingPanel(Scorer):
    members: tuple[Scorer, ...]
    guides: tuple[int, ...]
    """The members whose item vectors are the lenses of a pair's context. The first also supplies its residuals."""
    mean: float
    spread: float
    end: int | None
    traits: Floats = floats("items", _TRAITS)
    directions: Floats = floats("items", "width")
    """The lenses, side by side."""
    lens_widths: tuple[int, ...]

    @staticmethod
    def of(members: Sequence[Scorer], guides: Sequence[int], units: Units) -> RatingPanel:
        data, lenses = members[0].data, [_directions(members[guide]) for guide in guides]
        return RatingPanel(
            data=data,
            members=tuple(members),
            guides=tuple(guides),
            traits=_traits(data, units),
            directions=np.hstack(lenses),
            lens_widths=tuple(lens.shape[1] for lens in lenses),
            **units._asdict(),
        )

    @property
    def guide(self) -> Scorer:
        return self.members[self.guides[0]]

    @property
    def units(self) -> Units:
        return Units(self.mean, self.spread, self.end)

    @property
    def feature_owners(self) -> Array:
        """For each feature, the member that it cannot be had without."""
        return _feature_owners(self.guides, self.end is not None)

    @cached_property
    def without_times(self) -> Self:
        """The same members, with the features that they would have if the data had no times."""
        return self._sharing(end=None)

    def inputs(self, pairs: Pairs) -> Inputs:
        """For pairs that are `masked`."""
        predictions, doubts = np.zeros((2, len(pairs), len(self.members)), np.float32)
        for column, member in enumerate(self.members):
            answers, uncertainty = _answers_of(member, pairs)
            predictions[:, column] = self.units.standard(answers) if member.rates else answers
            doubts[:, column] = uncertainty / self.spread
        return Inputs(predictions, doubts, self._features(pairs))

    def solve_items(self, new_items: Codes) -> Changes:
        traits, directions = self.traits.copy(), self.directions.copy()
        traits[new_items] = _traits(raters_of(self.data, new_items), self.units)[new_items]
        for guide, lens in zip(self.guides, self._split(directions), strict=True):
            fresh = _directions(self.members[guide])[new_items, : lens.shape[1]]
            lens[new_items, : fresh.shape[1]] = fresh
        return {"traits": traits, "directions": directions}

    @derived
    def placed_items(self) -> Mask:
        return np.logical_or.reduce([member.placed_items for member in self.members])  # type: ignore[no-any-return]

    def check(self) -> None:
        super().check()
        expect(all(isinstance(member, Scorer) for member in self.members), "a member is not a model")
        expect(self.guides and set(self.guides) <= set(range(len(self.members))), "a guide is not a member")
        expect(len(self.lens_widths) == len(self.guides) and self.spread > 0, "the blend lacks a lens or a unit")

    @derived
    def _lenses(self) -> list[Floats]:
        return [in_lanes(lens) for lens in self._split(self.directions)]

    def _split(self, directions: Floats) -> list[Floats]:
        return np.split(directions, np.cumsum(self.lens_widths)[:-1], axis=1)

    def _features(self, pairs: Pairs) -> Floats:
        features = np.zeros((len(pairs), len(self.feature_owners)), np.float32)
        order = np.argsort(pairs.users, kind="stable")
        users, asked = np.unique(pairs.users, return_counts=True)
        counts = np.where(users >= 0, self.histories.user_counts[users], 0)
        features[order, 0] = np.repeat(np.log1p(counts), asked)
        features[:, 1 : 1 + _TRAITS] = self.traits[pairs.items] * (pairs.items >= 0)[:, None]
        if self.end is not None and pairs.times is not None:
            features[:, -1] = np.maximum(self.end - pairs.times, 0) / _YEAR
        pair_starts = starts_from(asked)

        def fill(first: int, last: int) -> None:
            chosen = order[pair_starts[first] : pair_starts[last]]
            context = context_of(self.guide, self._lenses, self.units, users[first:last], pairs.take(chosen))
            features[chosen, 1 + _TRAITS : 1 + _TRAITS + context.shape[1]] = context

        over_spans(
            fill, row_spans(starts_from(counts + _ROWS_PER_PAIR * asked), _HISTORY_ROWS_AT_ONCE) if len(pairs) else []
        )
        return features


def raters_of(data: Interactions, items: Codes) -> Interactions:
    """The rows of just the users who have any of these items."""
    return replace(data, log=None).take_users(np.unique(data.of_items(items).columns))


def _answers_of(member: Scorer, pairs: Pairs) -> tuple[Floats, Floats | float]:
    """Its predictions, and how unsure it is of them if it can say."""
    if both := getattr(member, "predict_with_uncertainty", None):
        return both(pairs)  # type: ignore[no-any-return]
    uncertainty = getattr(member, "uncertainty", None)
    return member.predict(pairs), uncertainty(member.masked(pairs)) if uncertainty else 0.0


@cache
def _feature_owners(guides: tuple[int, ...], timed: bool) -> Array:
    first, *further = context_widths(timed, len(guides))
    # The last is how long before the end the pair falls.
    return np.repeat([*guides, guides[0]], [1 + _TRAITS + first, *further, timed])


def _traits(data: Interactions, units: Units) -> Floats:
    """Each item's support, the mean and spread of its ratings, and how many years before the end they came."""
    sums = np.zeros((3, len(data.items)))
    for first, rows in data.chunks():
        values = units.standard(rows.values)
        sums[:2] += [np.bincount(rows.columns, part, rows.width) for part in (values, values**2 - 1)]
        if data.times is not None and units.end is not None:
            times = data.times.seconds(slice(data.starts[first], data.starts[first] + len(values)))
            sums[2] += np.bincount(rows.columns, (units.end - times) / _YEAR, rows.width)
    counts = data.item_counts
    means, excess = sums[:2] / (counts + _IMAGINED_RATINGS)
    spreads = np.sqrt(np.maximum(excess + 1 - means**2, 0)) - 1
    return np.column_stack([np.log1p(counts), means, spreads, sums[2] / np.maximum(counts, 1)]).astype(np.float32)


def _directions(guide: Scorer) -> Floats:
    """The guide's item vectors, centred and of unit length, so that their products are cosines."""
    if (vectors := guide.vectors()) is None:
        return np.zeros((len(guide.data.items), 0), np.float32)
    centred = vectors[1] - np.average(vectors[1], axis=0, weights=guide.data.item_counts)
    lengths = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-20)
    return np.ascontiguousarray(centred / lengths * guide.placed_items[:, None], np.float32)
