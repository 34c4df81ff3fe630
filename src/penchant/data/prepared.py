"""Any source as one compact file that maps into memory. It is sorted on disk, so memory grows only with the ids."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress
from math import gcd
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant import storage
from penchant.arrays import Array, Codes, Doubles, Longs, grouped, narrowest, starts_from
from penchant.data.columns import Times, Values
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import LINE_TYPES, Lines, concatenated
from penchant.data.read import PREPARED, already_read, read
from penchant.data.readers.batches import Batch, joined, united
from penchant.data.readers.options import Options
from penchant.data.readers.reading import Reading
from penchant.data.spilling import Spill, Ticket, columns_end_to_end, end_to_end
from penchant.errors import DataError
from penchant.files import PathLike, check_writable
from penchant.records import stored_fields
from penchant.reporting import progress, tracked
from penchant.sparse import Sparse
from penchant.threads import overlapped_map, row_spans

LINES_IN_MEMORY = 1 << 21


def prepare(source: Any, path: PathLike, **options: Any) -> Interactions:
    """Write what `read(source, **options)` would give to a file, and return it mapped from there.

    The file takes the place of any earlier one only once it is whole. Sorting uses the disk beside it.
    """
    target = check_writable(path)
    if (ready := already_read(source)) is not None:
        data = read(ready, **options)
    else:
        inputs = [source, *(options.get(name) for name in ("items", "users"))]
        files = [each for given in inputs for each in (given if isinstance(given, list) else [given])]
        if target.is_file() and any(_is_same_file(file, target) for file in files):
            raise DataError(f"{path} is also an input. Name another file to write.")
        folder = None if target.exists() and not target.is_file() else target.parent
        data = _sorted_on_disk(Reading(source, Options.checked(options)), folder)
    with progress("saving"):
        storage.save(data, target, holds=PREPARED)
    return storage.load(target, Interactions, holds=PREPARED) if target.is_file() else data


def read_mapped(source: Any, **options: Any) -> Interactions:
    """What `read` gives, mapped from nameless files in the temporary folder, which go when the data does."""
    if (ready := already_read(source)) is not None:
        return read(ready, **options)
    return _sorted_on_disk(Reading(source, Options.checked(options)), None)


def _is_same_file(source: Any, target: Path) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().resolve() == target.resolve()


@dataclass(frozen=True)
class _Run:
    """Lines on disk, in the order they came and numbered by ids of their own."""

    lines: list[Ticket]
    users: Ticket
    items: Ticket
    has_orders: bool


@dataclass(frozen=True)
class _Piece:
    """The finished rows of a range of users, with their long columns on disk."""

    counts: Longs
    items: Ticket
    value_codes: Ticket
    levels: Doubles
    seconds: Ticket
    span: tuple[int, int] | None
    step: int
    unrated: Sparse


def _sorted_on_disk(reading: Reading, folder: Path | None) -> Interactions:
    """Spill the lines as they come, deal them out to ranges of users, and merge each range in memory."""
    with closing(Spill(folder)) as spill:
        runs, users, items, counts = _spilled_runs(reading, spill)

        def renumbered_runs(label: str) -> Iterator[Lines]:
            for run in tracked(runs, label):
                lines = spill.get_lines(run.lines)
                user_at, item_at = (
                    _positions(spill.get_ids(run.users), users),
                    _positions(spill.get_ids(run.items), items),
                )
                yield reading.settled(replace(lines, users=user_at[lines.users], items=item_at[lines.items]))

        ranges = row_spans(starts_from(counts), LINES_IN_MEMORY)
        dealt = overlapped_map(lambda lines: _dealt(lines, ranges, spill), renumbered_runs("sorting"))

        def lines_of_range(position: int) -> tuple[Lines, Ids]:
            first, last = ranges[position]
            lines = concatenated(
                [spill.get_lines(run, slice(*starts[position : position + 2])) for run, starts in dealt]
            )
            return replace(lines, users=lines.users - np.int32(first)), users.take(np.arange(first, last))

        shares = map(lines_of_range, tracked(range(len(ranges)), "merging"))
        pieces = overlapped_map(lambda share: _spilled_piece(reading.merged(*share, items), spill), shares)
        data = _assembled(pieces, reading, reading.named(users), reading.named(items), spill, folder)
        has_orders = any(run.has_orders for run in runs)
        if reading.kind == "implicit" and (reading.tally.merged or reading.tally.returns or has_orders):
            data = replace(data, log=_log(renumbered_runs("logging"), data.times is not None, has_orders, folder))
    return reading.finished(data)


def _spilled_runs(reading: Reading, spill: Spill) -> tuple[list[_Run], Ids, Ids, Longs]:
    """Also all the ids, and how many lines each user has."""
    users = items = Ids(pl.Series("id", []))
    counts = np.zeros(0, np.int64)

    def spilled(batch: Batch) -> _Run:
        nonlocal users, items, counts
        lines = batch.lines
        users, (old, new) = united([users, batch.users])
        items, _ = united([items, batch.items])
        earlier, counts = counts, np.zeros(len(users), np.int64)
        counts[old[:-1]] = earlier
        counts[new[:-1]] += np.bincount(lines.users + 1, minlength=len(new))[1:]
        tickets = spill.put_lines(lines), spill.put_ids(batch.users), spill.put_ids(batch.items)
        return _Run(*tickets, has_orders=lines.orders is not None)

    runs = overlapped_map(lambda waiting: spilled(joined(waiting)), _gathered(reading.batches()))
    return runs, users, items, counts


def _gathered(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(len(each.lines) for each in waiting) >= LINES_IN_MEMORY:
            yield waiting
            waiting = []
    if waiting:
        yield waiting


def _positions(some: Ids, everyone: Ids) -> Codes:
    return np.append(everyone.find(some.values), np.int32(-1))


def _dealt(lines: Lines, ranges: list[tuple[int, int]], spill: Spill) -> tuple[list[Ticket], Longs]:
    """The lines by range of users and else in their order, and where each range starts. Anonymous lines come last."""
    sizes = [*(last - first for first, last in ranges), 1]
    shares = np.repeat(np.arange(len(sizes), dtype=narrowest(len(sizes))), sizes)[lines.users]
    order, starts = grouped(shares, len(sizes))
    return spill.put_lines(lines.take(order)), starts


def _spilled_piece(rows: Interactions, spill: Spill) -> _Piece:
    span = rows.time_span
    return _Piece(
        counts=rows.user_counts,
        items=spill.put(rows.item_codes),
        value_codes=spill.put(rows.values.codes),
        levels=rows.values.levels,
        seconds=spill.put(rows.times.seconds() if rows.times else None),
        span=span,
        step=rows.times.step if rows.times and span and span[0] < span[1] else 0,
        unrated=rows.unrated or Sparse.empty(*rows.shape),
    )


def _assembled(
    pieces: list[_Piece], reading: Reading, users: Ids, items: Ids, spill: Spill, folder: Path | None
) -> Interactions:
    levels = np.unique(np.concatenate([piece.levels for piece in pieces]))
    value_type = narrowest(len(levels))
    value_codes = (np.searchsorted(levels, p.levels).astype(value_type)[spill.get(p.value_codes)] for p in pieces)
    times = None
    if pieces[0].seconds:
        spans = [piece.span for piece in pieces if piece.span] or [(0, 0)]
        origin, end = min(first for first, _ in spans), max(last for _, last in spans)
        step = gcd(*(piece.step for piece in pieces), *(first - origin for first, _ in spans)) or 1
        codes = ((spill.get(piece.seconds) - origin) // step for piece in pieces)
        times = Times(end_to_end(codes, Times.code_type((end - origin) // step), folder), origin, step)
    unrated = Sparse.stacked(*(piece.unrated for piece in pieces))
    item_type = narrowest(max(len(items), 1 << 16))
    return Interactions(
        kind=reading.kind,
        users=users,
        items=items,
        starts=starts_from(np.concatenate([piece.counts for piece in pieces])),
        item_codes=end_to_end((spill.get(piece.items) for piece in pieces), item_type, folder),
        values=Values(end_to_end(value_codes, value_type, folder), levels),
        times=times,
        unrated=unrated if len(unrated.columns) else None,
    )


def _log(runs: Iterable[Lines], has_times: bool, has_orders: bool, folder: Path | None) -> Lines:
    is_kept = (True, True, True, has_times, has_orders)

    def kept(lines: Lines) -> list[Array]:
        return [np.full(len(lines), -1) if each is None else each for each in compress(lines.columns, is_kept)]

    columns = columns_end_to_end(map(kept, runs), list(compress(LINE_TYPES, is_kept)), folder)
    return Lines(**dict(zip(compress(stored_fields(Lines), is_kept), columns, strict=True)))
