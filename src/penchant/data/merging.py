"""Adding new rows to data, without counting anything twice."""

from dataclasses import replace

import numpy as np
import polars as pl
import xxhash

from penchant.arrays import Array, Codes
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.data.splicing import spliced
from penchant.errors import DataError
from penchant.storage import checksum

_ROWS_THAT_SHOW_A_SCALE = 100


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
        added = _not_yet_in(theirs if old.log is None else old.log, added, old.kind)
    patch = old.with_lines(theirs.followed_by(added), users=users, items=items)
    data = replace(
        spliced(old, patch, named),
        log=None if old.log is None and patch.log is None else old.lines().followed_by(added),
        catalogue=old.catalogue.overlaid(new.catalogue) if old.catalogue else new.catalogue,
        user_attributes=old.user_attributes.overlaid(new.user_attributes)
        if old.user_attributes
        else new.user_attributes,
        simulated=old.simulated or new.simulated,
    )
    return data, np.unique(added.users[added.users >= 0])


def check_same_scale(old: Interactions, new: Interactions) -> None:
    """Refuse ratings that lie further outside an evident scale than it is long, such as 10 of 10 among five stars."""
    if old.kind != "ratings" or len(old) < _ROWS_THAT_SHOW_A_SCALE or len(old.values.levels) < 3 or not len(new):
        return
    (low, high), given = old.scale, new.values.levels[new.level_counts > 0]
    if given[0] < low - (high - low) or given[-1] > high + (high - low):
        raise DataError(
            f"The new ratings run from {given[0]:g} to {given[-1]:g}, but the training data's from {low:g} to "
            f"{high:g}. Convert them to that scale, or name the right column with --value-column."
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
        returns = data.log.take(data.log.values < 0)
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


def _not_yet_in(known: Lines, new: Lines, kind: str) -> Lines:
    """The new purchases less those already logged, as when exports overlap. Ratings replace, so need no such care."""
    if kind == "ratings" or known.times is None or new.times is None or not len(new):
        return new

    def numbered(lines: Lines) -> pl.DataFrame:
        keys = pl.DataFrame({"user": lines.users, "item": lines.items, "time": lines.times, "sign": lines.values > 0})
        return keys.with_columns(copy=pl.int_range(pl.len()).over(keys.columns))

    overlap = known.take(np.isin(known.times, new.times))
    if not len(overlap):
        return new
    logged = numbered(overlap)
    fresh = numbered(new).with_row_index().join(logged, on=logged.columns, how="anti", maintain_order="left")
    return new.take(fresh["index"].to_numpy())
