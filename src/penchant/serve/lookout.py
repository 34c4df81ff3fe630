"""The one question that every request asks of the store: has anything happened to this user?"""

import threading
import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from penchant.serve.store import Store, digest
from penchant.serve.tables import erasures, feedback

_SECONDS_BETWEEN_ATTEMPTS = 1.0


class Standing(NamedTuple):
    """The stamps of a user's last feedback and last erasure, or 0."""

    fed: int = 0
    erased: int = 0


class Lookout:
    """Asking the store itself keeps every worker and machine in step. SQLAlchemy's own execution would cost more than
    the list does, so the statement is compiled once and runs on a connection that stays open."""

    def __init__(self, store: Store) -> None:
        self._engine = store.database.engine
        last_fed = sa.select(sa.func.max(feedback.c.stamp)).where(feedback.c.user_id == sa.bindparam("user"))
        erased = sa.select(erasures.c.stamp).where(erasures.c.digest == sa.bindparam("digest"))
        statement = sa.select(last_fed.scalar_subquery(), erased.scalar_subquery()).compile(self._engine)
        self._sql, self._positional = str(statement), statement.positional
        self._failure: type[Exception] = self._engine.dialect.loaded_dbapi.Error
        self._turn = threading.Lock()
        self._connection: sa.Connection | None = None
        self._cursor: Any = None
        self._rest_until = 0.0

    def standing(self, user: str) -> Standing:
        """Raises if the store is out of reach: without it, nobody can tell whether the user was erased."""
        values = (user, digest(user)) if self._positional else {"user": user, "digest": digest(user)}
        with self._turn:
            if self._cursor is not None:
                try:
                    return self._ask(values)
                except self._failure:
                    self.close()
            return self._ask_afresh(values)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
        self._connection = self._cursor = None

    def _ask(self, values: Any) -> Standing:
        self._cursor.execute(self._sql, values)
        ((fed, erased),) = self._cursor.fetchall()
        return Standing(fed or 0, erased or 0)

    def _ask_afresh(self, values: Any) -> Standing:
        if time.monotonic() < self._rest_until:
            raise sa.exc.TimeoutError("it is still out of reach")
        try:
            self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._cursor = self._connection.connection.cursor()
            return self._ask(values)
        except (self._failure, sa.exc.OperationalError) as error:
            self.close()
            self._rest_until = time.monotonic() + _SECONDS_BETWEEN_ATTEMPTS
            raise sa.exc.TimeoutError(str(getattr(error, "orig", error))) from error
