"""Adding new rows to data, without counting anything twice."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import xxhash

from penchant.arrays import Array, Codes
from penchant.data.columns import pieces_of
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import DAY, LEAST_DATE, Lines, concatenated
from penchant.data.splicing import spliced
from penchant.errors import DataError
from penchant.reporting import counted, notice
from penchant.storage import checksum

_ROWS_THAT_SHOW_A_SCALE = 100
_LOG_LINES_IN_MEMORY = 1 << 23


def combined(old: Interactions, new: Interactions) -> tuple[Interactions, Codes]:
    """The old data with the new, in which old ids keep their positions, and the users whose rows may have changed."""
    check_same_scale(old, new)
    users, user_positions = old.users.extended(new.users)
    wanted = np.flatnonzero(~new.items.text.is_in(old.excluded).to_numpy())
    items, wanted_positions = old.items.extended(new.items.take(wanted))
    item_positions = np.full(len(new.items), -1, np.int32)
    item_positions[wanted] = wanted_positions
    added = _timed_like(old, renumbered(new.lines(), user_positions, item_positions))
    named = np.unique(added.users[added.users >= 0])
    returning = named[named < len(old.users)]
    theirs = _lines_of(old, returning, called=returning)
    if new.times is not None:
        given, added = added, _not_yet_in(theirs if old.log is None else old.log, added, old.kind)
        if held := len(given) - len(added):
            notice(f"Skipped {counted(held, 'line')} with the user, item and time of a purchase that is already held.")
    patch = old.with_lines(theirs.followed_by(added), users=users, items=items)
    data = replace(
        spliced(old, patch, named),
        log=None if old.log is None and patch.log is None else _longer_log(old.lines(), added),
        catalogue=old.catalogue.overlaid(new.catalogue) if old.catalogue else new.catalogue,
        user_attributes=old.user_attributes.overlaid(new.user_attributes)
        if old.user_attributes
        else new.user_attributes,
        simulated=old.simulated or new.simulated,
    )
    return data, np.unique(added.users[added.users >= 0])


def check_same_scale(old: Interactions, new: Interactions) -> None:
    """Refuse ratings far outside an evident scale, such as 10 of 10 or -1 among five stars, and point out the rest."""
    if old.kind != "ratings" or len(old) < _ROWS_THAT_SHOW_A_SCALE or len(old.values.levels) < 3 or not len(new):
        return
    (low, high), given = old.scale, new.values.levels[new.level_counts > 0]
    if given[0] < low - (high - low) or given[-1] > high + (high - low) or given[0] < 0 < low:
        raise DataError(
            f"The new ratings run from {given[0]:g} to {given[-1]:g}, but the training data's from {low:g} to "
            f"{high:g}. Convert them to that scale, name the right column with --value-column, or say what means "
            "'not rated' with --unrated."
        )
    if given[0] < low or given[-1] > high:
        notice(
            f"The new ratings run from {given[0]:g} to {given[-1]:g}, beyond the training data's {low:g} to {high:g}. "
            "They were taken as they are."
        )


def histories_among(data: Interactions, people: Interactions, *, add_known: bool) -> Interactions:
    """Other people's rows in terms of the data's items; the rest are dropped. `add_known` adds their rows in it."""
    check_same_scale(data, people)
    everyone = np.arange(len(people.users), dtype=np.int32)
    positions = np.arange(len(data.items), dtype=np.int32) if people.items is data.items else None
    lines = renumbered(people.lines(), everyone, data.items.find(people.items.text) if positions is None else positions)
    known_at = data.users.find(people.users.text) if add_known else np.full(len(everyone), -1)
    if (known_at >= 0).any():
        known = _lines_of(data, known_at[known_at >= 0], called=everyone[known_at >= 0])
        lines = known.followed_by(_not_yet_in(known, lines, data.kind))
    return as_histories(data, lines, people.users)


def as_histories(data: Interactions, lines: Lines, users: Ids) -> Interactions:
    """Lines about the data's items as histories that its models can take: with times if, and only if, it has them."""
    return data.with_lines(_timed_like(data, lines), users=users)


def with_items(data: Interactions, more: Ids) -> Interactions:
    """The same rows, with room for further items that nobody has rated."""
    items, _ = data.items.extended(more.take(np.flatnonzero(~more.text.is_in(data.excluded).to_numpy())))
    if items is data.items:
        return data
    codes = data.item_codes.astype(np.promote_types(data.item_codes.dtype, np.min_scalar_type(len(items))), copy=False)
    unrated = data.unrated.grown(len(data.users), len(items)) if data.unrated else None
    return replace(data, items=items, item_codes=codes, unrated=unrated)


def renumbered(lines: Lines, user_positions: Codes, item_positions: Codes) -> Lines:
    """Lines with other positions for their ids. Those whose item has none are dropped."""
    users = np.append(user_positions, np.int32(-1))[lines.users]
    moved = replace(lines, users=users, items=item_positions[lines.items])
    return moved.take(moved.items >= 0)


def fingerprint(data: Interactions) -> str:
    """The same for the same rows, whatever their order or the file they came in."""
    digest = xxhash.xxh3_128()
    for ids in (data.users, data.items):
        digest.update(ids.text.str.join("\0").item().encode())
    for column in (data.starts, data.item_codes, data.values.codes, data.values.levels):
        digest.update(checksum(column).encode())
    if data.times:
        digest.update(f"{checksum(data.times.codes)} {data.times.origin} {data.times.step}".encode())
    if data.unrated:
        digest.update(data.unrated.starts.tobytes() + data.unrated.columns.tobytes())
    if data.log:
        # A return of an earlier purchase makes no row, so its size and time are in the log alone.
        returns = data.log.take(np.concatenate([piece < 0 for piece in pieces_of(data.log.values)]))
        digest.update(b"".join(np.sort(each).tobytes() for each in (returns.values, returns.times) if each is not None))
    return digest.hexdigest()


def _lines_of(data: Interactions, users: Array, *, called: Codes) -> Lines:
    lines = data.take_users(users).lines()
    return replace(lines, users=called[lines.users])


def _timed_like(data: Interactions, lines: Lines) -> Lines:
    """Lines that have no times count as happening at the last time seen."""
    if data.times is None:
        return replace(lines, times=None)
    if lines.times is None:
        return replace(lines, times=np.full(len(lines), data.time_span[1] if data.time_span else data.times.origin))
    return lines


def _longer_log(log: Lines, added: Lines) -> Lines:
    """A long log is joined on disk and mapped, since it is several times the size of the rows and seldom read."""
    if len(log) < _LOG_LINES_IN_MEMORY:
        return log.followed_by(added)
    from penchant.data.spilling import end_to_end

    def pieces(old: Array | None, new: Array) -> Iterator[Array]:
        yield from pieces_of(np.broadcast_to(-1, len(log)) if old is None else old)
        yield new

    both = zip(log.columns, log.take(slice(0)).followed_by(added).columns, strict=True)
    columns: list[Any] = [None if new is None else end_to_end(pieces(old, new), new.dtype, None) for old, new in both]
    return Lines(*columns)


def _not_yet_in(known: Lines, new: Lines, kind: str) -> Lines:
    """The new purchases less those already logged, as when exports overlap. Ratings replace, so need no such care.

    Two lines of one user, item and time are different purchases if their orders differ or, where the time is only a
    day, if their counts do.
    """
    if kind == "ratings" or known.times is None or new.times is None or not len(new):
        return new
    near = np.flatnonzero(known.times >= new.times.min())
    overlap = known.take(near[np.isin(known.times[near], new.times)])
    if not len(overlap):
        return new
    both = concatenated([overlap, new])
    assert both.times is not None
    is_day = (both.times % DAY == 0) | (both.times < LEAST_DATE)
    amounts = np.where(is_day, both.values, np.sign(both.values))
    keys = pl.DataFrame({"user": both.users, "item": both.items, "time": both.times, "amount": amounts})
    if both.orders is not None:
        # A line with no order may be any order's.
        order = pl.when(pl.col("order").min().over(keys.columns) >= 0).then("order")
        keys = keys.with_columns(order=pl.Series(both.orders)).with_columns(order)
    # In each group the logged lines come first, and as many of the new ones are their copies.
    is_copy = pl.int_range(pl.len()) < 2 * (pl.col("index") < len(overlap)).sum()
    copies = keys.with_row_index().select(is_copy.over(keys.columns)).to_series()
    return new.take(~copies.to_numpy()[len(overlap) :])
