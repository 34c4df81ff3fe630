import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import polars as pl
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient
from samples import tastes

import penchant
from penchant.data.catalogue import Catalogue
from penchant.serve.app import create_app
from penchant.serve.settings import Settings

GENRES = ("Comedy", "Drama", "Horror", "Western")
ODD_TITLES = {76: "=1+1", 77: "<script>alert(1)</script>", 78: "[bold] Am\xe9lie \x1b[31m", 79: '"><img src=x>'}


@pytest.fixture(scope="session")
def catalogue():
    titles = [ODD_TITLES.get(item, f"{GENRES[item % 4]} {item}, The") for item in range(80)]
    genres = [[GENRES[item % 4]] for item in range(80)]
    ids = [str(item) for item in range(80)]
    return Catalogue(pl.DataFrame({"id": ids, "title": titles, "genres": genres, "year": range(1940, 2020)}))


@pytest.fixture(scope="session")
def movies(catalogue):
    return penchant.ALS(factors=4).fit(replace(penchant.read(tastes()), catalogue=catalogue))


@pytest.fixture(scope="session")
def shop(catalogue):
    bought = tastes().filter(pl.col("rating") >= 4).select("user", "item", "time", count=pl.lit(1))
    return penchant.model("ease").fit(replace(penchant.read(bought, kind="implicit"), catalogue=catalogue))


@pytest.fixture
def model_file(tmp_path, movies):
    movies.save(tmp_path / "m.penchant")
    return tmp_path / "m.penchant"


@pytest.fixture
def store_file(tmp_path):
    return str(tmp_path / "m.feedback.db")


@pytest.fixture(params=["sqlite", "postgresql"])
def any_store(request, store_file):
    """The location of an empty store of each kind."""
    if request.param == "sqlite":
        yield store_file
        return
    if not (url := os.environ.get("PENCHANT_TEST_POSTGRES")):
        pytest.skip("set PENCHANT_TEST_POSTGRES to a PostgreSQL URL, or source .ci/postgres")
    server, schema = sa.make_url(url), f"test_{secrets.token_hex(6)}"
    engine = sa.create_engine(server.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.schema.CreateSchema(schema))
    own = {"options": f"-csearch_path={schema}", "application_name": schema}
    yield server.update_query_dict(own).render_as_string(hide_password=False)
    with engine.begin() as connection:
        connection.execute(sa.schema.DropSchema(schema, cascade=True))


@pytest.fixture
def app_for(tmp_path, model_file, store_file):
    def make(**settings):
        return create_app(Settings(**{"model": model_file, "store": store_file} | settings), tmp_path / "copies")

    return make


@pytest.fixture
def worker(app_for):
    """Start one more worker of the same server, in this process, and get a client of it."""
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(TestClient(app_for(**settings), "http://localhost"))


@pytest.fixture
def client(worker):
    return worker()


@pytest.fixture
def command_line_server(tmp_path):
    """Run `penchant serve` as a process of its own. Yields the process and its address."""

    @contextmanager
    def start(*arguments):
        command = [sys.executable, "-m", "penchant", "serve", *map(str, arguments), "--port", "0"]
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
            try:
                said = [""]
                while not said[-1].startswith("Serving at"):
                    said.append(process.stderr.readline())
                    assert said[-1], "".join(said)
                yield process, said[-1].split()[2].rstrip(".")
            finally:
                process.terminate()

    return start
