"""How much each row says that a user wants more of the same."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Array, Doubles, Floats, Longs, gather_runs, starts_from
from penchant.data.interactions import Interactions
from penchant.models.settings import setting
from penchant.records import Record, expect
from penchant.sparse import Sparse
from penchant.threads import parallel_map, row_spans

_DISLIKED_UP_TO, _FULLY_LIKED_FROM = 0.25, 0.75
_CACHED_ROWS = 1 << 17


def count_weight_setting(default: float = 1.0) -> Any:
    return setting(default, "How much more a large count weighs. At 0, every pick is alike.", low=0, search=(0, 4))


@dataclass(frozen=True, kw_only=True)
class Preference(Record):
    """Turns counts and ratings into strengths, of which 1 is usual. It keeps the training data's scale for later rows.

    A count's strength grows with its logarithm. A rating's is 0 in the scale's lowest quarter and 1 in its highest.
    """

    usual_count: float = 1.0
    count_weight: float = 1.0
    """How much a large count adds. At 0, every purchase or play is alike."""
    disliked: float | None = None
    """The highest rating that has no strength. None for counts, and where all ratings are alike."""
    liked: float = 1.0
    recency: float = 0.0
    """In a history, a row with `n` later rows counts `(1 + n) ** -recency`."""

    @classmethod
    def of(cls, data: Interactions, *, count_weight: float = 1.0, recency: float = 0.0) -> Self:
        low, high = data.scale
        recency = recency if data.times else 0.0
        if data.kind == "implicit":
            median = data.values.levels[np.searchsorted(data.level_counts.cumsum(), len(data) / 2)]
            return cls(usual_count=float(median), count_weight=count_weight, recency=recency)
        if low == high:
            return cls(count_weight=0.0, recency=recency)
        disliked, liked = (low + share * (high - low) for share in (_DISLIKED_UP_TO, _FULLY_LIKED_FROM))
        return cls(disliked=disliked, liked=liked, recency=recency)

    def strengths(self, data: Interactions) -> Sparse:
        """A strength for each row of the data, whatever its time. Those of disliked items are stored zeros."""
        strengths = self.of_values(data.values.levels)[data.values.codes]
        return Sparse(data.starts, data.item_codes.astype(np.uint32), strengths, len(data.items))

    def positives(self, data: Interactions) -> Sparse:
        """`strengths`, less the rows that have none."""
        strengths = self.of_values(data.values.levels)
        # Strengths rise with the values, so those that have none come first.
        if not (least := int(np.count_nonzero(strengths == 0))):
            return self.strengths(data)

        def kept(first: int, last: int) -> Array:
            return data.values.codes[data.starts[first] : data.starts[last]] >= least

        def fill(part: int) -> None:
            (first, last), entries = parts[part], slice(edges[part], edges[part + 1])
            rows = data.starts[first] + np.flatnonzero(kept(first, last))
            starts[first : last + 1] = entries.start + np.searchsorted(rows, data.starts[first : last + 1])
            columns[entries], values[entries] = data.item_codes[rows], strengths[data.values.codes[rows]]

        parts = row_spans(data.starts, _CACHED_ROWS)
        edges = starts_from(np.array([np.count_nonzero(kept(*part)) for part in parts]))
        starts, columns, values = (
            np.empty_like(data.starts),
            np.empty(edges[-1], np.uint32),
            np.empty(edges[-1], np.float32),
        )
        parallel_map(fill, range(len(parts)))
        return Sparse(starts, columns, values, len(data.items))

    def item_totals(self, data: Interactions, power: int = 1) -> Doubles:
        """The sum of each item's strengths, or of a power of them."""
        of_level, totals = self.of_values(data.values.levels).astype(np.float64) ** power, np.zeros(len(data.items))
        for first, last in row_spans(data.starts, max(_CACHED_ROWS, len(totals))):
            rows = slice(data.starts[first], data.starts[last])
            totals += np.bincount(data.item_codes[rows], of_level[data.values.codes[rows]], len(totals))
            data.release(first, last)
        return totals

    def history(self, data: Interactions, users: Array, *, keep_total: bool = False) -> Sparse:
        """These users' rows, in order, with earlier ones faded. `keep_total` gives what they lose to the later."""
        starts, rows = gather_runs(data.starts, users)
        strengths = self.of_values(data.values.exact(rows))
        if self.recency and data.times:
            fades = (1 + later_rows(starts, data.times.codes[rows])) ** np.float32(-self.recency)
            if keep_total:
                counts = starts[1:] - starts[:-1]
                owners = np.arange(len(counts)).repeat(counts)
                fades *= counts[owners] / np.bincount(owners, fades)[owners]
            strengths *= fades
        return Sparse(starts, data.item_codes[rows].astype(np.uint32), strengths, len(data.items))

    def of_values(self, values: Array) -> Floats:
        if self.disliked is not None:
            return np.clip((values - self.disliked) / (self.liked - self.disliked), 0, 1).astype(np.float32)
        growth = np.log1p(np.maximum(values, 0) / self.usual_count)
        return ((1 + self.count_weight * growth) / (1 + self.count_weight * np.log(2))).astype(np.float32)  # type: ignore[no-any-return]

    def details(self) -> dict[str, Any]:
        return {"recency": self.recency} if self.recency else {}

    def check(self) -> None:
        expect(self.usual_count > 0 and self.count_weight >= 0 and self.recency >= 0, "strengths are not valid")
        expect(self.disliked is None or self.disliked < self.liked, "the scale is not valid")


def in_time_order(starts: Longs, times: Array) -> tuple[Longs, Longs]:
    """The rows' order by user and time, and where in that order each sitting starts: a user's rows of one time."""
    keys = np.repeat(np.arange(len(starts) - 1) << int(times.max(initial=0)).bit_length(), starts[1:] - starts[:-1])
    keys |= times.astype(np.int64)
    order = np.argsort(keys)
    keys = keys[order]
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    return order, np.flatnonzero(is_edge)


def later_rows(starts: Longs, times: Array) -> Floats:
    """How many of its user's rows come after each row. Rows of one time have no order, so each counts half."""
    order, sittings = in_time_order(starts, times)
    middles = np.repeat((sittings[1:] + sittings[:-1] + 1) / 2, sittings[1:] - sittings[:-1])
    later = np.empty(len(order), np.float32)
    later[order] = np.repeat(starts[1:], starts[1:] - starts[:-1]) - middles
    return later
