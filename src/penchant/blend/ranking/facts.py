"""What a ranker knows of each item apart from any member: how popular, how liked, with whom, and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Codes, Floats, Longs, in_lanes
from penchant.blend.panel import raters_of
from penchant.blend.ranking.views import LIKED, RECENT, Views, view_count
from penchant.data.interactions import Interactions
from penchant.models.ranking.preference import Preference
from penchant.models.scorer import Changes, Scorer, derived
from penchant.records import expect, floats, longs

_MOST_ERAS = 32
_SHRINKAGE = 4
_ERAS_AROUND = np.array([[0, 1], [1, 4], [1, _MOST_ERAS], [-2, 0]])
"""Ranges of eras from that of a user's last row: the same, the next few, all later ones, and the last few."""


@dataclass(frozen=True, kw_only=True)
class Facts(Scorer):
    """It scores nothing. It is a scorer so that it grows with the data in an update."""

    preference: Preference
    table: Floats = floats("items", "facts")
    """The first column is the logarithm of the item's rows."""
    era_ends: Longs = longs("era ends")
    """Times that cut the rows into eras of about equal size."""
    era_rows: Floats = floats("items", "eras")

    @classmethod
    def of(cls, data: Interactions, preference: Preference) -> Self:
        era_ends = np.empty(0, np.int64)
        if data.times:
            eras = int(np.clip(len(data) // len(data.items), 2, _MOST_ERAS))
            times = np.sort(data.times.seconds(slice(None, None, len(data) // 100_000 + 1)))
            era_ends = times[np.arange(1, eras) * len(times) // eras]
        return cls(data=data, preference=preference, era_ends=era_ends, **_gathered(data, preference, era_ends))

    @property
    def width(self) -> int:
        facts, timed = self.table.shape[1], self.data.times is not None
        return int(facts) * (2 + timed) + view_count(self.data) + timed * (len(_ERAS_AROUND) + 1)

    def features(self, views: Views, candidates: Codes) -> list[Floats]:
        """The candidates' facts, their means over the user's own items, and how popular each was in the user's day."""
        tastes = [LIKED] if views.last_times is None else [LIKED, RECENT]
        sums = views.sums(self._table_in_lanes, tastes)[:, :, : self.table.shape[1]]
        means = sums / (views.totals[:, tastes, None] + np.float32(1e-6))
        sizes = np.log1p(views.totals[:, None, : view_count(self.data)])
        parts = [self.table.take(candidates, axis=0), means.reshape(len(means), 1, -1), sizes]
        if views.last_times is not None:
            eras, era = self.era_rows.shape[1], np.searchsorted(self.era_ends, views.last_times)[:, None, None]
            first = np.minimum(np.maximum(era + _ERAS_AROUND[:, 0], 0), eras - 1)
            last = np.minimum(np.maximum(era + _ERAS_AROUND[:, 1], 1), eras)
            rows = candidates[:, :, None].astype(np.int64) * (eras + 1)
            between = self._rows_before.take(rows + last) - self._rows_before.take(rows + first)
            parts += [np.log1p(between / (last - first).astype(np.float32)), era.astype(np.float32)]
        return parts

    def solve_items(self, new_items: Codes) -> Changes:
        changes = {"table": self.table.copy(), "era_rows": self.era_rows.copy()}
        usual = np.average(self.table[:, 1:], axis=0, weights=np.expm1(self.table[:, 0]))
        for name, fresh in _gathered(raters_of(self.data, new_items), self.preference, self.era_ends, usual).items():
            changes[name][new_items] = fresh[new_items]
        return changes

    def check(self) -> None:
        super().check()
        expect(self.era_rows.shape[1] == len(self.era_ends) + 1, "the eras are uneven")

    @derived
    def _table_in_lanes(self) -> Floats:
        return in_lanes(self.table)

    @derived
    def _rows_before(self) -> Floats:
        return np.pad(self.era_rows.cumsum(axis=1), ((0, 0), (1, 0)))


def _gathered(data: Interactions, preference: Preference, era_ends: Longs, usual: Floats | None = None) -> Changes:
    """An item's means are drawn towards the `usual` ones, which by default are those of all these rows."""
    items, eras, counts = len(data.items), len(era_ends) + 1, data.item_counts
    strengths, activity, era_rows = np.zeros(items), np.zeros(items), np.zeros((items, eras))
    for first, rows in data.chunks():
        own = slice(data.starts[first], data.starts[first + rows.shape[0]])
        strengths += np.bincount(rows.columns, preference.of_values(data.values.levels)[data.values.codes[own]], items)
        activity += np.bincount(rows.columns, np.log1p(rows.counts).repeat(rows.counts), items)
        if data.times:
            cells = np.searchsorted(era_ends, data.times.seconds(own)) + rows.columns * np.int64(eras)
            era_rows += np.bincount(cells, minlength=era_rows.size).reshape(items, eras)
    sums = [strengths, activity, *([era_rows @ np.arange(eras)] if data.times else [])]
    means = [each.sum() / len(data) if usual is None else usual[place] for place, each in enumerate(sums)]
    facts = [np.log1p(counts)]
    facts += [(each + _SHRINKAGE * mean) / (counts + _SHRINKAGE) for each, mean in zip(sums, means, strict=True)]
    if data.times:
        facts += [np.log1p(era_rows[:, -max(eras // share, 1) :].sum(axis=1)) for share in (16, 4)]
    return {"table": np.column_stack(facts).astype(np.float32), "era_rows": era_rows.astype(np.float32)}
