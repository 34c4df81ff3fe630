"""A second blender, for pairs unlike any in the probe: strangers, short histories, and histories without times.

Members that are best on long histories need not be best on three ratings. So some of the probe's users are folded in
again as newcomers, with only a part of their history and no times, and this blender learns from those answers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.blenders import Blender, Fitter, Kind
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs, RatingPanel
from penchant.blend.selection import Trial
from penchant.data.interactions import Interactions
from penchant.data.merging import as_histories
from penchant.data.pairs import Pairs
from penchant.records import Record

_MOST_USERS, _MOST_ROWS = 2000, 10_000
_SHARE_OF_NEW_ITEMS = 0.08
_ROWS_TO_KNOW_A_CASE = 100


@dataclass(frozen=True)
class Rehearsal:
    inputs: Inputs
    targets: Floats
    users: Codes

    @classmethod
    def of(cls, panel: RatingPanel, pairs: Pairs, targets: Floats, rng: np.random.Generator) -> Self:
        users = np.sort(rng.permutation(np.unique(pairs.users))[:_MOST_USERS])
        rows = np.sort(rng.permutation(np.flatnonzero(np.isin(pairs.users, users)))[:_MOST_ROWS])
        whole = panel.data.take_users(users)
        # Lengths from none to all, evenly on a logarithmic scale.
        shares = (2.0 * whole.user_counts + 1) ** -rng.random(len(users))
        part = whole.select(rng.random(len(whole)) < np.repeat(shares, whole.user_counts))
        guests = panel.fold_in(as_histories(panel.data, replace(part.lines(), times=None), whole.users))
        items = np.where(rng.random(len(rows)) < _SHARE_OF_NEW_ITEMS, np.int32(-1), pairs.items[rows])
        asked = Pairs(np.searchsorted(users, pairs.users[rows]).astype(np.int32), items)
        return cls(guests.inputs(guests.masked(asked)).timeless(), targets[rows], pairs.users[rows])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        targets = np.concatenate([part.targets for part in parts])
        users = np.concatenate([part.users for part in parts])
        return cls(Inputs.joined([part.inputs for part in parts]), targets, users)


@dataclass(frozen=True, kw_only=True, eq=False)
class Newcomers(Record):
    blender: Blender
    calibration: Intervals
    least_support: float
    """The main blender had too few users with less support than this to learn from."""
    takes_new_items: bool

    @classmethod
    def fit(cls, rehearsal: Rehearsal, probe: Inputs, raters: Mask, kind: Kind, seed: int) -> Self:
        inputs, targets = rehearsal.inputs, rehearsal.targets
        trial = Trial.run([kind], inputs, targets, raters, rehearsal.users, seed)
        predictions = trial.predictions[kind]
        user_supports, item_supports = probe.features[:, :2].T
        return cls(
            blender=Fitter(inputs, targets, raters, seed).fit(kind),
            calibration=Intervals.calibrated(
                inputs.features[trial.rows], predictions, predictions - targets[trial.rows]
            ),
            least_support=float(np.sort(user_supports)[min(_ROWS_TO_KNOW_A_CASE, len(probe) // 100)]),
            takes_new_items=bool(np.count_nonzero(item_supports == 0) < _ROWS_TO_KNOW_A_CASE),
        )

    def takes(self, pairs: Pairs, inputs: Inputs, histories: Interactions, last_time: int | None) -> Mask:
        taken = (inputs.features[:, 0] < self.least_support) | ((pairs.items < 0) & self.takes_new_items)
        if last_time is not None and histories.times is not None and len(histories):
            # A history that came without times is stamped with the last one.
            ends = np.array([histories.starts[pairs.users], histories.starts[pairs.users + 1] - 1])
            times = histories.times.seconds(np.minimum(ends, len(histories) - 1))
            taken |= (times == last_time).all(axis=0) & (pairs.users >= 0)
        return taken
