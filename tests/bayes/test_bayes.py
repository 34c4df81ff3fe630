from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import DAY, held_out, rmse, tastes

import penchant
from penchant.data.catalogue import Catalogue
from penchant.data.pairs import Pairs
from penchant.errors import PenchantError, SettingError
from penchant.models.run import Run

TRAIN, TEST = held_out(tastes())


def fit(table, **settings):
    data = penchant.read(table, kind="ratings") if isinstance(table, pl.DataFrame) else table
    return penchant.Bayes(**{"factors": 5, "epochs": 32} | settings).fit(data, threads=1)


@cache
def usual():
    return fit(TRAIN)


def planted(liking, users=400, items=100, share=0.5, stars=True):
    """Ratings of `liking(rng, user, item)`, on top of two factors, as training and test frames."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((users, items)) < share)
    rating = 3 + (rng.normal(0, 0.6, (users, 2))[user] * rng.normal(0, 0.6, (items, 2))[item]).sum(axis=1)
    rating += liking(rng, user, item)
    return held_out(
        pl.DataFrame({"user": user, "item": item, "rating": rating.round().clip(1, 5) if stars else rating})
    )


def coverage(model, test, level):
    bounds = model.predict(test, interval=level)
    return ((bounds["lower"] <= test["rating"]) & (test["rating"] <= bounds["upper"])).mean()


@pytest.mark.parametrize("stars", [True, False])
def test_intervals_hold_their_share_and_are_wider_for_erratic_users(stars):
    train, test = planted(lambda rng, user, _: rng.normal(0, np.where(user % 2, 0.9, 0.4)), stars=stars)
    model = fit(train)
    assert 0.88 <= coverage(model, test, 0.9) <= 0.92
    assert 0.46 <= coverage(model, test, 0.5) <= 0.56
    widths = (
        model.predict(test, interval=0.8).group_by(pl.col("user") % 2).agg((pl.col("upper") - pl.col("lower")).mean())
    )
    steady, erratic = widths.sort("user")["upper"]
    assert erratic > 1.25 * steady


def test_uncertainty_falls_as_ratings_come():
    data = usual().data
    model = fit(data.select((data.user_codes >= 50) | (np.arange(len(data)) % 8 == 0)))
    items = np.arange(80)
    stranger, light, heavy = (
        model.scorer.uncertainty(Pairs.grid(users, items)).mean()
        for users in (-np.ones(1), np.arange(50), np.arange(50, 99))
    )
    assert stranger > light > 1.2 * heavy > 0
    pairs = Pairs(np.int32([-1, 3, -1, 3]), np.int32([2, -1, -1, 2]))
    assert (model.scorer.uncertainty(pairs) < model.scorer.deviations(pairs)).all()


def test_a_sittings_mood_is_learned_and_helps_with_unknown_items_too():
    moods = np.random.default_rng(1).normal(0, 0.7, (400, 4))
    train, test = (
        part.with_columns(time=1_600_000_000 + 30 * DAY * (pl.col("item") % 4) + pl.col("user") + pl.col("item"))
        for part in planted(lambda rng, user, item: moods[user, item % 4] + rng.normal(0, 0.4, len(user)))
    )
    model = fit(train, factors=2)
    assert rmse(model, test) < 0.9 * rmse(fit(train, factors=2, drift=False), test)
    unknown = test.with_columns(item=pl.lit(9999))
    assert rmse(model, unknown) < 0.85 * rmse(model, unknown.drop("time"))
    assert rmse(model.fold_in(train), test) < 1.05 * rmse(model, test)


def test_without_a_time_a_user_is_taken_to_be_in_their_usual_mood():
    # Each user's two moods make most of their bias, and are long past at the last time.
    rng = np.random.default_rng(1)
    moods, sittings = rng.normal(0, 0.7, (400, 2)), rng.integers(2, size=(400, 100))
    train, test = (
        part.with_columns(time=1_600_000_000 + DAY * part["user"] + 3600 * sittings[part["user"], part["item"]])
        for part in planted(lambda rng, user, item: moods[user, sittings[user, item]] + rng.normal(0, 0.4, len(user)))
    )
    model, undated = fit(train, factors=2), test.drop("time")
    assert rmse(model, undated) < 1.02 * rmse(fit(train.drop("time"), factors=2), undated)
    assert rmse(model.fold_in(train), undated) < 1.03 * rmse(model, undated)
    best = model.recommend(7, 1)
    parts = model.explain(7, best["item"][0])
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 0.2


def test_a_newcomer_is_not_taken_for_one_of_those_who_left_after_one_rating():
    leavers = pl.DataFrame({"user": range(1000, 1600), "item": np.arange(600) % 80, "rating": 5.0})
    model = fit(pl.concat([TRAIN.drop("time"), leavers], how="vertical_relaxed"))
    guess, usual_guess = (each.recommend(history={0: 3}, n=80)["score"].mean() for each in (model, usual()))
    assert guess == pytest.approx(usual_guess, abs=0.6)


def test_kin_are_used_where_they_help_and_not_elsewhere():
    def sequels(rng, user, item):
        series = rng.normal(0, 0.45, (600, 4)) @ rng.normal(0, 0.6, (4, 40)) + rng.normal(0, 0.6, (600, 40))
        return series[user, item // 3] + rng.normal(0, 0.3, len(user))

    train, test = planted(sequels, users=600, items=120)
    model = fit(train, factors=7)
    assert rmse(model, test) < 0.93 * rmse(fit(train, factors=7, neighbours=0), test)
    assert rmse(model.fold_in(train), test) < 1.05 * rmse(model, test)
    best = model.recommend(7, 5)
    np.testing.assert_allclose(model.predict(best)["prediction"], best["score"], atol=1e-4)
    reasons = model.explain(7, best["item"][0])
    assert reasons["contribution"].sum() == pytest.approx(best["score"][0], abs=1e-3)
    assert not model.update(pl.DataFrame({"user": [900], "item": [901], "rating": [4.0]})).predict(900, 901)[
        "fallback"
    ][0]

    assert fit(planted(lambda rng, user, _: rng.normal(0, 0.5, len(user)))[0]).scorer.kinship.gain == 0


def test_who_rated_what_places_users_who_have_no_ratings():
    data, test = usual().data, TEST.filter(pl.col("user") < 40)
    lines = data.lines()
    blind = data.with_lines(replace(lines, values=np.where(lines.users < 40, np.nan, lines.values)))
    assert rmse(fit(blind), test) < 0.9 * rmse(fit(blind, implicit=False), test)


def test_attributes_place_items_that_nobody_has_rated(tmp_path):
    genres = [[f"genre {item % 4}"] for item in range(80)] + [None]
    catalogue = Catalogue(pl.DataFrame({"id": [str(item) for item in range(81)], "genres": genres}))
    data = replace(penchant.read(TRAIN.filter(pl.col("item") >= 8)), catalogue=catalogue)
    fit(data).save(tmp_path / "model.penchant")
    model, cold = penchant.load(tmp_path / "model.penchant"), TEST.filter(pl.col("item") < 8)
    assert not model.predict(cold)["fallback"].any()
    assert model.predict(1, 80)["fallback"][0]
    assert rmse(model, cold) < 0.75 * rmse(fit(replace(data, catalogue=None)), cold)
    assert (model.similar(2, 5)["item"] % 4 == 2).all()
    assert sorted(model.recommend(6, 2, allow=list(range(8)))["item"]) == [2, 6]
    assert rmse(model.update(TRAIN.filter(pl.col("item") < 8)), cold) < rmse(model, cold)
    assert penchant.Bayes(epochs=2).trained(data, Run("nested")).data is data


def test_a_new_item_is_not_taken_for_one_of_a_few_obscure_flops():
    flops = TRAIN.unique("user", maintain_order=True).head(10).with_columns(item=100 + pl.col("user"), rating=1.0)
    guesses = fit(pl.concat([TRAIN, flops])).predict(TEST.with_columns(item=pl.lit(9999)))["prediction"]
    assert 2.5 < guesses.mean() < TRAIN["rating"].mean()


def test_pure_noise_earns_no_confidence():
    table = tastes().with_columns(pl.col("rating").shuffle(seed=0))
    train, test = held_out(table)
    assert rmse(fit(train), test) < 1.01 * rmse(penchant.Baseline().fit(train), test)


@pytest.mark.parametrize(("stars", "worst"), [(True, 0.35), (False, 0.03)])
def test_ratings_without_noise_do_not_break_a_long_chain(stars, worst):
    train, test = planted(lambda *_: 0, users=120, items=40, stars=stars)
    assert rmse(fit(train, epochs=150), test) < worst


def test_flat_ratings_survive_a_long_chain():
    flat = TRAIN.head(2000).with_columns(rating=4.0)
    assert rmse(fit(flat, epochs=150), flat) == 0


def test_thumbs_up_and_down_are_predicted_as_chances():
    train, test = (part.with_columns((pl.col("rating") > 3).cast(float)) for part in (TRAIN, TEST))
    assert rmse(fit(train), test) < 0.8 * rmse(penchant.Baseline().fit(penchant.read(train, kind="ratings")), test)


def test_a_newcomers_explanation_leaves_little_over():
    parts = usual().explain(history={0: 5, 4: 5, 1: 2, 2: 1}, item=8)
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 0.03
    assert parts.filter(part="item")["item"][0] in (0, 4)


@pytest.mark.parametrize("killed_at", [7, 24])
def test_a_killed_fit_resumes_to_the_same_model(tmp_path, monkeypatch, killed_at):
    def kill(point):
        if point["epoch"] == killed_at:
            raise KeyboardInterrupt

    monkeypatch.setenv("PENCHANT_CHECKPOINT_SECONDS", "0")
    with pytest.raises(KeyboardInterrupt):
        usual().model.fit(TRAIN, watcher=kill, checkpoints=tmp_path)
    seen = []
    resumed = usual().model.fit(TRAIN, watcher=seen.append, checkpoints=tmp_path)
    assert seen[0]["epoch"] == killed_at
    assert resumed.predict(TEST).equals(usual().predict(TEST))


def test_what_cannot_be_done_is_refused(monkeypatch):
    with pytest.raises(SettingError, match="output=normal"):
        fit(planted(lambda *_: 0, stars=False)[0], output="ordinal")
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", "0.0001")
    with pytest.raises(PenchantError, match="memory"):
        fit(TRAIN)


def test_movielens_100k(real_data):
    train, test = (penchant.read(real_data / "ml-100k" / name) for name in ("u1.base", "u1.test"))
    model, test = fit(train, factors=15, epochs=60), test.to_frame()
    assert rmse(model, test) < 0.875
    assert 0.88 <= coverage(model, test, 0.9) <= 0.92
