import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import NINE, held_out, ratings, rmse, tastes

import penchant
from penchant.blend.efforts import plan_for
from penchant.cli import demo

TRAIN, TEST = held_out(tastes())


@cache
def fast():
    return penchant.Auto(effort="fast").fit(TRAIN, threads=1)


def shuffled(table, column, seed=0):
    return table.with_columns(pl.col(column).shuffle(seed))


@pytest.mark.parametrize(("effort", "seed"), [("fast", 0), ("fast", 1), ("normal", 2)])
def test_on_pure_noise_it_reports_no_gain_over_the_mean(effort, seed):
    model = penchant.Auto(effort=effort).fit(shuffled(TRAIN, "rating", seed), threads=1)
    assert model.details["blender"] == "mean"
    assert model.details["held_out_rmse"] == model.details["mean_rmse"]
    np.testing.assert_allclose(model.predict(TEST)["prediction"], TRAIN["rating"].mean(), atol=1e-4)


def test_it_is_not_clearly_worse_than_its_best_member():
    members = [model.fit(TRAIN) for model in fast().scorer.rater.models if model.rates]
    assert rmse(fast(), TEST) < 1.01 * min(rmse(member, TEST) for member in members)


def test_lists_are_ordered_by_the_ranker_and_show_the_predicted_rating():
    lists = fast().recommend(n=5)
    np.testing.assert_allclose(
        lists["prediction"], fast().predict(lists.select("user", "item"))["prediction"], atol=1e-4
    )
    assert lists.select((pl.col("prediction").diff().over("user") > 0).any()).item()


def test_on_purchases_there_is_only_the_ranker():
    model = penchant.Auto(effort="fast").fit(TRAIN.drop("rating"), threads=1)
    assert "prediction" not in model.recommend(1).columns
    assert "held_out_rmse" not in model.details
    with pytest.raises(penchant.PenchantError, match="no intervals"):
        model.predict(1, 2, interval=0.9)


@pytest.mark.parametrize("effort", ["normal", "best"])
def test_nine_ratings_get_the_baseline_and_wide_intervals(effort):
    model = penchant.Auto(effort=effort).fit(ratings(NINE))
    assert "too few" in model.details["probe"]
    found = model.predict(1, 40, interval=0.9).row(0, named=True)
    assert found["prediction"] == pytest.approx(penchant.Baseline().fit(ratings(NINE)).predict(1, 40)["prediction"][0])
    assert found["upper"] - found["lower"] > 2


def test_an_item_with_attributes_and_no_ratings_is_placed():
    items = pl.DataFrame({"item": range(84), "genres": [f"genre {item % 4}" for item in range(84)]})
    model = penchant.Auto().fit(penchant.read(TRAIN.filter(pl.col("user") < 90), items=items), threads=1)
    found = model.predict([(0, 80), (0, 81)])
    assert not found["fallback"].any()
    assert found["prediction"][0] > found["prediction"][1] + 0.5
    assert model.explain(0, 80)["contribution"].is_finite().all()
    assert len(model.audience(80, 3)) == 3
    assert (model.similar(80, 3)["item"] % 4 == 0).all()


def test_members_that_will_not_fit_are_left_out(monkeypatch, caplog):
    data = penchant.read(TRAIN)
    monkeypatch.setattr("penchant.models.bayes.bayes._bytes_needed", lambda *_: 2**50)
    with caplog.at_level("INFO", "penchant"):
        names = [member.name for member in plan_for(data, "normal", None).members]
    assert names == ["autorec", "pure-svd", "time-svd++"]
    assert "Leaving out a member: bayes needs" in caplog.text


def test_a_killed_fit_resumes_without_training_a_finished_member_again(tmp_path, monkeypatch):
    def kill(*_):
        raise KeyboardInterrupt

    unbroken = fast()
    monkeypatch.setenv("PENCHANT_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as patched:
        patched.setattr("penchant.blend.ranking.head.taught_head", lambda rounds, *_: kill(next(rounds)))
        with pytest.raises(KeyboardInterrupt):
            unbroken.model.fit(TRAIN, threads=1, checkpoints=tmp_path)
    trained, train = [], penchant.EASE.train
    monkeypatch.setattr(penchant.SVDpp, "train", lambda _, data, run: run.reserve(0, "") or kill())

    def counted(model, data, run):
        scorer = train(model, data, run)
        trained.append(len(data))
        return scorer

    monkeypatch.setattr(penchant.EASE, "train", counted)
    resumed = unbroken.model.fit(TRAIN, threads=1, checkpoints=tmp_path)
    assert trained == [len(TRAIN)]
    assert resumed.recommend(n=3).equals(unbroken.recommend(n=3))


def test_the_list_head_alone_makes_the_same_lists():
    alone, history = replace(fast(), scorer=fast().scorer.for_lists()), {0: 5, 1: 2}
    assert alone.recommend(history=history).equals(fast().recommend(history=history).drop("prediction"))


def test_the_ratings_can_be_had_without_the_lists(tmp_path):
    fast().model.for_ratings().fit(TRAIN, threads=1).save(tmp_path / "model")
    assert penchant.load(tmp_path / "model").predict(TEST).equals(fast().predict(TEST))


def test_a_saved_model_lists_without_importing_what_reads_or_trains(tmp_path):
    penchant.Auto(effort="fast").fit(TRAIN.drop("time", "rating"), threads=1).save(tmp_path / "picks")
    fast().save(tmp_path / "ratings")
    script = "import sys, penchant; [penchant.load(path).recommend(1) for path in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "picks", tmp_path / "ratings"]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"sklearn", "scipy.sparse", "penchant.data.read", "penchant.blend.stacking"}.intersection(loaded)


def test_train_shows_the_members_and_the_score_beside_the_baselines(cli, tmp_path):
    TRAIN.write_csv(tmp_path / "ratings.csv")
    shown = cli("train", tmp_path / "ratings.csv", "--set", "effort=fast", "--threads", 1, "-o", tmp_path / "m").out
    for words in (f"{fast().details['held_out_rmse']:.5g}", "baseline rmse", "svd++", "list ndcg"):
        assert words in shown


class TestLike:
    @pytest.fixture
    def night(self, cli, tmp_path):
        fast().save(tmp_path / "model")

        def run(table, *options, fails=False):
            table.write_csv(tmp_path / "tonight.csv")
            paths = ("--like", tmp_path / "model", "-o", tmp_path / "model")
            return cli("train", tmp_path / "tonight.csv", *paths, "--threads", 1, *options, fails=fails)

        return run

    def test_it_keeps_the_choices_and_learns_the_new_rows(self, night, tmp_path):
        shown = json.loads(night(tastes(), "--format", "json").out)
        new, old = penchant.load(tmp_path / "model"), fast()
        assert (new.model, len(new.data)) == (old.model, len(tastes()))
        assert new.scorer.rater.models == old.scorer.rater.models
        assert [each["blender"] for each in shown["blenders"]][2:] == [old.details["blender"]]

    @pytest.mark.parametrize(
        ("table", "cause"),
        [
            (TRAIN.head(3000), "number of rows"),
            (TRAIN.with_columns(rating=3), "spread of the ratings"),
            (shuffled(TRAIN, "rating"), "held-out RMSE"),
        ],
    )
    def test_a_collapse_leaves_the_old_model_in_place(self, night, tmp_path, table, cause):
        before = (tmp_path / "model").read_bytes()
        assert cause in night(table, fails=True).err
        assert (tmp_path / "model").read_bytes() == before

    def test_items_that_were_excluded_stay_out(self, night, tmp_path):
        penchant.Baseline().fit(penchant.read(TRAIN, exclude_items=[3])).save(tmp_path / "model")
        night(TRAIN)
        assert penchant.load(tmp_path / "model").predict([(1, 3), (1, 4)])["fallback"].to_list() == [True, False]

    def test_it_takes_no_other_settings(self, night):
        assert "Leave out -m" in night(TRAIN, "-m", "svd", fails=True).err


def test_train_takes_what_tune_wrote(cli, tmp_path):
    TRAIN.write_csv(tmp_path / "ratings.csv")
    tuned = penchant.tune("baseline", TRAIN, trials=2, search="random")
    tuned.save(tmp_path / "best.json")
    command = ("train", tmp_path / "ratings.csv", "--settings", tmp_path / "best.json", "-o", tmp_path / "m")
    cli(*command, "--set", "epochs=3")
    assert penchant.load(tmp_path / "m").model == tuned.model.with_settings(epochs=3)
    assert "not svd" in cli(*command, "-m", "svd", fails=True).err


def test_the_demo_climbs_the_ladder_and_gives_reasons(cli, monkeypatch):
    monkeypatch.setattr(demo, "_SIZE", {"ratings": 60_000, "users": 600, "items": 300})
    shown = cli("demo", "--threads", 1).out
    scores = [float(line.split()[1]) for line in shown.splitlines() if line.partition(" ")[0] in demo._LADDER]
    assert len(scores) == len(demo._LADDER)
    assert scores == sorted(scores, reverse=True)
    assert "simulated" in shown
    assert shown.count("because you rated") == 5


def test_similar_users_share_a_taste():
    picks = penchant.Auto().fit(tastes().filter(pl.col("rating") >= 4).select("user", "item"))
    for model in (fast(), penchant.Blend().fit(TRAIN), picks):
        alike = model.similar_users(1, 5)["user"]
        assert set(alike % 4) == {1}
        assert 1 not in alike
