"""Stored feedback and erasures, applied to data and to models."""

import time
from contextlib import closing
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Codes, Longs, Mask
from penchant.data.catalogue import Catalogue
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import LEAST_DATE, Lines
from penchant.data.merging import combined
from penchant.data.splicing import spliced
from penchant.errors import DataError
from penchant.files import PathLike
from penchant.models.recommender import Recommender
from penchant.reporting import counted, remark
from penchant.serve.store import Backlog, Store, digest
from penchant.threads import using_threads

_MARK = "feedback"
_SPARE_IDS_FROM = 2**31 - 1


def absorbed_until(recommender: Recommender, store: Store) -> int:
    """The stamp up to which the model already holds this store's feedback."""
    return int(recommender.marks.get(_MARK, {}).get(store.identity, 0))


def data_with_feedback(data: Interactions, location: PathLike) -> tuple[Interactions, dict[str, Any]]:
    """Training data without a store's erased users and with its feedback, and the marks for the model trained on it."""
    with closing(Store(location, create=False)) as store:
        backlog = store.backlog(after=0)
    data, erased = _without(data, backlog.erased)
    if len(backlog.events):
        data, _ = combined(data, as_interactions(backlog.events, data))
    _report(backlog, erased)
    return data, {_MARK: {store.identity: backlog.stamp}}


def model_with_feedback(recommender: Recommender, location: PathLike, *, threads: int | None = None) -> Recommender:
    """The model without a store's erased users, and with the feedback that it has not absorbed yet."""
    with closing(Store(location, create=False)) as store:
        backlog = store.backlog(after=absorbed_until(recommender, store))
    data, erased = _without(recommender.data, backlog.erased)
    events, scorer = backlog.events, recommender.scorer
    with using_threads(threads):
        if len(erased):
            scorer = scorer.updated(data, erased, np.zeros(0, np.int32))
        # The mark says what is new. Batch fingerprints would take a returning user's rows for a repeat.
        updated = replace(recommender, scorer=scorer, absorbed=())
        if len(events):
            updated = updated.update(as_interactions(events, data))
    _report(backlog, erased)
    marks = {_MARK: recommender.marks.get(_MARK, {}) | {store.identity: backlog.stamp}}
    return replace(updated, absorbed=recommender.absorbed, marks=recommender.marks | marks)


def as_interactions(events: pl.DataFrame, like: Interactions) -> Interactions:
    """Events as data of another's kind and clock. To ratings, an event without one means seen."""
    (users, user_codes), (items, item_codes) = _encoded(events["user"]), _encoded(events["item"])
    values = events["rating"] if like.kind == "ratings" else events["count"].fill_null(1.0)
    times = _on_clock_of(like, events["time"].to_numpy(writable=True))
    lines = Lines(user_codes, item_codes, values.to_numpy(writable=True), times)
    return Interactions.from_lines(lines, kind=like.kind, users=users, items=items)


def _on_clock_of(data: Interactions, times: Longs) -> Longs:
    """A time that the data could hold stays as it is, so that a purchase which is in both is counted once."""
    if not data.times or not data.time_span:
        return times
    last = data.time_span[1]
    if last < LEAST_DATE:
        # The data counts days or steps of its own, in which all that can be said of a date is "next".
        return np.where(times < LEAST_DATE, times, last + data.times.step)
    if data.kind == "ratings" and last > time.time():
        # The data's clock runs ahead of ours, and a new rating must still replace an old one.
        return np.full(len(times), last + data.times.step)
    return times


def _encoded(column: pl.Series) -> tuple[Ids, Codes]:
    # The order of first appearance is enough here, and much quicker to find for one user's few events.
    positions: dict[str, int] = {}
    codes = np.array([positions.setdefault(text, len(positions)) for text in column.to_list()], np.int32)
    return Ids(pl.Series("id", list(positions), pl.String)), codes


def _without(data: Interactions, erased: frozenset[str]) -> tuple[Interactions, Codes]:
    """The data with no row, id or attribute of these users, and where they stood. Everyone else keeps their place."""
    if not erased:
        return data, np.zeros(0, np.int32)
    if attributes := data.user_attributes:
        kept = attributes.table.filter(~_is_among(attributes.table["id"], erased))
        data = replace(data, user_attributes=Catalogue(kept))
    gone = np.flatnonzero(_is_among(data.users.text, erased)).astype(np.int32)
    if not len(gone):
        return data, gone
    spare = (text for text in map(str, count(_SPARE_IDS_FROM, -1)) if data.users.position(text) < 0)
    users = Ids(data.users.in_own_type(data.users.text.clone().scatter(gone, list(islice(spare, len(gone))))))
    nothing = data.with_lines(data.take_users(gone[:0]).lines(), users=users)
    log = data.log and data.log.take(~np.isin(data.log.users, gone))
    remaining = replace(spliced(data, nothing, gone), log=log)
    if not len(remaining):
        raise DataError("Every user in the data has been erased, so there is nothing left to learn from.")
    return remaining, gone


def _is_among(users: pl.Series, erased: frozenset[str]) -> Mask:
    return np.array([digest(user) in erased for user in users.to_list()], bool)


def _report(backlog: Backlog, erased: Codes) -> None:
    removed = f", and removed {counted(len(erased), 'erased user')}" if len(erased) else ""
    remark(f"Took {counted(len(backlog.events), 'event')} from the feedback store{removed}.")
