"""Blenders for pairs unlike any in the probe: those that lack a time, and those of strangers and short histories.

Members that are best on long histories need not be best on three ratings, and what a sitting says is of no use without
a time. So the probe is asked again in each of those ways, and a blender of its own learns from the answers.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Codes, Floats, Mask
from penchant.blend.blenders import Blender, Fitter, Kind
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs, RatingPanel
from penchant.blend.selection import Trial
from penchant.data.merging import as_histories
from penchant.data.pairs import Pairs
from penchant.records import Record

_MOST_USERS, _MOST_ROWS = 2000, 10_000
_MOST_UNDATED_ROWS = 50_000
_SHARE_OF_NEW_ITEMS = 0.08
_ROWS_TO_KNOW_A_CASE = 100


@dataclass(frozen=True)
class Rehearsal:
    inputs: Inputs
    targets: Floats
    users: Codes

    @classmethod
    def undated(cls, panel: RatingPanel, pairs: Pairs, targets: Floats) -> Self:
        rows = slice(None, None, -(-len(pairs) // _MOST_UNDATED_ROWS))
        asked = panel.masked(Pairs(pairs.users[rows], pairs.items[rows]))
        return cls(panel.without_times.inputs(asked), targets[rows], pairs.users[rows])

    @classmethod
    def as_newcomers(cls, panel: RatingPanel, pairs: Pairs, targets: Floats, rng: np.random.Generator) -> Self:
        """Some of the users, folded in with only a part of their history and no times."""
        users = np.sort(rng.permutation(np.unique(pairs.users))[:_MOST_USERS])
        rows = np.sort(rng.permutation(np.flatnonzero(np.isin(pairs.users, users)))[:_MOST_ROWS])
        whole = panel.data.take_users(users)
        # Lengths from none to all, evenly on a logarithmic scale.
        shares = (2.0 * whole.user_counts + 1) ** -rng.random(len(users))
        part = whole.select(rng.random(len(whole)) < np.repeat(shares, whole.user_counts))
        guests = panel.fold_in(as_histories(panel.data, replace(part.lines(), times=None), whole.users))
        items = np.where(rng.random(len(rows)) < _SHARE_OF_NEW_ITEMS, np.int32(-1), pairs.items[rows])
        asked = Pairs(np.searchsorted(users, pairs.users[rows]).astype(np.int32), items)
        return cls(guests.without_times.inputs(guests.masked(asked)).timeless(), targets[rows], pairs.users[rows])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        targets = np.concatenate([part.targets for part in parts])
        users = np.concatenate([part.users for part in parts])
        return cls(Inputs.joined([part.inputs for part in parts]), targets, users)

    def of_members(self, members: list[int], feature_owners: Array) -> Self:
        return replace(self, inputs=self.inputs.of_members(members, feature_owners))


@dataclass(frozen=True, kw_only=True, eq=False)
class Understudy(Record):
    """A blender and its intervals, which stand in for the main ones."""

    blender: Blender
    calibration: Intervals

    @classmethod
    def of(cls, rehearsal: Rehearsal, raters: Mask, kind: Kind, seed: int, **rules: Any) -> Self:
        inputs, targets = rehearsal.inputs, rehearsal.targets
        # A linear blender errs about as any other does, and is far quicker to fit once for each fold.
        trial = Trial.run(["bins"], inputs, targets, raters, rehearsal.users, seed)
        predictions = trial.predictions["bins"]
        calibration = Intervals.calibrated(inputs.features[trial.rows], predictions, predictions - targets[trial.rows])
        return cls(blender=Fitter(inputs, targets, raters, seed).fit(kind), calibration=calibration, **rules)


@dataclass(frozen=True, kw_only=True, eq=False)
class Newcomers(Understudy):
    least_support: float
    """The main blender had too few users with less support than this to learn from."""
    takes_new_items: bool

    @classmethod
    def beside(cls, probe: Inputs, rehearsal: Rehearsal, raters: Mask, kind: Kind, seed: int) -> Self:
        user_supports, item_supports = probe.features[:, :2].T
        least_support = float(np.sort(user_supports)[min(_ROWS_TO_KNOW_A_CASE, len(probe) // 100)])
        takes_new_items = bool(np.count_nonzero(item_supports == 0) < _ROWS_TO_KNOW_A_CASE)
        return cls.of(rehearsal, raters, kind, seed, least_support=least_support, takes_new_items=takes_new_items)

    def takes(self, pairs: Pairs, inputs: Inputs) -> Mask:
        return (inputs.features[:, 0] < self.least_support) | ((pairs.items < 0) & self.takes_new_items)
