"""From a file, a frame or a database to `Interactions`, or to the pairs of a question."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from penchant import storage
from penchant.data.interactions import Interactions
from penchant.data.item_lists import item_ids
from penchant.data.lines import Kind
from penchant.data.readers.batches import Batch, joined
from penchant.data.readers.catalogues import read_catalogue
from penchant.data.readers.grids import is_grid, ungridded
from penchant.data.readers.id_columns import ids_in
from penchant.data.readers.options import Options
from penchant.data.readers.parts import Part, is_blank_row
from penchant.data.readers.reading import Reading, uncovered
from penchant.data.readers.roles import find_roles
from penchant.data.readers.tables import EmptyTableError, table_parts
from penchant.data.readers.tally import Tally
from penchant.data.readers.times import TimeReader
from penchant.errors import DataError
from penchant.reporting import notice

PREPARED = "prepared data"
_PEAK_BYTES_A_LINE = 100


def read(source: Any, *, items: Any = None, kind: Kind | None = None, **options: Any) -> Interactions:
    """Ratings or purchases from a file, folder, zip, frame, sparse matrix, database URL or public set's name.

    `items` and `users` are tables that describe them. `kind` is `"ratings"` or `"implicit"`, and `zeros` is `"rating"`
    or `"unrated"`. `unrated` is another value that means no rating, such as -1, or `"none"`. `user_column`,
    `item_column`, `value_column`, `time_column` and `order_column` take a name, a position from 1, or `"none"`.
    `exclude_items` takes ids or a file of them. `date_order` (`"dmy"`, `"mdy"`) and `decimal` (`"point"`, `"comma"`)
    settle ambiguous spellings. `grid`, `sheet` and `query` say where the rows are. What is not given is told from the
    data.
    """
    chosen = Options.checked(options | {"items": items, "kind": kind})
    if (ready := already_read(source)) is not None:
        return _amended(ready, chosen)
    reading, batches, lines = Reading(source, chosen), [], 0
    for batch in reading.batches():
        batches.append(batch)
        lines += len(batch.lines)
        if lines > 1 << 24 and len(batches) > 1:
            _check_memory(lines, reading.name)
    whole = joined(batches)
    del batches, batch
    return reading.finished(reading.merged(whole.lines, reading.named(whole.users), reading.named(whole.items)))


def read_pairs(source: Any, **options: Any) -> pl.DataFrame:
    """Every row of a source, in order, as `user` and `item` in their own types and perhaps `time` in seconds."""
    chosen = Options.checked(options)
    if (ready := already_read(source)) is not None:
        return ready.to_frame().drop("rating", "count", strict=False)
    times = TimeReader(chosen.date_order)
    try:
        pieces = [_pairs_in(part, chosen, times) for part in table_parts(source, chosen.hints())]
    except EmptyTableError:
        if isinstance(source, str | os.PathLike):
            raise
        return pl.DataFrame(schema={"user": pl.String, "item": pl.String})
    return pl.concat(pieces, how="diagonal_relaxed")


def options_like(data: Interactions) -> dict[str, Any]:
    """The options with which to read further rows of this data, such as an update or a test file."""
    if data.kind != "ratings":
        return {"kind": data.kind}
    is_signed = data.values.levels.min(initial=0) < 0
    zeros = "unrated" if 0 in data.unrated_marks else "rating" if is_signed or 0 in data.values.levels else None
    unrated = next(filter(None, data.unrated_marks), "none" if is_signed else None)
    return {"kind": data.kind, "zeros": zeros, "unrated": unrated}


def already_read(source: Any) -> Interactions | None:
    """The source itself, or the contents of a prepared file, mapped."""
    if isinstance(source, str | os.PathLike) and len(os.fspath(source)) < 4096 and storage.contents(source) == PREPARED:
        return storage.load(source, Interactions, holds=PREPARED)
    return source if isinstance(source, Interactions) else None


def _pairs_in(part: Part, options: Options, times: TimeReader) -> pl.DataFrame:
    for text in part.notices:
        notice(text)
    if part.frame.width > 2 and is_grid(part, options):
        part = ungridded(part, options, 0)
    roles = find_roles(part, options, values_matter=False)
    named = {"user": roles.user, "item": roles.item}
    columns = {role: ids_in(part, name) if part.from_file else part.frame[name] for role, name in named.items()}
    if (seconds := roles.times(part, times)) is not None:
        columns["time"] = seconds
    pairs = pl.DataFrame(columns)
    return pairs.filter(~is_blank_row(part.frame)) if part.from_file and pairs["user"].has_nulls() else pairs


def _amended(data: Interactions, options: Options) -> Interactions:
    """Data that was read earlier, with those options that can still apply."""
    if options.kind not in (None, data.kind):
        raise DataError(f"The data was already read as {data.kind}. Read its source again with --kind {options.kind}.")
    notices: list[str] = []
    for field, subject, source, ids in (
        ("catalogue", "item", options.items, data.items),
        ("user_attributes", "user", options.users, data.users),
    ):
        if catalogue := read_catalogue(source, subject, notices):  # type: ignore[arg-type]
            notices += uncovered(catalogue, ids, subject)
            old = getattr(data, field)
            data = replace(data, **{field: old.overlaid(catalogue) if old else catalogue})  # type: ignore[arg-type]
    if excluded := [item for item in item_ids(options.exclude_items) if item not in data.excluded]:
        data = _without_items(data, excluded, notices)
    for mark in options.unrated_marks:
        if data.kind == "ratings" and mark in data.values.levels:
            option = f"--unrated {mark:g}" if mark else "--zeros unrated"
            raise DataError(
                f"The data was already read with {mark:g} as a rating. Read its source again with {option}."
            )
    if options.named_columns:
        notice(f"The data was already read, so --{next(iter(options.named_columns))}-column does not apply to it.")
    for text in notices:
        notice(text)
    return replace(data, notices=(*data.notices, *notices)) if notices else data


def _without_items(data: Interactions, excluded: list[str], notices: list[str]) -> Interactions:
    lines = data.lines()
    wanted = ~data.items.text.is_in(excluded).to_numpy()[lines.items]
    kept = Batch(lines, data.users, data.items).keep(wanted)
    notices += Tally(excluded=int(np.count_nonzero(~wanted))).notices(data.kind)
    smaller = data.with_lines(kept.lines, users=kept.users, items=kept.items)
    return replace(smaller, excluded=(*data.excluded, *excluded), notices=data.notices)


def _check_memory(lines: int, name: str) -> None:
    import psutil

    if lines * _PEAK_BYTES_A_LINE > psutil.virtual_memory().total:
        raise DataError(f"{name} is too large to read into this machine's memory. Run `penchant prepare` on it first.")
