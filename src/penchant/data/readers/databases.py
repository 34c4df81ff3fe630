"""A query's rows, through SQLAlchemy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from penchant.data.readers.frames import frame_of, framed_parts
from penchant.data.readers.parts import Part
from penchant.errors import DataError, require_extra

_FETCHED_ROWS = 1 << 18


def database_parts(address: str, query: str | None) -> Iterator[Part]:
    """`query` is a statement or a table's name, and may be left out if there is only one table."""
    require_extra("sql", "Reading a database", "sqlalchemy")
    import sqlalchemy

    source = "the database"
    try:
        url = sqlalchemy.make_url(address)
        if url.drivername in ("postgres", "postgresql"):
            require_extra("postgres", "Reading PostgreSQL", "psycopg")
            url = url.set(drivername="postgresql+psycopg")
        source = url.set(query={}).render_as_string(hide_password=True)
        # SQLite would make an empty one.
        if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
            raise DataError(f"There is no database file {url.database}.")
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            yield from framed_parts(_frames(connection, query, source), source)
    except ImportError as error:
        raise DataError(f"Reading {source} needs its driver. Install {error.name}.") from error
    except DataError:
        raise
    except sqlalchemy.exc.ArgumentError, ValueError:
        raise DataError("Cannot read the database URL. Write it like postgresql://user:password@host/name.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
        raise DataError(f"Cannot read {source}: {cause}. Check the URL and --query.") from None


def _frames(connection: Any, query: str | None, source: str) -> Iterator[pl.DataFrame]:
    import sqlalchemy

    if query is None:
        tables = sqlalchemy.inspect(connection).get_table_names()
        if len(tables) != 1:
            raise DataError(
                f'Say what to read from {source} with --query "SELECT ..." or --query TABLE. '
                f"Its tables are: {', '.join(tables) or 'none'}."
            )
        query = f"SELECT * FROM {connection.dialect.identifier_preparer.quote(tables[0])}"
    elif len(query.split()) == 1:
        query = f"SELECT * FROM {query}"
    # Nothing is ever committed.
    result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
    for rows in result.partitions(_FETCHED_ROWS):
        yield frame_of(rows, list(result.keys()))
