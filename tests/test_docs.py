"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

import penchant
from penchant import registry
from penchant.cli import build_app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    data = penchant.simulate(12_000, users=300, items=400)
    rows, movies = data.to_frame(), data.catalogue.table.rename({"id": "item"})
    rows.write_csv(tmp_path / "ratings.csv")
    movies.with_columns(pl.col("genres").list.join("|")).write_csv(tmp_path / "movies.csv")
    rows.select(
        pl.struct("user", "time").rank("dense").alias("order"),
        "user",
        "item",
        description=pl.format("Product {}", "item"),
        quantity=pl.col("rating").cast(pl.Int64),
        time="time",
    ).write_csv(tmp_path / "orders.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, example_files):
    namespace = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@every_page
def test_commands_and_their_options_exist(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for words in (shlex.split(line.split("|")[0], comments=True) for line in lines if line.startswith("penchant ")):
        command, rest = get_command(build_app()), words[1:]
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in rest if re.match("--?[a-z]", word)} <= known | {"--help"}, words


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
