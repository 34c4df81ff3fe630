import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from penchant.cli import main

settings.register_profile("penchant", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("penchant")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which cannot be shipped with the project."""
    folder = os.environ.get("PENCHANT_TEST_DATA")
    if not folder:
        pytest.skip("set PENCHANT_TEST_DATA to the folder of public data sets")
    return Path(folder)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. It must succeed unless `fails=True`."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
        outcome = Outcome(code, *capsys.readouterr())
        assert (code != 0) == fails, outcome.err
        return outcome

    return run
