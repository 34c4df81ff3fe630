"""What holds for every model in the registry. Select one with `-k "[svd]"` or `-k "[svd-"`."""

from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import DAY, NINE, frame, held_out, rmse, tastes

import penchant
from penchant import registry
from penchant.errors import DataError, DivergenceError
from penchant.models.checkpoints import Checkpoints
from penchant.models.settings import settings_of

pytestmark = pytest.mark.parametrize("name", list(registry.BUILT_IN))

IMPERSONAL = {"mean", "item-mean", "popular"}
WITHOUT_TASTES = IMPERSONAL | {"baseline", "time-baseline", "slope-one"}
QUICK = {"auto": {"effort": "fast"}, "bayes": {"epochs": 48}}
TRAIN, TEST = held_out(tastes())


def make(name, **settings):
    return penchant.model(name, **QUICK.get(name, {}), **settings)


def fit_small(name, rows, **settings):
    table = frame(rows)
    if registry.model_class(name).needs_times:
        table = table.with_columns(time=pl.int_range(pl.len()) * DAY + 1_600_000_000)
    return make(name, **settings).fit(penchant.read(table, kind="ratings"))


@cache
def fitted(name, kind="ratings"):
    if kind == "implicit":
        return make(name).fit(penchant.read(TRAIN.filter(pl.col("rating") >= 3).drop("rating")), threads=2)
    return make(name).fit(penchant.read(TRAIN), threads=2)


def variants(name):
    """The model on ratings, and on purchases too if it takes them."""
    return [fitted(name), *([fitted(name, "implicit")] if registry.model_class(name).ranks else [])]


def answers(model, pairs):
    return model.predict(pairs)["prediction" if model.rates else "score"].to_numpy()


def every_pair(users, items):
    return pl.DataFrame({"user": users}).join(pl.DataFrame({"item": items}), how="cross", maintain_order="left_right")


def test_declares_itself(name):
    model_class = registry.model_class(name)
    assert model_class.name == name
    assert model_class.summary().endswith(".")
    assert model_class.rates or model_class.ranks
    assert getattr(penchant, model_class.__name__) is model_class
    assert fitted(name).rates == model_class.rates
    for declared in settings_of(model_class).values():
        assert declared.help
        for value in declared.search or ():
            make(name).with_settings(**{declared.name: value})


def test_refuses_data_that_does_not_suit_it(name):
    model_class = registry.model_class(name)
    with pytest.raises(DataError, match="nothing to train on"):
        make(name).fit(fitted(name).data.select(np.zeros(len(TRAIN), bool)))
    if not model_class.ranks:
        with pytest.raises(DataError, match="purchases"):
            make(name).fit(TRAIN.select("user", "item", "time"))
    if model_class.needs_times:
        with pytest.raises(DataError, match="no times"):
            make(name).fit(TRAIN.drop("time"))


def test_learns_the_planted_tastes(name):
    for model in variants(name):
        if model.rates and name != "mean":
            rival = fitted("mean" if name in WITHOUT_TASTES else "baseline")
            assert rmse(model, TEST) < rmse(rival, TEST) * (1 if name in WITHOUT_TASTES else 0.85)
        if name not in WITHOUT_TASTES:
            lists = model.recommend(n=2)
            assert (lists["user"] % 4 == lists["item"] % 4).mean() > 0.7
            assert np.mean([(model.similar(item, 5)["item"] % 4 == item % 4).mean() for item in range(8)]) > 0.7


def test_predictions_keep_order_and_scale_and_flag_fallbacks(name):
    for model in variants(name):
        strangers = pl.DataFrame({"user": [9999, 1, 9999], "item": [1, 9999, 9999]})
        pairs = pl.concat([TEST.select("user", "item").sample(200, seed=0, shuffle=True), strangers])
        result, values = model.predict(pairs), answers(model, pairs)
        assert result.select("user", "item").equals(pairs)
        assert result["fallback"].to_list() == [False] * 200 + [True] * 3
        assert np.isfinite(values).all()
        assert not model.rates or 1 <= values.min() <= values.max() <= 5
        np.testing.assert_allclose(answers(model, pairs.reverse())[::-1], values, rtol=1e-4, atol=1e-5)
        assert model.predict(pairs.clear()).is_empty()


def test_drift_beyond_the_last_day_is_bounded(name):
    model, last = fitted(name), TRAIN["time"].max()
    pairs = TEST.select("user", "item").head(300)
    undated = answers(model, pairs)
    np.testing.assert_allclose(answers(model, pairs.with_columns(time=last)), undated, rtol=1e-4, atol=1e-5)
    far = answers(model, pairs.with_columns(time=last + 10_000 * DAY))
    assert np.abs(far - undated).mean() < 0.3


def test_lists_are_clean_and_honour_filters(name):
    for model in variants(name):
        lists = model.recommend(n=5)
        assert lists.columns[:4] == ["user", "rank", "item", "score"]
        assert lists.join(model.data.to_frame(), on=["user", "item"]).is_empty()
        assert lists.select("user", "item").is_unique().all()
        assert lists["rank"].to_list() == [1, 2, 3, 4, 5] * lists["user"].n_unique()
        assert lists.select((pl.col("score").diff().over("user") <= 0).all()).item()
        one = model.recommend(7, 5)
        assert one.equals(model.recommend("7", 5))
        assert one["item"].to_list() == lists.filter(user=7)["item"].to_list()
        first, *rest = one["item"].to_list()
        assert first not in model.recommend(7, 5, deny=[first])["item"]
        assert sorted(model.recommend(7, 5, allow=rest)["item"]) == sorted(rest)
        assert len(model.recommend(7, 1000, repeats=True)) == 80
        assert model.recommend("stranger", 3)["fallback"].to_list() == [True] * 3
        if "prediction" not in lists.columns:
            np.testing.assert_allclose(
                answers(model, lists.select("user", "item")), lists["score"], rtol=1e-3, atol=1e-4
            )


def test_explanations_add_up_to_the_list_score(name):
    for model in variants(name):
        best = model.recommend(7, 3, explain=True)
        assert best["because"].str.len_chars().min() > 0
        parts = model.explain(7, best["item"][0])
        assert parts["contribution"].sum() == pytest.approx(best["score"][0], rel=1e-3, abs=1e-4)
        assert set(parts["item"].drop_nulls()) <= set(TRAIN.filter(user=7)["item"])
        assert name in IMPERSONAL or len(parts.filter(part="item"))
        if parts["exact"][0]:
            assert abs(parts.filter(part="remainder")["contribution"].sum()) < 0.01


def test_an_audience_has_the_scores_of_its_users_lists(name):
    for model in variants(name):
        for row in model.audience(3, 4).iter_rows(named=True):
            assert row["score"] == pytest.approx(model.recommend(row["user"], allow=[3])["score"][0], 1e-3, 1e-4)


def test_folding_in_is_nearly_as_good_as_training(name):
    for model in variants(name):
        guests = model.fold_in(model.data)
        if model.rates:
            assert rmse(guests, TEST) < rmse(model, TEST) * 1.05
        if name not in WITHOUT_TASTES:
            lists = guests.recommend(n=2)
            assert (lists["user"] % 4 == lists["item"] % 4).mean() > 0.7


def test_opposite_histories_get_different_lists(name):
    model = fitted(name)
    fan = {item: 5 if item % 4 == 0 else 1 for item in (0, 1, 4, 5, 8, 9, 12, 13, 16, 17)}
    lists = [model.recommend(history=history) for history in (fan, {item: 6 - stars for item, stars in fan.items()})]
    assert not set(fan) & set(pl.concat(lists)["item"])
    if name not in WITHOUT_TASTES:
        assert (lists[0]["item"] % 4 == 0).sum() >= (lists[1]["item"] % 4 == 0).sum() + 4


def test_update_takes_new_users_and_items_and_leaves_the_old_model_alone(name, tmp_path):
    for model in variants(name):
        before = answers(model, TEST)
        new = frame("1000,0,5 1000,4,5 1000,8,5 1000,12,5 1000,500,5 0,500,5 4,500,4")
        updated = model.update(new if model.data.kind == "ratings" else new.drop("rating"))
        assert not updated.predict([(1000, 16), (8, 500)])["fallback"].any()
        assert not {0, 4, 8, 12, 500} & set(updated.recommend(1000, 100)["item"])
        np.testing.assert_array_equal(answers(model, TEST), before)
        assert np.abs(answers(updated, TEST) - before).mean() <= 0.1 * before.std() + 0.01 * np.abs(before).mean()
        if name not in WITHOUT_TASTES:
            assert (updated.recommend(1000, 5)["item"] % 4 == 0).sum() >= 3
        updated.save(tmp_path / "updated.penchant")
        assert penchant.load(tmp_path / "updated.penchant").recommend(1000).equals(updated.recommend(1000))


def test_the_file_answers_as_the_fitted_object_did(name, tmp_path):
    for model in variants(name):
        model.save(tmp_path / "model.penchant")
        loaded = penchant.load(tmp_path / "model.penchant")
        assert loaded.model == model.model
        for ask in (
            lambda m: m.predict(TEST),
            lambda m: m.recommend([3, 7], explain=True),
            lambda m: m.recommend(history={0: 5, 4: 4}),
            lambda m: m.similar(3),
            lambda m: m.audience(3),
        ):
            assert ask(loaded).equals(ask(model))
        assert pl.read_parquet(loaded.export(tmp_path / "out", neighbours=3)[0])["item"].n_unique() == 80


def test_threads_do_not_change_the_model(name):
    table = tastes(3000, 120, 30)
    one, two = (answers(make(name).fit(table, seed=3, threads=threads), table.head(2000)) for threads in (1, 2))
    np.testing.assert_allclose(one, two, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("times", "plus"), [(1, -3), (20, 0)])
def test_other_scales_shift_and_scale_the_predictions(name, times, plus):
    model = make(name).fit(penchant.read(TRAIN.with_columns(pl.col("rating") * times + plus), kind="ratings"))
    expected = answers(fitted(name), TEST)
    restored = (answers(model, TEST) - plus) / times if model.rates else answers(model, TEST)
    assert np.abs(restored - expected).mean() < 0.02


@pytest.mark.parametrize("rows", ["1,10,5", NINE, NINE + " 4,10,0 4,20,0", "1,10,2.7 1,20,2.7 1,30,2.7 2,10,2.7"])
def test_tiny_and_flat_data_give_finite_answers(name, rows):
    model = fit_small(name, rows)
    assert np.isfinite(answers(model, every_pair(["1", "2", "4"], ["10", "20", "50"]))).all()
    lists = model.recommend(explain=True)
    assert lists["score"].is_finite().all()
    assert lists.join(frame(rows), on=["user", "item"]).is_empty()


def test_short_lists_are_not_padded(name):
    model = fit_small(name, NINE)
    assert sorted(model.recommend(1)["item"]) == ["40", "50"]
    assert model.recommend(1, allow=[10, 40])["item"].to_list() == ["40"]
    updated = model.update(frame("1,40,5 4,60,3"))
    assert sorted(updated.recommend(1)["item"]) == ["50", "60"]
    assert not updated.predict(4, 10)["fallback"][0]


def test_users_and_items_without_rows_are_fallbacks(name):
    data = fitted(name).data
    model = make(name).fit(data.select((data.user_codes != 3) & (data.item_codes != 5)))
    assert model.predict([(3, 1), (1, 5), (1, 1)])["fallback"].to_list() == [True, True, False]
    assert 5 not in model.recommend(n=80)["item"]


def test_a_wild_learning_rate_is_finite_or_an_error(name):
    wild = {"learning_rate": 1000} if "learning_rate" in settings_of(registry.model_class(name)) else {}
    try:
        model = fit_small(name, NINE, **wild)
    except DivergenceError:
        assert wild
    else:
        raw = model.scorer.scores(np.arange(3, dtype=np.int32))
        assert np.abs(raw).max() < 1e3 or (not model.rates and np.isfinite(raw).all())


@pytest.mark.parametrize("snapshots", [2, 7])
def test_an_interrupted_fit_resumes_to_the_same_model(name, snapshots, tmp_path, monkeypatch):
    monkeypatch.setenv("PENCHANT_CHECKPOINT_SECONDS", "0")
    keep, kept = Checkpoints.keep, []

    def keep_until_killed(self, *arguments, **elsewhere):
        if len(kept) < snapshots:
            kept.append(keep(self, *arguments, **elsewhere))
            if len(kept) == snapshots:
                raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "keep", keep_until_killed)
    with suppress(KeyboardInterrupt):
        make(name).fit(TRAIN, checkpoints=tmp_path / "kept")
    resumed = make(name).fit(TRAIN, checkpoints=tmp_path / "kept")
    np.testing.assert_array_equal(answers(resumed, TEST), answers(fitted(name), TEST))
    assert resumed.curve == fitted(name).curve
    assert not (tmp_path / "kept").exists()
