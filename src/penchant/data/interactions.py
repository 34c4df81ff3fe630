"""Who rated, bought or played what: the one data type that everything else takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from penchant.arrays import Array, Doubles, Floats, Indices, Longs, Mask, Narrow, gather_runs, narrowest, starts_from
from penchant.data.catalogue import Catalogue
from penchant.data.columns import Rows, Times, Values, check_codes, extremes, tally
from penchant.data.ids import Ids
from penchant.data.lines import Kind, Lines
from penchant.records import Record, expect
from penchant.reporting import counted
from penchant.sparse import Sparse, check_starts
from penchant.storage import release
from penchant.threads import row_spans, spans

CHUNK_ROWS = 1 << 20


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Interactions(Record):
    """At most one row per user and item, grouped by user and sorted by item.

    A row takes three bytes, or five with dates. `by_user` and `by_item` widen the whole to eight for kernels;
    `chunks` does so a piece at a time. Users and items are positions in `users` and `items`, and may have no rows.
    """

    kind: Kind
    users: Ids
    items: Ids
    starts: Longs
    """User `u` owns rows `starts[u]` to `starts[u + 1]`."""
    item_codes: Narrow
    values: Values
    times: Times | None = None
    unrated: Sparse | None = None
    """Items that a user has seen and that have no row: viewed but not rated, or bought and returned."""
    log: Lines | None = None
    """The lines of a purchase log, where merging them into rows lost repeats, returns, orders or anonymous baskets."""
    catalogue: Catalogue | None = None
    user_attributes: Catalogue | None = None
    excluded: tuple[str, ...] = ()
    """Ids of items that were left out on request, and that updates leave out too."""
    unrated_marks: tuple[float, ...] = ()
    """Values, such as 0 or -1, that were read as seen but not rated, and that updates and histories read so too."""
    simulated: bool = False
    notices: tuple[str, ...] = ()
    """What was skipped, merged or assumed in reading."""

    @classmethod
    def from_lines(cls, lines: Lines, *, kind: Kind, users: Ids, items: Ids, **details: Any) -> Self:
        """Merge lines into rows. A purchase that nets to nothing or less counts as seen, not liked."""
        rows = lines.merged(kind)
        lost_detail = kind == "implicit" and (
            len(rows) < len(lines) or lines.orders is not None or (lines.values < 0).any()
        )
        has_value = ~np.isnan(rows.values) if kind == "ratings" else rows.values > 0
        unrated = None
        if not has_value.all():
            seen, rows = rows.take(~has_value), rows.take(has_value)
            unrated = Sparse.from_entries(seen.users, seen.items, np.zeros(len(seen)), (len(users), len(items)))
        return cls(
            kind=kind,
            users=users,
            items=items,
            starts=np.searchsorted(rows.users, np.arange(len(users) + 1, dtype=np.int32)),
            item_codes=rows.items.astype(narrowest(max(len(items), 1 << 16))),
            values=Values.encode(rows.values),
            times=None if rows.times is None else Times.encode(rows.times),
            unrated=unrated,
            log=lines if lost_detail else None,
            **details,
        )

    def __len__(self) -> int:
        return len(self.item_codes)

    def __repr__(self) -> str:
        rows = counted(len(self), "rating" if self.kind == "ratings" else "interaction")
        users, items = np.count_nonzero(self.user_counts), np.count_nonzero(self.item_counts)
        label = "simulated: " if self.simulated else ""
        return f"<Interactions: {label}{rows} of {counted(int(items), 'item')} by {counted(int(users), 'user')}>"

    def _repr_html_(self) -> str:
        from penchant.data.summary import summarise
        from penchant.notebook import as_html

        return as_html(repr(self)[1:-1], summarise(self))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def user_counts(self) -> Longs:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def item_counts(self) -> Longs:
        return tally(self.item_codes, len(self.items))

    @cached_property
    def level_counts(self) -> Longs:
        """How many rows have each of `values.levels`."""
        return tally(self.values.codes, len(self.values.levels))

    @cached_property
    def mean(self) -> float:
        return float(self.level_counts @ self.values.levels / max(len(self), 1))

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the values, or 1 if they are all alike. Dividing by it removes the scale."""
        if np.count_nonzero(self.level_counts) < 2:
            return 1.0
        return float(np.sqrt(self.level_counts @ (self.values.levels - self.mean) ** 2 / len(self)))

    @property
    def scale(self) -> tuple[float, float]:
        """The lowest and highest value."""
        return float(self.values.levels[0]), float(self.values.levels[-1])

    @cached_property
    def liked_from(self) -> float:
        """The least value that means liked: 70% of the way up a rating scale (4 stars of 5), or any purchase."""
        low, high = self.scale
        return low + 0.7 * (high - low) - 1e-6 * (high - low) if self.kind == "ratings" else 0.0

    @cached_property
    def liked_shares(self) -> Floats:
        """The share of users who liked each item."""
        least = int(np.count_nonzero(self.values.levels.astype(np.float32) < self.liked_from)) if len(self) else 0
        likes = tally(self.item_codes, len(self.items), self.values.codes, least)
        return (likes / max(int(np.count_nonzero(self.user_counts)), 1)).astype(np.float32)

    @cached_property
    def time_span(self) -> tuple[int, int] | None:
        """The first and last time."""
        if self.times is None or not len(self):
            return None
        first, last = (self.times.origin + self.times.step * code for code in extremes(self.times.codes))
        return first, last

    @cached_property
    def item_details(self) -> pl.DataFrame:
        """The catalogue's row for each item, in the order of `items`."""
        return self.catalogue.aligned(self.items) if self.catalogue else self.items.text.to_frame("id")

    @cached_property
    def titles(self) -> pl.Series | None:
        return self.item_details["title"] if "title" in self.item_details.columns else None

    @property
    def user_codes(self) -> Indices:
        """The user of each row."""
        return np.repeat(np.arange(len(self.users), dtype=np.uint32), self.user_counts)

    @cached_property
    def by_user(self) -> Sparse:
        return self.chunk(0, len(self.users))

    @cached_property
    def by_item(self) -> Sparse:
        return self.by_user.transposed()

    def chunk(self, first: int, last: int) -> Sparse:
        """The rows of a range of users, widened."""
        rows = slice(self.starts[first], self.starts[last])
        starts = self.starts[first : last + 1] - rows.start
        return Sparse(starts, self.item_codes[rows].astype(np.uint32), self.values.floats(rows), len(self.items))

    def chunks(self) -> Iterator[tuple[int, Sparse]]:
        """Each chunk's first user and its rows, so that a pass over any amount of data takes little memory."""
        for first, last in row_spans(self.starts, CHUNK_ROWS):
            yield first, self.chunk(first, last)
            self.release(first, last)

    def of_items(self, items: Array) -> Sparse:
        """These items' rows of `by_item`, without widening the rest."""
        is_wanted = np.zeros(len(self.items), bool)
        is_wanted[items] = True
        found = [np.empty(0, np.int64)]
        for first, last in spans(len(self), CHUNK_ROWS):
            found.append(first + np.flatnonzero(is_wanted[self.item_codes[first:last]]))
        rows = np.concatenate(found)
        starts, columns = np.searchsorted(rows, self.starts), self.item_codes[rows].astype(np.uint32)
        return Sparse(starts, columns, self.values.floats(rows), len(self.items)).transposed().take(items)

    def release(self, first: int, last: int) -> None:
        """Free the memory that reading a range of users took, if the data is mapped from a file."""
        for column in (self.item_codes, self.values.codes, *([self.times.codes] if self.times else [])):
            release(column[self.starts[first] : self.starts[last]])

    def rows_of(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])

    def seen_by(self, users: Array) -> Sparse:
        """Every item that each of these users has seen, rated or not. The values mean nothing."""
        if len(users) == 1:
            items = self.item_codes[self.rows_of(users[0])].astype(np.uint32)
            starts = np.array([0, len(items)], np.int64)
        else:
            starts, rows = gather_runs(self.starts, users)
            items = self.item_codes[rows].astype(np.uint32)
        rated = Sparse(starts, items, np.zeros(len(items), np.float32), len(self.items))
        return rated.beside(self.unrated.take(users)) if self.unrated else rated

    def lines(self) -> Lines:
        """Lines from which `with_lines` would make this data again: the log, or else the rows and the unrated."""
        if self.log is not None:
            return self.log
        times = self.times.seconds() if self.times else None
        rows = Lines(self.user_codes.view(np.int32), self.item_codes.astype(np.int32), self.values.exact(), times)
        if self.unrated is None:
            return rows
        users, items = self.unrated.rows.view(np.int32), self.unrated.columns.view(np.int32)
        earliest = np.full(len(items), self.times.origin) if self.times else None
        return rows.followed_by(Lines(users, items, np.full(len(items), np.nan), earliest))

    def with_lines(self, lines: Lines, *, users: Ids | None = None, items: Ids | None = None) -> Self:
        """Other lines, with the same kind and catalogues, and by default the same ids."""
        return self.from_lines(
            lines,
            kind=self.kind,
            users=self.users if users is None else users,
            items=self.items if items is None else items,
            catalogue=self.catalogue,
            user_attributes=self.user_attributes,
            excluded=self.excluded,
            unrated_marks=self.unrated_marks,
            simulated=self.simulated,
        )

    def with_values(self, values: Doubles) -> Self:
        """The same rows with other values, such as a model's residuals."""
        return replace(self, values=Values.encode(values.astype(np.float64)), log=None)

    def select(self, keep: Mask) -> Self:
        """The rows where a mask is true. Ids keep their positions; the log keeps only the lines of those rows."""
        log = self.log
        if log is not None:
            dropped = self.user_codes[~keep].astype(np.int64) * len(self.items) + self.item_codes[~keep]
            log = log.take(~np.isin(log.users.astype(np.int64) * len(self.items) + log.items, dropped))
        counts = np.zeros(len(self.users), np.int64)
        for first, last in row_spans(self.starts, CHUNK_ROWS):
            kept_before = starts_from(keep[self.starts[first] : self.starts[last]])
            counts[first:last] = np.diff(kept_before[self.starts[first : last + 1] - self.starts[first]])
        return self._with_rows(keep, starts=starts_from(counts), log=log)

    def take_users(self, users: Array | slice) -> Self:
        """Only these distinct users, who become users 0, 1, 2 and so on. A slice of them copies no rows."""
        rows: Rows
        if isinstance(users, slice):
            first, last, _ = users.indices(len(self.users))
            users, rows = np.arange(first, last), slice(self.starts[first], self.starts[last])
            starts = self.starts[first : last + 1] - rows.start
        else:
            starts, rows = gather_runs(self.starts, users)
        log = None if self.log is None else self.log.of_users(users, len(self.users))
        unrated = self.unrated.take(users) if self.unrated else None
        return self._with_rows(rows, users=self.users.take(users), starts=starts, unrated=unrated, log=log)

    def to_frame(self) -> pl.DataFrame:
        """The rows as `user`, `item`, `rating` or `count`, and `time` where known."""
        columns: dict[str, Any] = {
            "user": self.users.values.gather(self.user_codes),
            "item": self.items.values.gather(self.item_codes.astype(np.uint32)),
            "rating" if self.kind == "ratings" else "count": self.values.exact(),
        }
        return pl.DataFrame(columns | ({"time": self.times.seconds()} if self.times else {}))

    def check(self) -> None:
        expect(self.kind in ("ratings", "implicit"), "the kind of data is unknown")
        check_starts(self.starts, len(self))
        check_codes(self.item_codes, len(self.items), "items")
        expect(len(self.starts) == len(self.users) + 1, "users and their rows differ in number")
        expect(all(len(part.codes) == len(self) for part in (self.values, self.times) if part), "columns are uneven")
        expect(self.unrated is None or self.unrated.shape == self.shape, "unrated items have the wrong size")
        if self.log:
            for codes, ids, least in ((self.log.users, self.users, -1), (self.log.items, self.items, 0)):
                low, high = extremes(codes)
                expect(least <= low and high < len(ids), "the log has unknown users or items")

    def _with_rows(self, rows: Rows, **changes: Any) -> Self:
        times = self.times.take(rows) if self.times else None
        return replace(self, item_codes=self.item_codes[rows], values=self.values.take(rows), times=times, **changes)
