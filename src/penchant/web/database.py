"""A SQLite or PostgreSQL database whose schema is migrated on opening, and whose writes are durable and in order."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from penchant.errors import PenchantError, require_extra
from penchant.files import PathLike, check_writable

_SQLITE_PATIENCE = {"timeout": 30}
_POSTGRES_PATIENCE = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


def is_url(location: PathLike) -> bool:
    return bool(_URL.match(str(location)))


class Database:
    """`location` is a file or a URL. `migrations` is a folder of Alembic revisions, for the tables of one `purpose`."""

    def __init__(self, location: PathLike, migrations: Path, purpose: str, *, create: bool = True) -> None:
        url = _url_of(location, create)
        self.name = str(url.database) if url.get_backend_name() == "sqlite" else _without_secrets(url)
        """Safe to print: it holds no password."""
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._purpose = purpose
        self._turn = threading.Lock()
        options = _SQLITE_PATIENCE if self.is_sqlite else _POSTGRES_PATIENCE
        self.engine = sa.create_engine(
            url, connect_args=options, pool_pre_ping=not self.is_sqlite, hide_parameters=True
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        try:
            self._migrate(migrations, create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A transaction that sees the database as it stood at one moment."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. No other, in any process, overlaps it."""
        with self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(self._version_table))))
            yield connection

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's write-ahead log. PostgreSQL's autovacuum takes its own time."""
        if self.is_sqlite:
            with self._turn, self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()

    @property
    def _version_table(self) -> str:
        return f"penchant_{self._purpose}_version"

    def _migrate(self, migrations: Path, create: bool) -> None:
        config = Config(attributes={"version_table": self._version_table})
        for option, folder in (
            ("script_location", Path(__file__).with_name("alembic")),
            ("version_locations", migrations),
        ):
            config.set_main_option(option, str(folder).replace("%", "%%"))
        config.set_main_option("path_separator", "newline")
        try:
            with self.writing() as connection:
                if not create and not sa.inspect(connection).has_table(self._version_table):
                    raise PenchantError(f"{self.name} holds no Penchant {self._purpose} tables.")
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
            if self.is_sqlite:
                # This lasts, so it waits until the file is known to be ours.
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        except CommandError as error:
            raise PenchantError(f"{self.name} was made by a newer Penchant. Upgrade Penchant to open it.") from error
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0].rstrip(".")
            raise PenchantError(f"Cannot use the database {self.name}: {cause}.") from error


def _url_of(location: PathLike, create: bool) -> sa.URL:
    try:
        url = sa.make_url(str(location)) if is_url(location) else sa.URL.create("sqlite", database=str(location))
    except sa.exc.ArgumentError, ValueError:
        raise PenchantError("Cannot read the database URL. Write it like postgresql://user@host/name.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        require_extra("postgres", "PostgreSQL", "psycopg")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise PenchantError("The database must be a SQLite file or a postgresql:// URL.")
    path = Path(str(url.database)).expanduser()
    if not path.exists():
        if not create:
            raise PenchantError(f"There is no database {path}.")
        # It will hold what people did, so it is for its owner alone.
        check_writable(path).touch(0o600)
    return sa.URL.create("sqlite", database=str(path))


def _without_secrets(url: sa.URL) -> str:
    return sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    # Transactions begin where we say, since the driver's own leave out reads and schema changes.
    connection.isolation_level = None
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
