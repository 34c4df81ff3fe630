"""What users did after training, kept durably: feedback, erasures, exposures and conversions."""

import hashlib
import json
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from penchant.errors import PenchantError, SettingError
from penchant.files import PathLike
from penchant.serve.tables import clock, conversions, erasures, experiments, exposures, feedback, receipts
from penchant.web.database import Database

RETRY_SECONDS = 300
"""An event with no id that repeats the one before within this time is taken for a retry."""

_MICROSECONDS = 1_000_000
_EVENT_COLUMNS = {"user": pl.String, "item": pl.String, "rating": pl.Float64, "count": pl.Float64, "time": pl.Int64}
_EVENTS = sa.select(*feedback.c["user_id", "item_id", "rating", "count", "time"]).order_by(feedback.c.stamp)
_EVENTS_OF_USER = _EVENTS.where(feedback.c.user_id == sa.bindparam("user"), feedback.c.stamp > sa.bindparam("after"))
_LAST_STAMP = sa.select(clock.c.stamp)
_ROWS_AT_ONCE = 4096


class ReusedIdError(PenchantError):
    """An event's id that already stands for something else."""


@dataclass(frozen=True)
class Backlog:
    """What a model has yet to absorb, as of one moment."""

    events: pl.DataFrame
    erased: frozenset[str]
    """Digests of everyone ever erased."""
    stamp: int


def digest(*parts: str) -> str:
    """Recognises an id without keeping it."""
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).hexdigest()


class Store:
    def __init__(self, location: PathLike, *, create: bool = True) -> None:
        self.database = Database(location, Path(__file__).with_name("migrations"), "feedback", create=create)
        with self.database.reading() as connection:
            self.identity: str = connection.execute(sa.select(clock.c.store)).scalar_one()

    def close(self) -> None:
        self.database.close()

    def add_feedback(
        self,
        user: str,
        item: str,
        *,
        rating: float | None = None,
        count: float | None = None,
        when: int | None = None,
        key: str | None = None,
    ) -> bool:
        """Store an event, unless it is a retry or predates its user's erasure. Returns whether it was stored."""
        event = {"user_id": user, "item_id": item, "rating": rating, "count": count}
        timed = {} if when is None else {"time": when}
        with self.database.writing() as connection:
            if when is not None and when * _MICROSECONDS < _erased_at(connection, user):
                return False
            stamp = _next_stamp(connection)
            # An order may hold an item on several lines, so its resent lines need not follow their own first copies.
            line = timed | {"count": count} if timed else {}
            last = _latest(connection, feedback, user_id=user, item_id=item, **line)
            if _is_retry(connection, feedback, event | timed, key, last, stamp):
                return False
            # Equal times would make two purchases look like one line exported twice.
            now = max(stamp // _MICROSECONDS, last["time"] + 1 if last else 0)
            connection.execute(feedback.insert(), event | {"stamp": stamp, "time": now} | timed)
        return True

    def add_conversion(self, experiment: str, user: str, value: float | None = None, *, key: str | None = None) -> bool:
        """Store a conversion, unless it is a retry or the user was erased. Returns whether it was stored."""
        event = {"user_id": user, "value": value}
        with self.database.writing() as connection:
            stamp, last = _next_stamp(connection), _latest(connection, conversions, user_id=user)
            if _erased_at(connection, user) or _is_retry(connection, conversions, event, key, last, stamp):
                return False
            connection.execute(conversions.insert(), event | {"stamp": stamp, "experiment": experiment})
        return True

    def add_exposure(self, experiment: str, user: str, arm: str) -> None:
        """Note a user's first request for a list. Erased users stay out of experiments."""
        exposure = {"experiment": experiment, "user_id": user}
        with self.database.reading() as connection:
            if _latest(connection, exposures, **exposure) or _erased_at(connection, user):
                return
        with self.database.writing() as connection:
            if not _latest(connection, exposures, **exposure) and not _erased_at(connection, user):
                connection.execute(exposures.insert(), exposure | {"arm": arm, "stamp": _next_stamp(connection)})

    def erase(self, user: str) -> None:
        """Delete all that names the user, and keep a digest so that no model's copy of them is used again."""
        with self.database.writing() as connection:
            for table in (feedback, exposures, conversions):
                connection.execute(table.delete().where(table.c.user_id == user))
            connection.execute(erasures.delete().where(erasures.c.digest == digest(user)))
            connection.execute(erasures.insert(), {"digest": digest(user), "stamp": _next_stamp(connection)})
        self.database.scrub()

    def events_of(self, user: str, after: int) -> pl.DataFrame:
        with self.database.reading() as connection:
            return _frame(connection.execute(_EVENTS_OF_USER, {"user": user, "after": after}), _EVENT_COLUMNS)

    def backlog(self, after: int) -> Backlog:
        """The events after a stamp, and all those of people who came back after being erased."""
        with self.database.reading() as connection:
            stamp = connection.execute(_LAST_STAMP).scalar_one()
            erased = frozenset(connection.scalars(sa.select(erasures.c.digest)))
            earlier = sa.select(feedback.c.user_id).where(feedback.c.stamp <= after).distinct()
            returned = [user for user in connection.scalars(earlier) if digest(user) in erased] if erased else []
            wanted = _EVENTS.where((feedback.c.stamp > after) | feedback.c.user_id.in_(returned))
            return Backlog(_frame(connection.execute(wanted), _EVENT_COLUMNS), erased, stamp)

    def begin_experiment(self, name: str, shares: dict[str, float]) -> None:
        """Record an experiment's plan, or on a restart check that it is the same."""
        with self.database.writing() as connection:
            if not (known := _latest(connection, experiments, name=name)):
                plan = {"name": name, "shares": json.dumps(shares), "stamp": _next_stamp(connection)}
                connection.execute(experiments.insert(), plan)
            elif (planned := json.loads(known["shares"])) != shares:
                arms = ", ".join(f"{arm} {share:.1%}" for arm, share in planned.items())
                raise SettingError(
                    f"The experiment {name!r} began with {arms}. Other arms or shares would move users between arms, "
                    "so start a new one with --experiment NAME."
                )

    def experiments(self) -> dict[str, dict[str, float]]:
        """The planned shares of each experiment, the latest first."""
        with self.database.reading() as connection:
            rows = connection.execute(sa.select(experiments).order_by(experiments.c.stamp.desc()))
            return {row.name: json.loads(row.shares) for row in rows}

    def outcomes(self, experiment: str) -> pl.DataFrame:
        """A row for each exposed user: `arm`, and `converted` and `value` from then on."""
        arm, is_exposed = exposures.c.arm, exposures.c.experiment == experiment
        converting = (
            sa.select(arm, sa.func.sum(conversions.c.value))
            .join_from(conversions, exposures, conversions.c.user_id == exposures.c.user_id)
            .where(is_exposed, conversions.c.experiment == experiment, conversions.c.stamp > exposures.c.stamp)
            .group_by(conversions.c.user_id, arm)
        )
        with self.database.reading() as connection:
            converted = _frame(connection.execute(converting), {"arm": pl.String, "value": pl.Float64})
            sizes = connection.execute(sa.select(arm, sa.func.count()).where(is_exposed).group_by(arm)).all()
        # Most users do not convert, and those are alike, so they are counted and not fetched.
        others = [
            pl.select(arm=pl.repeat(name, size - (converted["arm"] == name).sum()), converted=False)
            for name, size in sizes
        ]
        users = pl.concat([converted.with_columns(converted=True), *others], how="diagonal")
        return users.select("arm", "converted", "value")


def _next_stamp(connection: sa.Connection) -> int:
    # Following the wall clock keeps stamps ahead of every model's mark, even in a store restored from a backup.
    stamp = max(connection.execute(_LAST_STAMP).scalar_one() + 1, time.time_ns() // 1000)
    connection.execute(clock.update(), {"stamp": stamp})
    return int(stamp)


def _latest(connection: sa.Connection, table: sa.Table, **wanted: Any) -> sa.RowMapping | None:
    blank = tuple(name for name, value in wanted.items() if value is None)
    return connection.execute(_latest_query(table, tuple(wanted), blank), wanted).mappings().first()


@cache
def _latest_query(table: sa.Table, columns: tuple[str, ...], blank: tuple[str, ...]) -> sa.Executable:
    # Building a statement takes longer than running it.
    wanted: dict[str, Any] = {name: None if name in blank else sa.bindparam(name) for name in columns}
    return sa.select(table).filter_by(**wanted).order_by(table.c.stamp.desc()).limit(1)


def _erased_at(connection: sa.Connection, user: str) -> int:
    erasure = _latest(connection, erasures, digest=digest(user))
    return erasure["stamp"] if erasure else 0


def _is_retry(
    connection: sa.Connection,
    table: sa.Table,
    event: dict[str, Any],
    key: str | None,
    last: sa.RowMapping | None,
    stamp: int,
) -> bool:
    """Whether the event is stored already. If it is not and has a key, the key now stands for `stamp`."""
    if key is None:
        if last is None or not event.items() <= dict(last).items():
            return False
        return "time" in event or bool(stamp - last["stamp"] < RETRY_SECONDS * _MICROSECONDS)
    receipt = digest(table.name, event["user_id"], key)
    if not (given := _latest(connection, receipts, digest=receipt)):
        connection.execute(receipts.insert(), {"digest": receipt, "stamp": stamp})
        return False
    if (stored := _latest(connection, table, stamp=given["stamp"])) and not event.items() <= dict(stored).items():
        raise ReusedIdError(f"This user already has a different event with the id {key!r}. Give each its own.")
    return True


def _frame(rows: sa.CursorResult[Any], schema: dict[str, Any]) -> pl.DataFrame:
    frames = [
        pl.DataFrame([pl.Series(name, cells, schema[name]) for name, *cells in zip(schema, *batch, strict=True)])
        for batch in rows.partitions(_ROWS_AT_ONCE)
    ]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)
