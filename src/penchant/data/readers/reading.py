"""One pass over a source of ratings or purchases, and what it shows about the whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Doubles
from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids, as_integers
from penchant.data.interactions import Interactions
from penchant.data.item_lists import item_ids
from penchant.data.lines import NO_TIME, Kind, Lines
from penchant.data.readers import limits, names
from penchant.data.readers.batches import Batch
from penchant.data.readers.catalogues import read_catalogue
from penchant.data.readers.descriptions import Descriptions
from penchant.data.readers.folders import Folder
from penchant.data.readers.grids import is_grid, ungridded
from penchant.data.readers.id_columns import encode_ids, order_numbers
from penchant.data.readers.kinds import evident_kind, refuse_doubtful_marks, refuse_doubtful_zeros, stray_ratings
from penchant.data.readers.numbers import parse_numbers, refuse_any
from penchant.data.readers.options import Options
from penchant.data.readers.parts import Part, is_blank_row, shortened
from penchant.data.readers.roles import Roles, find_roles, unused_numbers
from penchant.data.readers.tables import resolved, table_parts
from penchant.data.readers.tally import Tally
from penchant.data.readers.times import TimeReader
from penchant.errors import DataError
from penchant.reporting import counted, notice, remark
from penchant.threads import parallel_map

_SAMPLED_VALUES = 200_000
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"


class Reading:
    """Go through `batches`, then merge their lines with `merged`, at once or user by user, and end with `finished`."""

    def __init__(self, source: Any, options: Options) -> None:
        self.options, self.tally = options, Tally()
        self.name = "the data"
        self.kind: Kind = "ratings"
        self._notices: list[str] = []
        self._source = source = resolved(source)
        folder = source if isinstance(source, Folder) and source.rows not in (source.items, source.users) else None
        self._catalogue = read_catalogue(_given(options.items, folder and folder.items), "item", self._notices)
        self._attributes = read_catalogue(_given(options.users, folder and folder.users), "user", self._notices)
        self._simulated = bool(folder and folder.simulated)
        self._excluded, self._excluded_found = item_ids(options.exclude_items), set[str]()
        self._hints, self._times = options.hints(), TimeReader(options.date_order)
        self._descriptions, self._marks = Descriptions(), options.unrated_marks
        self._roles: Roles | None = None
        self._layout, self._from_file = "", False
        self._sample, self._stride = np.empty(0), 1
        self._earliest: int | None = None

    def batches(self) -> Iterator[Batch]:
        columns, gridded, rows_before = None, False, 0
        for part in table_parts(self._source, self._hints):
            self.name = self._source.name if isinstance(self._source, Folder) and columns else part.source
            self._from_file = part.from_file
            self._notices += part.notices
            self._simulated |= part.simulated or _says_simulated(part.frame)
            if part.frame.is_empty():
                continue
            is_new, columns = part.frame.columns != columns, part.frame.columns
            if gridded := is_grid(part, self.options) if is_new else gridded:
                part, rows_before = ungridded(part, self.options, rows_before), rows_before + len(part.frame)
                self._roles, self._layout = Roles("user", "item", "value"), "a grid of users and items"
            elif is_new:
                self._take_roles(part)
            assert self._roles is not None
            if len((batch := self._batch(part, self._roles)).lines):
                yield batch
        self._conclude()

    def named(self, ids: Ids) -> Ids:
        """A batch's ids in the type that results have: text from a file, and a frame's own."""
        return Ids(ids.text) if self._from_file else ids

    def settled(self, lines: Lines) -> Lines:
        """Lines with what could only be decided at the end: what means unrated, blank times and orders."""
        times = lines.times if self._earliest is not None else None
        if self._earliest is not None and (times is None or times.min(initial=0) == NO_TIME):
            times = np.full(len(lines), self._earliest) if times is None else np.maximum(times, self._earliest)
        if self.kind == "implicit":
            # The log is kept, so it must not be a view of somebody's frame.
            times = None if times is None else np.require(times, requirements=("W", "O"))
            return replace(lines, values=np.require(lines.values, requirements=("W", "O")), times=times)
        values = np.where(np.isin(lines.values, self._marks), np.nan, lines.values) if self._marks else lines.values
        return replace(lines, values=values, times=times, orders=None)

    def merged(self, lines: Lines, users: Ids, items: Ids) -> Interactions:
        lines = self.settled(lines)
        data = Interactions.from_lines(lines, kind=self.kind, users=users, items=items)
        self.tally.count_merging(lines, data)
        return data

    def finished(self, data: Interactions) -> Interactions:
        """The data with its catalogues and notices, which are also shown."""
        if not len(data) and self.kind == "ratings" and self.options.kind is None:
            raise DataError(f"{self.name} holds no ratings, only items that were seen. Pass --kind implicit.")
        catalogue = self._descriptions.catalogue()
        catalogue = catalogue.overlaid(self._catalogue) if catalogue else self._catalogue
        notices = [*self._notices, *self.tally.notices(self.kind), *stray_ratings(data)]
        if absent := [item for item in self._excluded if item not in self._excluded_found]:
            notices.append(f"The data lacks {counted(len(absent), 'item')} to exclude, such as {shortened(absent[0])}.")
        notices += uncovered(self._catalogue, data.items, "item") + uncovered(self._attributes, data.users, "user")
        data = replace(
            data,
            catalogue=catalogue,
            user_attributes=self._attributes,
            excluded=tuple(self._excluded),
            unrated_marks=self._marks if self.kind == "ratings" else (),
            simulated=self._simulated,
            notices=tuple(dict.fromkeys(notices)),
        )
        remark(f"Read {_in_words(data)} from {self.name} ({self._layout}).")
        for text in data.notices:
            notice(text)
        return data

    def _take_roles(self, part: Part) -> None:
        roles = find_roles(part, self.options)
        if self._roles and bool(self._roles.value) != bool(roles.value):
            raise DataError(f"{part.source} has other columns than the files before it. Give them all the same.")
        self._roles = roles
        self._layout = str(roles) if part.headed else f"no header, so {roles}; --value-column and the like change that"
        self._hints.numeric.clear()
        if roles.user == roles.order:
            self._notices.append(f"No column names the users, so each {roles.order} counts as one.")
        if not roles.time and not self.options.time_column:
            dated = [name for name in part.frame.columns if re.search(r"(?i)(?<![a-z])date|timestamp", name)]
            for column in dated[:1]:
                self._notices.append(
                    "No column has a usual name for times, so the rows have none. "
                    f"If {column} holds them, pass --time-column {shortened(column)}."
                )
        if not roles.value and not self.options.kind and not self.options.value_column:
            for column in unused_numbers(part, roles)[:1]:
                self._notices.append(
                    f"No column has a usual name for ratings or counts, so each line counts once. "
                    f"If {column} holds them, pass --value-column {shortened(column)}."
                )

    def _batch(self, part: Part, roles: Roles) -> Batch:
        frame, options = part.frame, self.options
        encoded = partial(
            encode_ids, locate=part.locate, from_file=part.from_file, decimal=options.decimal or part.usual_decimal
        )
        jobs: list[Callable[[], Any]] = [
            lambda: encoded(frame[roles.user]),
            lambda: encoded(frame[roles.item]),
            lambda: self._values(part, roles),
            lambda: roles.times(part, self._times),
        ]
        (users, user_codes), (items, item_codes), values, times = parallel_map(lambda job: job(), jobs)
        has_orders = options.kind == "implicit" or not roles.value or names.plain(roles.value) not in names.RATING
        orders = order_numbers(part, roles.order) if roles.order and has_orders and options.kind != "ratings" else None
        seconds = None if times is None else times.fill_null(NO_TIME).to_numpy()
        batch = Batch(Lines(user_codes, item_codes, values, seconds, orders), users, items)
        self._descriptions.add(part, roles, items, item_codes)
        batch = self._without_gaps(batch, frame)
        self._observe(batch.lines)
        self._ask_for_numbers(frame, roles)
        return batch

    def _ask_for_numbers(self, frame: pl.DataFrame, roles: Roles) -> None:
        """Have later parts parsed straight to numbers, where this one's text held nothing else."""
        for name in filter(None, (roles.user, roles.item, roles.value, roles.time)):
            if frame[name].dtype != pl.String:
                continue
            sample = frame[name].head(1000)
            if name != roles.value and as_integers(sample) is not None:
                self._hints.numeric[name] = pl.Int64
            elif name == roles.value and not self.options.decimal and sample.str.contains(_PLAIN_NUMBER).all():
                self._hints.numeric[name] = pl.Float64

    def _values(self, part: Part, roles: Roles) -> Doubles:
        if roles.value is None:
            return np.ones(len(part.frame))
        column, decimal = part.frame[roles.value], self.options.decimal
        values = parse_numbers(column, part.locate, decimal=decimal, usual_decimal=part.usual_decimal)
        if not pl.Series([values.min(), values.max()], dtype=pl.Float64).abs().le(limits.VALUE).all():
            refuse_any(values.abs() > limits.VALUE, column, part.locate, "is too large to be a rating or a count")
        return values.to_numpy()

    def _without_gaps(self, batch: Batch, frame: pl.DataFrame) -> Batch:
        lines, tally = batch.lines, self.tally
        wanted = lines.items >= 0
        if not wanted.all():
            tally.no_item += int((~is_blank_row(frame.filter(~wanted))).sum())

        def skip(unwanted: Any) -> int:
            count = int(np.count_nonzero(wanted & unwanted)) if unwanted.any() else 0
            if count:
                wanted[unwanted] = False
            return count

        if self._excluded:
            is_excluded = batch.items.text.is_in(self._excluded)
            self._excluded_found.update(batch.items.text.filter(is_excluded))
            tally.excluded += skip(np.append(is_excluded.to_numpy(), False)[lines.items])
        tally.no_user += skip(lines.users < 0 if lines.orders is None else (lines.users < 0) & (lines.orders < 0))
        tally.no_value += skip(np.isnan(lines.values))
        return batch.keep(wanted)

    def _observe(self, lines: Lines) -> None:
        if not len(lines):
            return
        self._sample = np.append(self._sample, lines.values[:: max(self._stride, len(lines) // _SAMPLED_VALUES)])
        while len(self._sample) > _SAMPLED_VALUES:
            self._sample, self._stride = self._sample[::2].copy(), 2 * self._stride
        is_return = lines.values < 0
        if lines.orders is not None:
            self.tally.anonymous += int(np.count_nonzero(lines.users < 0))
        self.tally.returns += int(np.count_nonzero(is_return))
        self.tally.unrated += sum(int(np.count_nonzero(lines.values == mark)) for mark in self._marks)
        times = lines.times
        if times is None or times.min() == NO_TIME:
            times = np.empty(0, np.int64) if times is None else times[times != NO_TIME]
            self.tally.no_time += len(lines) - len(times)
        if len(times):
            self._earliest = int(times.min() if self._earliest is None else min(times.min(), self._earliest))

    def _conclude(self) -> None:
        if not len(self._sample) or self._roles is None:
            reasons = " ".join(self.tally.notices(self.options.kind or "ratings"))
            raise DataError(f"{self.name} has no rows with a user, an item and a value. {reasons}".strip())
        values = self._sample[~np.isin(self._sample, self._marks)]
        self.kind = self.options.kind or evident_kind(self._roles.value, values)
        if self._earliest is None:
            self.tally.no_time = 0
        if self.kind == "implicit":
            self.tally.unrated = 0
            return
        self.tally.no_user += self.tally.anonymous
        self.tally.anonymous = self.tally.returns = 0
        if self.options.unrated is None:
            refuse_doubtful_marks(values, self.name)
        if self.options.zeros is None:
            refuse_doubtful_zeros(values, self.name)


def uncovered(catalogue: Catalogue | None, ids: Ids, subject: str) -> list[str]:
    """A notice of the ids that a catalogue lacks, if there are any."""
    if catalogue is None or not len(lacking := ids.text.filter(catalogue.ids.find(ids.text) < 0)):
        return []
    example = f"such as {shortened(lacking[0])}"
    if len(lacking) == len(ids):
        example += f": its own ids look like {shortened(catalogue.ids.text[0])}"
        example += f". If another of its columns holds the data's ids, name that one {subject}_id"
    return [
        f"The table of {subject}s lacks {len(lacking):,} of the {counted(len(ids), subject)} in the data, {example}."
    ]


def _in_words(data: Interactions) -> str:
    label = "simulated " * data.simulated
    rows = counted(len(data), label + ("rating" if data.kind == "ratings" else "implicit interaction"))
    scale = f" ({data.scale[0]:g} to {data.scale[1]:g})" if data.kind == "ratings" and len(data) else ""
    return f"{rows}{scale} of {counted(len(data.items), 'item')} by {counted(len(data.users), 'user')}"


def _given(source: Any, otherwise: Any) -> Any:
    return source if source is not None else otherwise or None


def _says_simulated(frame: pl.DataFrame) -> bool:
    flags = frame.get_column("simulated", default=None)
    return flags is not None and flags.head(1000).cast(pl.String).str.contains(r"(?i)^\s*(true|1|yes|simulated)").any()
