import shutil
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from samples import tastes

from penchant.contest.app import contest_application
from penchant.contest.contest import Contest
from penchant.contest.creation import create, establish
from penchant.contest.judging import Judging
from penchant.contest.rules import Rules
from penchant.contest.standings import Setup


class Clock:
    def __init__(self):
        self.set("2006-10-02")

    def __call__(self):
        return self.now

    def set(self, text):
        self.now = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()

    def wait(self, days=0.0, seconds=0.0):
        self.now += 86_400 * days + seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def reopen(clock):
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(Contest(folder, clock=clock))


@pytest.fixture
def prize(tmp_path, clock, reopen):
    """Makes a contest of twelve pairs against the Netflix Prize's reference scores."""
    numbers = count()

    def make(roster=None, ratings=(2, 3, 4) * 4, sets=("quiz", "test") * 6, reference_test=0.9525, **rules):
        folder = tmp_path / f"prize{next(numbers)}"
        for part in ("public", "private"):
            (folder / part).mkdir(parents=True)
        ids = {"user": range(1, 13), "item": [7] * 5 + [8] * 4 + [10] * 3}
        judging = Judging(pl.DataFrame(ids | {"rating": ratings, "set": sets}))
        judging.pairs.write_csv(folder / "public" / "qualifying.csv")
        references = {"reference_probe": 0.9474, "reference_quiz": 0.9514, "reference_test": reference_test}
        public = {"scale": [1, 5], "layout": "csv", "files": {"qualifying.csv": 12}, "roster": bool(roster)}
        setup = Setup(opened=clock(), reference="Cinematch", **references, **public)
        establish(folder / "private", Rules(**rules), setup, judging, roster or ())
        return reopen(folder)

    return make


@pytest.fixture
def scoring():
    """Makes a submission with exactly these scores, of at most 1."""

    def make(contest, quiz, test=None):
        rows = contest.judging.rows
        errors = np.where(rows["set"] == "quiz", quiz, quiz if test is None else test)
        towards_the_middle = np.where(rows["rating"] < 3, 1, -1)
        predictions = rows["rating"] + pl.Series(errors * towards_the_middle)
        return contest.judging.pairs.with_columns(prediction=predictions).write_csv().encode()

    return make


@pytest.fixture
def http():
    return lambda contest: TestClient(contest_application(contest), base_url="http://localhost")


@pytest.fixture(scope="session")
def _created(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    create(tastes(), folder, secret=1, clock=Clock())
    return folder


@pytest.fixture
def created(_created, tmp_path, reopen):
    """A contest as `create` makes it."""
    return reopen(shutil.copytree(_created, tmp_path / "created"))
