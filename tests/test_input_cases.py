"""Inputs that trip recommender libraries, put to the default model and the command line as a newcomer would.

`test_conformance.py` puts most of them to every model. The rest stand with the code that they try: repeats, zeros and
columns in `data/test_read.py`, leaks and tied times in `evaluation/`, thin and flat evidence in `neighbours/`, and
threads and users' text in `spine/test_cli.py`.
"""

import json

import numpy as np
import polars as pl
import pytest
from samples import NINE, frame, tastes
from scipy.sparse import csr_array

import penchant


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(rows, name="data.csv", value="rating"):
    frame(rows, ("user", "item", value, "time")).write_csv(name)
    return name


@pytest.fixture
def ask(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--format", "json").out)


def test_every_route_and_type_of_id_gives_one_answer(cli, ask):
    cli("train", written(NINE), "-o", "model")
    printed = ask("recommend", "model", "--user", 1)
    assert sorted(row["item"] for row in printed) == ["40", "50"]
    table = pl.read_csv("data.csv")
    matrix = csr_array((table["rating"].to_numpy(), table.select("user", "item").to_numpy().T))
    for source in ("data.csv", table, table.to_pandas(), matrix):
        model = penchant.Auto().fit(source)
        for listed in (model.recommend(1), model.recommend("1")):
            assert listed["item"].cast(str).to_list() == [row["item"] for row in printed]
            assert listed["prediction"].to_list() == pytest.approx([row["prediction"] for row in printed])
            assert not listed["fallback"].any()


def test_long_and_padded_ids_come_out_of_json_as_they_went_in(cli, ask):
    unseen = {"7": "155061224", "4294967303": "0155061224"}
    unseen |= {"9007199254740992": "155061224", "9007199254740993": "0155061224"}
    rows = "7,0155061224,5 4294967303,155061224,4 9007199254740992,0155061224,3 9007199254740993,155061224,1"
    cli("train", written(rows), "-o", "model")
    assert {row["user"]: row["item"] for row in ask("recommend", "model", "--all")} == unseen


def test_a_rating_of_zero_is_counted_and_seen(cli, ask):
    cli("train", written(f"{NINE} 4,10,0 4,20,0"), "-o", "model")
    assert ask("inspect", "model")["interactions"] == 11
    assert sorted(row["item"] for row in ask("recommend", "model", "--user", 4)) == ["30", "40", "50"]


def test_a_zero_that_means_unrated_is_seen_and_is_no_rating(cli, ask):
    cli("train", written(f"{NINE} 1,40,0"), "--zeros", "unrated", "-o", "model")
    assert ask("inspect", "model")["mean"] == 3
    assert [row["item"] for row in ask("recommend", "model", "--user", 1)] == ["50"]


def test_half_starring_a_genre_lowers_it():
    model = penchant.Auto(effort="fast").fit(tastes().with_columns(pl.col("rating").replace(1, 0.5)))
    liked = dict.fromkeys((1, 2, 5, 6), 4)

    def mean_rank_of_the_genre(history):
        listed = model.recommend(history=history, n=80, deny=[0, 4, 8, 12])
        return listed.filter(pl.col("item") % 4 == 0)["rank"].mean()

    assert mean_rank_of_the_genre(liked | dict.fromkeys((0, 4, 8, 12), 0.5)) > mean_rank_of_the_genre(liked)


@pytest.mark.parametrize(("times", "plus"), [(1, -3), (20, 0)])
def test_nine_ratings_on_another_scale_are_read_and_predicted_on_it(times, plus):
    pairs = [(1, 40), (2, 50), (3, 10)]
    frame(NINE).with_columns(pl.col("rating") * times + plus).write_csv("moved.csv", include_header=False)
    usual, moved = (penchant.Auto().fit(source).predict(pairs)["prediction"] for source in (frame(NINE), "moved.csv"))
    np.testing.assert_allclose(moved, usual * times + plus, atol=1e-3)


@pytest.mark.parametrize("name", ["svd", "als", "nmf", "svd++", "bayes", "pure-svd", "implicit-als", "bpr"])
def test_more_factors_than_users_give_finite_scores(name):
    assert penchant.model(name, factors=20).fit(frame(NINE)).recommend()["score"].is_finite().sum() == 6


@pytest.mark.parametrize("model", [[], ["-m", "svd"]])
def test_a_misspelt_setting_gets_its_spelling(cli, model):
    assert "'factors'" in cli("train", written(NINE), *model, "--set", "factor=8", "-o", "model", fails=True).err


def test_a_return_is_never_a_reason_for_a_list(cli, ask):
    # Those who bought x also bought w, and those who bought y also bought z.
    cli("train", written("a,x,3 a,y,-3 b,y,1 b,z,1 c,x,1 c,w,1", value="quantity"), "-o", "model")
    first, second = ask("recommend", "model", "--user", "a", "--explain")
    assert (first["item"], second["item"]) == ("w", "z")
    assert "chose y" not in second["because"]


def test_an_update_from_the_command_line_adds_to_what_was_there(cli, ask):
    cli("train", written(NINE), "-o", "model")
    cli("update", "model", written("1,40,5 4,60,3", "new.csv"), "-o", "model")
    assert sorted(row["item"] for row in ask("recommend", "model", "--user", 1)) == ["50", "60"]
    assert [row["fallback"] for row in ask("predict", "model", written("4,10 2,60 9,10"))] == [False, False, True]


@pytest.mark.parametrize("batch", ["a,x,1 c,y,2", "a,x,1,30 c,y,2,30"])
def test_the_same_purchases_applied_again_count_once(cli, batch):
    cli("train", written("a,x,3,10 b,x,1,20 b,y,1,20", value="quantity"), "-o", "model")
    for _ in range(2):
        cli("update", "model", written(batch, "new.csv", "quantity"), "-o", "model")
    assert penchant.load("model").data.to_frame()["count"].to_list() == [4, 1, 1, 2]


@pytest.mark.parametrize("name", ["time-baseline", "time-svd++", "bayes"])
def test_days_that_count_from_one_drift_no_further_than_the_scale(cli, ask, name):
    table = tastes(60, 20, 10).drop("time").with_columns(day=pl.int_range(pl.len()) % 10 * 3 + 3)
    table.with_columns(rating=(pl.col("rating") / 2 + pl.col("day") / 12).round()).write_csv("data.csv")
    cli("train", "data.csv", "-m", name, "-o", "model")
    pl.DataFrame({"user": 1, "item": 1, "day": [30, None, 31, 10_000]}).write_csv("pairs.csv")
    last, undated, following, far = (row["prediction"] for row in ask("predict", "model", "pairs.csv"))
    assert undated == last
    assert abs(following - last) < 0.5
    # Ratings rose by about 2 in the 30 days, so a trend that ran on would reach the top.
    assert 2 < far < min(5, last + 0.5)
