import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import polars as pl
import pytest
from samples import NINE, frame, tastes
from scipy.sparse import coo_array

import penchant
from penchant.cli import COMMANDS

TITLES = ["=1+1", "<script>", "[bold]", "red\x1b[31m", "Plain"]


@pytest.fixture
def model(cli, tmp_path):
    frame(NINE).write_csv(tmp_path / "b.csv")
    pl.DataFrame({"item": [10, 20, 30, 40, 50], "title": TITLES}).write_csv(tmp_path / "items.csv")
    cli("train", tmp_path / "b.csv", "--items", tmp_path / "items.csv", "-m", "svd", "-o", tmp_path / "m")
    return tmp_path / "m"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"Usage: penchant {command}" in cli(command, "--help").out


def test_help_loads_nothing_heavy():
    script = "import sys, penchant.cli as c; c.build_app(); print(*sys.modules)"
    assert not {"numpy", "polars", "numba", "scipy"} & set(python("-c", script).stdout.split())


def test_every_route_gives_one_answer(cli, model):
    table = frame(NINE).cast(pl.Int64)
    expected = penchant.SVD().fit(table).recommend(1)["score"].to_list()
    printed = json.loads(cli("recommend", model, "--user", 1, "--format", "json").out)
    assert [row["score"] for row in printed] == pytest.approx(expected)
    matrix = coo_array((table["rating"].to_numpy(), table.select("user", "item").to_numpy().T))
    assert penchant.SVD().fit(matrix).recommend(1)["score"].to_list() == pytest.approx(expected)


def test_predict_keeps_the_order_and_flags_strangers(cli, model, tmp_path):
    (tmp_path / "pairs.csv").write_text("user,item\n9,10\n1,40\n1,99\n9,99\n")
    outcome = cli("predict", model, tmp_path / "pairs.csv", "--format", "csv")
    table = pl.read_csv(io.StringIO(outcome.out))
    assert table.columns[:3] == ["user", "item", "prediction"]
    assert table["fallback"].to_list() == [True, False, True, True]
    assert "3 pairs" in outcome.err


def test_titles_stay_text(cli, model):
    asked = ("recommend", model, "--user", 1, "--repeats", "--explain")
    shown = cli(*asked).out
    assert "\x1b" not in shown
    assert all(title in shown for title in [*TITLES[:3], r"red\x1b[31m"])
    assert "'=1+1" in pl.read_csv(io.StringIO(cli(*asked, "--format", "csv").out))["title"]
    assert sorted(row["title"] for row in json.loads(cli(*asked, "--format", "json").out)) == sorted(TITLES)


@pytest.mark.parametrize(
    ("name", "read"), [("o.csv", pl.read_csv), ("o.json", pl.read_json), ("o.parquet", pl.read_parquet)]
)
def test_the_output_files_name_sets_its_format(cli, model, tmp_path, name, read):
    assert not cli("recommend", model, "--all", "-o", tmp_path / name).out
    assert read(tmp_path / name).shape == (6, 6)


@pytest.mark.parametrize(
    "command",
    [
        "tune b.csv -m svd",
        "evaluate b.csv -m svd --format table",
        "report b.csv",
        "predict m b.csv --layout prize",
        "simulate --ratings 100",
        "prepare b.csv",
        "text index items.csv",
    ],
)
def test_results_never_replace_a_model(cli, model, monkeypatch, command):
    monkeypatch.chdir(model.parent)
    assert "would destroy the model" in cli(*command.split(), "-o", model, fails=True).err
    assert penchant.load(model).model.name == "svd"


@pytest.mark.parametrize(
    "command",
    [
        "recommend m --history b.csv -o b.csv",
        "recommend m --all --deny items.csv -o ./items.csv",
        "similar m --item 10 --in-stock items.csv -o items.csv",
        "inspect b.csv --exclude-items items.csv -o items.csv",
        "experiment analyse b.csv -o b.csv",
        "text search index --queries b.csv -o b.csv",
        "train . -m mean -o b.csv",
        "update m b.csv -o items.csv",
        "train b.csv -m mean -o shop.db",
        "recommend m --all -o shop.db",
    ],
)
def test_an_output_never_replaces_an_input_or_another_kind_of_file(cli, model, monkeypatch, command):
    monkeypatch.chdir(model.parent)
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE orders (user, item)")
    before = {file: file.read_bytes() for file in model.parent.iterdir()}
    assert "Give -o another name" in cli(*command.split(), fails=True).err
    assert {file: file.read_bytes() for file in model.parent.iterdir()} == before


@pytest.mark.parametrize("command", ["inspect b.csv", "lesson baseline", "simulate --ratings 100"])
def test_every_output_is_what_its_ending_says_and_may_be_written_again(cli, model, monkeypatch, command):
    monkeypatch.chdir(model.parent)
    readers = {"o.tsv": partial(pl.read_csv, separator="\t"), "o.parquet": pl.read_parquet, "o.jsonl": pl.read_ndjson}
    for name, read in [*readers.items()] * 2:
        cli(*command.split(), "-o", name)
        assert read(name).width > 2
    assert "Cannot write a file such as" in cli(*command.split(), "-o", "o.xlsx", fails=True).err


def test_filters_take_ids_or_files(cli, model, tmp_path):
    (tmp_path / "stock.txt").write_text("50\n10\nnew\n")
    for options in (("--in-stock", tmp_path / "stock.txt"), ("--allow", "10,50"), ("--deny", 40)):
        assert [
            row["item"] for row in json.loads(cli("recommend", model, "--user", 1, *options, "--format", "json").out)
        ] == ["50"]
    assert "no file" in cli("recommend", model, "--user", 1, "--deny", "missing.csv", fails=True).err
    assert "--deny names no item" in cli("recommend", model, "--user", 1, "--deny", "Plain").err


def test_explain_similar_update_and_export(cli, model, tmp_path):
    parts = json.loads(cli("explain", model, "--user", 1, "--item", "Plain", "--format", "json").out)
    assert sum(part["contribution"] for part in parts) == pytest.approx(parts[0]["score"], abs=1e-4)
    assert len(json.loads(cli("similar", model, "--item", 10, "--format", "json").out)) == 4
    (tmp_path / "new.csv").write_text("user,item,rating\n1,40,5\n4,60,3\n")
    cli("update", model, tmp_path / "new.csv", "-o", model)
    cli("export", model, tmp_path / "out")
    users, items = (pl.read_parquet(tmp_path / "out" / f"{side}_vectors.parquet") for side in ("user", "item"))
    scores = users["vector"].to_numpy()[0] @ items["vector"].to_numpy().T + users["bias"][0] + items["bias"].to_numpy()
    predicted = penchant.load(model).predict([(1, item) for item in items["item"]])["prediction"]
    assert scores.tolist() == pytest.approx(predicted.to_list(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-m", "svd", "--set", "factor=8"), "'factors'"),
        (("-m", "sdv"), "Did you mean"),
        (("--set", "factors"), "KEY=VALUE"),
    ],
)
def test_mistakes_get_one_short_message(cli, model, tmp_path, options, message):
    outcome = cli("train", tmp_path / "b.csv", *options, "-o", tmp_path / "other", fails=True)
    assert message in outcome.err
    assert outcome.err.count("\n") == 1


def test_blas_gets_one_thread_during_a_fit_whatever_the_environment_says():
    script = """
import penchant, threadpoolctl
watcher = lambda point: print(*(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
penchant.SVD(epochs=1).fit(penchant.simulate(500), watcher=watcher)
"""
    many = os.environ | {"OPENBLAS_NUM_THREADS": "64", "OMP_NUM_THREADS": "64"}
    assert set(python("-c", script, env=many).stdout.split()) == {"1"}


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_ctrl_c_leaves_no_traceback_and_no_file(tmp_path):
    tastes().write_csv(tmp_path / "r.csv")
    command = ["train", tmp_path / "r.csv", "-m", "svd", "--set", "epochs=10000000", "-o", tmp_path / "m"]
    with subprocess.Popen(
        [sys.executable, "-m", "penchant", *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if line.startswith("... svd"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["r.csv"]
