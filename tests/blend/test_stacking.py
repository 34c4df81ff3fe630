import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import NINE, held_out, ratings, rmse, tastes

import penchant
from penchant.blend import probes, stacking
from penchant.blend.probes import draw_probes
from penchant.errors import SettingError
from penchant.records import floats

TRAIN, TEST = held_out(tastes())
TRAINED_ON = []


@dataclass(frozen=True, kw_only=True)
class MemoryScorer(penchant.Scorer):
    table: np.ndarray = floats("users", "items")

    def predict_known(self, pairs):
        return self.table[pairs.users, pairs.items]


@penchant.register
@dataclass(frozen=True, kw_only=True)
class Memory(penchant.Model):
    """Knows its training rows by heart, and nothing else."""

    name = "test-memory"

    def train(self, data, run):
        TRAINED_ON.append(len(data))
        table = np.full(data.shape, data.mean, np.float32)
        table[data.user_codes, data.item_codes] = data.values.floats()
        return MemoryScorer(data=data, table=table)


@cache
def moody():
    """Each sitting moves all of its ratings together."""
    table, rng = tastes(600, 80, 40), np.random.default_rng(1)
    sitting = table.select(pl.struct("user", "time").rank("dense")).to_series().to_numpy()
    return held_out(table.with_columns(pl.col("rating") + rng.normal(0, 0.6, sitting.max() + 1)[sitting].round(1)))


@cache
def moody_blend():
    return penchant.Blend(members="als,baseline", probe="random", probe_rows=4000).fit(moody()[0], threads=1)


def test_a_member_that_memorises_is_found_out_and_dropped():
    TRAINED_ON.clear()
    model = penchant.Blend(members=[Memory(), "als"], probe="random").fit(TRAIN, threads=1)
    assert dict(model.details["members"].select("member", "kept").rows()) == {"als": True, "test-memory": False}
    assert [len(TRAIN) - model.details["held_out_ratings"]] == TRAINED_ON


def test_a_users_own_member_is_refitted_on_everything_and_saved(tmp_path):
    TRAINED_ON.clear()
    model = penchant.Blend(members=[Memory(), "als"], select=False, blender="ridge").fit(TRAIN, threads=1)
    assert TRAINED_ON[-1] == len(TRAIN) > TRAINED_ON[0]
    model.save(tmp_path / "own.penchant")
    assert penchant.load(tmp_path / "own.penchant").predict(TEST).equals(model.predict(TEST))


def test_a_member_that_predicts_nan_is_named(monkeypatch):
    monkeypatch.setattr(MemoryScorer, "predict_known", lambda _, pairs: np.full(len(pairs), np.nan, np.float32))
    with pytest.raises(penchant.PenchantError, match="test-memory predicts"):
        penchant.Blend(members=["baseline", Memory()]).fit(TRAIN, threads=1)


def test_the_blend_learns_moods_that_no_member_knows():
    train, test = moody()
    assert rmse(moody_blend(), test) < 0.9 * rmse(penchant.ALS().fit(train), test)
    assert moody_blend().details["held_out_rmse"] == pytest.approx(rmse(moody_blend(), test), rel=0.06)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_what_they_claim(level):
    test = moody()[1]
    found = moody_blend().predict(test, interval=level)
    assert test["rating"].is_between(found["lower"], found["upper"]).mean() == pytest.approx(level, abs=0.03)
    assert found["prediction"].is_between(found["lower"], found["upper"]).all()


def test_pairs_without_times_fare_as_if_there_had_never_been_any():
    train, test = moody()
    undated, untimed = test.drop("time"), moody_blend().model.fit(train.drop("time"), threads=1)
    assert rmse(moody_blend(), undated) < 1.01 * rmse(untimed, undated)
    found = moody_blend().predict(undated, interval=0.9)
    assert test["rating"].is_between(found["lower"], found["upper"]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_member_that_will_not_fit_refuses_before_any_other_is_trained(monkeypatch):
    TRAINED_ON.clear()
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", "0.0001")
    with pytest.raises(penchant.PenchantError, match="bayes needs"):
        penchant.Blend(members=[Memory(), "bayes"]).fit(TRAIN)
    assert not TRAINED_ON


@pytest.mark.parametrize("probe", ["random", "latest"])
def test_on_large_data_the_members_are_trained_once_and_take_in_the_probe(monkeypatch, probe):
    model, stages, train = penchant.Blend(members="als", probe=probe, probe_rows=1), [], stacking.train_members
    monkeypatch.setattr(probes, "_MOST_ROWS", 150)
    twice = model.fit(TRAIN, threads=1)
    monkeypatch.setattr(stacking, "_MANY_ROWS", len(TRAIN))
    monkeypatch.setattr(probes, "_FEWEST_ROWS", 30)
    monkeypatch.setattr(stacking, "train_members", lambda *given: stages.append(given[-1]) or train(*given))
    once = model.fit(TRAIN, threads=1)
    assert stages == ["all but probe 1"]
    assert once.scorer.guide.data is once.data
    assert rmse(once, TEST) < 1.05 * rmse(twice, TEST)


def test_a_history_without_times_is_not_taken_for_one_long_sitting():
    table = tastes(600, 80, 40)
    table = table.with_columns(pl.col("rating") - 0.2 * pl.len().over("user", "time"))
    train, test = held_out(table)
    model = penchant.Blend(members="als", probe="random", probe_rows=4000).fit(train, threads=1)
    guests, undated = model.fold_in(train.drop("time")), test.drop("time")
    assert abs((guests.predict(undated)["prediction"] - test["rating"]).mean()) < 0.25


@pytest.mark.parametrize("length", [0, 2])
def test_newcomers_get_honest_intervals_and_no_worse_than_a_member(length):
    train, test = moody()
    history = train.group_by("user", maintain_order=True).head(max(length, 1)).drop("time")
    test = test.drop("time").with_columns(pl.col("user") + (10_000 if length == 0 else 0))
    guests = moody_blend().fold_in(history)
    found = guests.predict(test, interval=0.9)
    assert test["rating"].is_between(found["lower"], found["upper"]).mean() == pytest.approx(0.9, abs=0.03)
    assert rmse(guests, test) < 1.01 * rmse(penchant.ALS().fit(train).fold_in(history), test)


def test_lists_are_the_highest_predictions():
    model = moody_blend()
    unseen = sorted(set(range(80)) - set(moody()[0].filter(user=3)["item"]))
    best = model.predict([(3, item) for item in unseen]).top_k(5, by="prediction").sort("prediction", descending=True)
    assert model.recommend(3, 5)["item"].to_list() == best["item"].to_list()


def test_a_ranker_can_be_a_member_but_not_the_only_one():
    model = penchant.Blend(members="baseline,pure-svd", blender="ridge").fit(TRAIN, threads=1)
    assert rmse(model, TEST) < 0.85 * rmse(penchant.Baseline().fit(TRAIN), TEST)
    for data in (TRAIN, ratings(NINE)):
        with pytest.raises(SettingError, match="predicts ratings"):
            penchant.Blend(members="popular").fit(data)
    with pytest.raises(SettingError, match="at least one"):
        penchant.Blend(members="")


@pytest.mark.parametrize(("kind", "count"), [("random", 3), ("latest", 3), ("next", 2)])
def test_probes_share_no_row_with_each_other_or_their_training_rows(kind, count):
    data = penchant.read(TRAIN)
    drawn, splits = draw_probes(data, kind, 3000, 0)
    frames = [[part.to_frame() for part in split] for split in splits]
    assert (drawn, len(frames)) == (kind, count)
    assert pl.concat(held for _, held in frames).select("user", "item").is_unique().all()
    assert all(rest.join(held, on=["user", "item"]).is_empty() for rest, held in frames)
    assert all(len(rest) > 0.85 * len(data) for rest, _ in frames)


def test_with_no_later_sittings_the_probe_is_random_and_says_so(caplog):
    model = penchant.Blend(members="baseline", probe="next").fit(TRAIN.with_columns(time=pl.col("user") + 10**9))
    assert model.details["probe"] == "random"
    assert "random rows" in caplog.text


def test_scoring_a_saved_blend_of_trees_imports_no_scikit_learn(tmp_path):
    penchant.Blend(members="baseline", blender="committee").fit(TRAIN, threads=1).save(tmp_path / "m.penchant")
    script = "import sys, penchant; penchant.load(sys.argv[1]).predict(1, 2); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path / "m.penchant"], check=True)
