import io
import json
import pickle
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import samples

import penchant
from penchant import PenchantError, split
from penchant.evaluation import exams, marking, metrics, plans

SMALL = penchant.ALS(factors=4, epochs=4)


@pytest.fixture(scope="module")
def data():
    return penchant.read(samples.tastes())


@pytest.fixture
def ratings_file(tmp_path):
    samples.tastes().write_csv(tmp_path / "ratings.csv")
    return tmp_path / "ratings.csv"


def one(*arguments, **options):
    return penchant.evaluate(*arguments, **options).row(0, named=True)


def test_every_figure_is_what_predict_and_recommend_give(monkeypatch):
    monkeypatch.setattr(marking, "_USERS_AT_ONCE", 37)
    train, test = samples.held_out(samples.tastes())
    train = train.filter(pl.col("user") % 50 != 0, pl.col("item") != 7)
    fitted, found = SMALL.fit(train), one(SMALL, train, test=test)
    predicted = fitted.predict(test)
    assert found["rmse"] == pytest.approx(metrics.rmse(test["rating"], predicted["prediction"]))
    assert found["nmae"] == pytest.approx(metrics.mae(test["rating"], predicted["prediction"]) / 4)
    assert found["improvement"] == pytest.approx(1 - found["rmse"] / samples.rmse(penchant.Baseline().fit(train), test))
    assert (found["rows"], found["fallbacks"]) == (len(test), predicted["fallback"].sum())

    lists = fitted.recommend(test["user"].unique())
    by_user = [
        metrics.of_list(lists.filter(user=user)["item"], dict(zip(rows["item"], rows["rating"] - 3, strict=True)))
        for (user,), rows in test.filter(pl.col("rating") >= 4).group_by("user")
    ]
    means = pl.DataFrame(by_user).mean().row(0, named=True)
    for name in (*metrics.RANKING, "half_life_sum"):
        assert found[name] == pytest.approx(means[name]), name
    assert found["half_life_low"] < found["half_life"] < found["half_life_high"]
    assert found["coverage"] == lists["item"].n_unique() / 79
    raters = lists.join(train["item"].value_counts(), on="item")["count"]
    assert found["novelty"] == pytest.approx(-np.log2(raters / train["user"].n_unique()).mean())


def test_one_row_a_model_with_intervals_and_paired_tests(data):
    results = penchant.evaluate([SMALL, "baseline", "popular"], data)
    assert results.columns[:3] == ["model", "rmse", "mae"]
    als, baseline, popular = results.rows(named=True)
    assert als["rmse_low"] < als["rmse"] < als["rmse_high"] < baseline["rmse_low"]
    assert (als["rmse_p"], baseline["improvement"], popular["rmse"]) == (None, 0, None)
    assert baseline["rmse_p"] < 0.001
    assert als["popular_ndcg"] == popular["ndcg"] < als["ndcg"]
    assert penchant.evaluate(SMALL, data, references=True).equals(results)


def test_unknown_ids_stay_in_the_metric():
    test = samples.frame("9,10,4 1,99,3 9,99,2")
    found = one("mean", samples.ratings(), test=test)
    assert (found["rows"], found["fallbacks"]) == (3, 3)
    assert found["rmse"] == pytest.approx(metrics.rmse([4, 3, 2], [3, 3, 3]))


def test_zeros_mean_in_the_test_what_they_mean_in_training():
    train = penchant.read(samples.frame(f"{samples.NINE} 3,10,0"), zeros="unrated")
    assert one("mean", train, test=samples.frame("1,40,4 1,50,0"))["rmse"] == pytest.approx(1)


def test_rows_on_both_sides_leave_training(caplog):
    found = one("mean", samples.ratings(), test=samples.frame("1,10,5 2,20,5 3,10,5"))
    assert (found["rows"], found["rmse"]) == (3, pytest.approx(5 - 17 / 7))
    assert "Left 2 rows out of training" in caplog.text


def test_rows_that_a_fitted_model_has_learned_leave_the_test(caplog):
    found = one(penchant.Mean().fit(samples.ratings()), test=samples.frame("1,10,5 2,20,5 3,10,4"))
    assert (found["rows"], found["rmse"]) == (1, pytest.approx(1))
    assert "Left 2 rows out of the test" in caplog.text


def test_repeats_are_reported_apart(caplog):
    early, late = "a,milk,1,1 b,milk,1,1 b,tea,1,1 c,milk,1,1 c,tea,1,1 c,jam,1,1", "a,milk,1,2 a,jam,1,2"
    found = one("popular", samples.purchases(f"{early} {late}"))
    assert (found["repeat_share"], found["repeat_ndcg"], found["recall"], found["mrr"]) == (0.5, 1, 1, 0.5)
    assert one("popular", samples.purchases(early), test=samples.purchases(late)) == found
    assert "out of training" not in caplog.text


def test_k_fold_pools_every_row(data):
    found = one("item-mean", data, split="k-fold", folds=3, lists=False)
    squares = [samples.rmse(penchant.ItemMean().fit(a), b.to_frame()) ** 2 for a, b in split.folds(data, 3)]
    assert (found["rows"], found["rmse"], found["ndcg"]) == (len(data), pytest.approx(np.mean(squares) ** 0.5), None)


def test_prize_scores_its_three_parts(data):
    results = penchant.evaluate("baseline", data, split="prize", lists=False)
    assert results.select("part", "rows").rows() == [("probe", 1200), ("quiz", 1200), ("test", 1200)]


def test_more_given_ratings_give_better_predictions(data):
    results = penchant.evaluate(SMALL, data, split="given-k")
    assert results.select("part", "rows").rows() == [("given-1", 40 * 29), ("given-5", 40 * 25), ("given-20", 40 * 10)]
    assert results["rmse"].is_sorted(descending=True)
    assert results["ndcg"].null_count() == 0


def test_leave_one_out_matches_asking_one_history_at_a_time(data, monkeypatch):
    monkeypatch.setattr(exams, "CHUNK_ROWS", 200)
    (fold,) = plans.plan_split("leave-one-out", data, max_users=3).folds
    people, fitted, by_vote = fold.exams[""].people.to_frame(), SMALL.fit(fold.train), []
    assert not set(people["user"]) & set(fold.train.to_frame()["user"])
    for user, item in people.filter(pl.col("rating") >= 4).select("user", "item").rows():
        others = people.filter(pl.col("user") == user, pl.col("item") != item)
        by_vote.append(metrics.of_list(fitted.fold_in(others).recommend(user)["item"], [item])["ndcg"])
    found = one(SMALL, data, split="leave-one-out", max_users=3)
    assert (found["lists"], found["ndcg"], found["rmse"]) == (len(by_vote), pytest.approx(np.mean(by_vote)), None)


@pytest.mark.parametrize(
    ("kind", "own", "told"), [(None, None, "latest"), ("k-fold", None, "random"), ("next", "random", "random")]
)
def test_a_model_is_told_the_split(data, kind, own, told):
    probes = set()

    @dataclass(frozen=True, kw_only=True)
    class Curious(penchant.Mean):
        probe: str | None = None

        def train(self, data, run):
            probes.add(self.probe)
            return super().train(data, run)

    penchant.evaluate(Curious(probe=own), data, split=kind, lists=False)
    assert probes == {told}


@pytest.mark.parametrize("kind", ["latest", "k-fold", "leave-one-out"])
def test_jobs_survive_the_trip_to_another_process(data, kind):
    def shipped(function, tasks):
        for task in tasks:
            work, copy = pickle.loads(pickle.dumps((function, task)))
            yield pickle.loads(pickle.dumps(work(copy)))

    options = {"split": kind, "folds": 2 if kind == "k-fold" else None, "max_users": 20}
    assert one(SMALL, data, executor=shipped, **options) == one(SMALL, data, **options)


def test_alike_models_are_told_apart():
    results = penchant.evaluate(["mean", "mean"], samples.ratings(), split="k-fold", lists=False)
    assert results.select("model", "rmse_p").rows() == [("mean", None), ("mean [2]", 1)]


def test_nine_ratings_are_enough():
    assert one("baseline", samples.ratings())["rows"] == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"split": "kfold"}, "'k-fold'"),
        ({"split": "given-20"}, "more than 20 rows"),
        ({"split": "random", "test": samples.frame("1,1,1")}, "not both"),
        ({"test": samples.frame(samples.NINE)}, "rows that the other lacks"),
        ({"split": "random", "cut": 5}, "goes with the split 'time'"),
        ({"n": 0}, "n must be"),
    ],
)
def test_mistakes(options, words):
    with pytest.raises(PenchantError, match=words):
        penchant.evaluate("mean", samples.ratings(), **options)


def test_a_fitted_model_cannot_be_split(data):
    with pytest.raises(PenchantError, match="--test"):
        penchant.evaluate(penchant.Mean().fit(data), data)


def test_the_table_fits_a_terminal(cli, ratings_file):
    shown = cli(
        "evaluate", ratings_file, "-m", "als", "-m", "item-mean", "--set", "factors=12", "--set", "epochs=8"
    ).out
    assert max(map(len, shown.splitlines())) <= 80
    assert "popular" in shown
    assert "als#1 is als(factors=12, epochs=8)" in shown
    assert "RMSE, als#1 is better than item-mean (p<0.001)" in shown


def test_csv_and_json_give_what_python_does(cli, ratings_file, data):
    command = ("evaluate", ratings_file, "-m", "als", "-m", "mean", "--set", "factors=4", "--set", "epochs=4")
    wanted = penchant.evaluate([SMALL, "mean"], data)
    assert json.loads(cli(*command, "--format", "json").out) == wanted.to_dicts()
    assert pl.read_csv(io.StringIO(cli(*command, "--format", "csv").out), schema=wanted.schema).equals(wanted)


def test_a_misspelt_setting_gets_a_suggestion(cli, ratings_file):
    assert "'factors'" in cli("evaluate", ratings_file, "-m", "als", "--set", "factor=8", fails=True).err
