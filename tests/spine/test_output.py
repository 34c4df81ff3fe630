import gzip
import io

import polars as pl
import pytest
from samples import NINE, frame

IDS = ["@ann", "-x7Qa", "+44 20", "007", "-5", "a,b"]
RUNNING = ["=1+1", "@SUM(1)", "-2+cmd|x!A0"]


@pytest.fixture
def model(cli, tmp_path):
    frame(NINE).write_csv(tmp_path / "b.csv")
    cli("train", tmp_path / "b.csv", "-m", "baseline", "-o", tmp_path / "m")
    return tmp_path / "m"


def predicted(cli, model, ids):
    pl.DataFrame({"user": ids, "item": ids}).write_csv(model.with_name("pairs.csv"))
    outcome = cli("predict", model, model.with_name("pairs.csv"), "--format", "csv")
    return pl.read_csv(io.StringIO(outcome.out), infer_schema=False), outcome.err


def test_csv_keeps_ids_as_written(cli, model):
    table, told = predicted(cli, model, IDS)
    assert table["user"].to_list() == table["item"].to_list() == IDS
    assert "apostrophe" not in told


def test_an_id_that_a_spreadsheet_would_run_is_marked_as_text(cli, model):
    table, told = predicted(cli, model, RUNNING)
    assert table["item"].to_list() == [f"'{each}" for each in RUNNING]
    assert "apostrophe" in told


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("o.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("o.jsonl", pl.read_ndjson),
        ("o.csv.gz", lambda path: pl.read_csv(gzip.decompress(path.read_bytes()))),
        ("o.json.gz", lambda path: pl.read_json(gzip.decompress(path.read_bytes()))),
    ],
)
def test_a_file_holds_what_its_name_says(cli, model, name, read):
    cli("recommend", model, "--all", "-o", model.with_name(name))
    assert read(model.with_name(name)).shape == (6, 5)


def test_a_format_that_cannot_be_written_is_refused(cli, model):
    assert ".csv" in cli("recommend", model, "--all", "-o", model.with_name("o.xlsx"), fails=True).err
    assert not model.with_name("o.xlsx").exists()


def test_no_output_destroys_the_model_or_the_data(cli, model):
    data = model.with_name("b.csv")
    before = model.read_bytes(), data.read_bytes()
    cli("recommend", model, "--all", "-o", model, fails=True)
    cli("train", data, "-m", "baseline", "-o", data, fails=True)
    cli("update", model, data, "-o", data, fails=True)
    cli("inspect", data, "-o", data, fails=True)
    assert (model.read_bytes(), data.read_bytes()) == before
