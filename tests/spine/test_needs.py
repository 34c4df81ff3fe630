from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import penchant
from penchant.data.pairs import Pairs
from penchant.errors import DamagedFileError, PenchantError
from penchant.models.biases import Biases
from penchant.models.neighbours import comparison
from penchant.models.time.calendar import Calendar, Diary
from penchant.sparse import Sparse


@pytest.fixture(scope="module")
def data():
    return penchant.simulate(ratings=3000, users=100, items=80, seed=0)


@pytest.mark.parametrize("name", ["user-knn", "item-knn", "slope-one"])
def test_too_many_comparisons_are_refused_before_any_work(data, name, monkeypatch):
    monkeypatch.setattr(comparison, "_MOST_PAIRS", 1000)
    monkeypatch.delattr(Biases, "fit")
    with pytest.raises(PenchantError, match=r"pairs of rows.*use svd"):
        penchant.model(name).fit(data)


@pytest.mark.parametrize("name", ["factor-neighbours", "co-cluster", "mixture", "rbm", "autorec", "nmf", "item-knn"])
def test_a_stated_need_counts_the_rows(name, monkeypatch):
    users, items = np.divmod(np.arange(250_000), 500)
    dense = penchant.read(pl.DataFrame({"user": users, "item": items, "rating": (users + items) % 5 + 1}))
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", str(8 * len(dense) / 2**30))
    with pytest.raises(PenchantError, match="of memory"):
        penchant.model(name).fit(dense)


@pytest.mark.parametrize(
    ("name", "settings", "instead"),
    [
        ("time-baseline", {}, "Use baseline"),
        ("time-svd++", {}, "or svd"),
        ("time-svd++", {"day_factors": True}, "day_factors=false"),
        ("auto", {}, "or svd"),
    ],
)
def test_a_refusal_comes_first_and_offers_what_the_user_can_do(data, name, settings, instead, monkeypatch):
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", str(0.05 / 1024))
    monkeypatch.delattr(Biases, "fit")
    with pytest.raises(PenchantError, match=rf"0\.05 MiB is its limit.*{instead}"):
        penchant.model(name, **settings).fit(data)


def test_the_first_users_tell_how_many_windows_there_will_be(data, monkeypatch):
    monkeypatch.setattr("penchant.models.time.calendar._ROWS_TO_JUDGE_BY", len(data) // 2)
    calendar = Calendar.of(data, day_length=None, bins=30, sittings=True)
    windows = len(Diary.of(data, calendar).counts.columns)
    assert Diary.expected_windows(data, calendar) == pytest.approx(windows, rel=0.3)


@pytest.mark.parametrize("name", ["autorec", "factor-neighbours"])
def test_rows_that_repeat_an_item_never_reach_a_networks_kernels(data, name):
    with pytest.raises(DamagedFileError, match="more than once"):
        penchant.model(name).fit(replace(data, item_codes=np.zeros_like(data.item_codes)))


def test_similar_items_are_shrunk_cosines_of_residuals_worked_out_once(data, monkeypatch):
    scorer = penchant.Baseline().fit(data).scorer
    pairs, residuals, rated = Pairs.of(data), np.zeros(data.shape), np.zeros(data.shape)
    residuals[pairs.users, pairs.items] = data.values.exact() - scorer.fallback.predict(pairs)
    rated[pairs.users, pairs.items] = 1
    item = int(data.item_counts.argmax())
    shared, lengths = rated.T @ rated[:, item], np.linalg.norm(residuals, axis=0) + 1e-30
    cosines = residuals.T @ residuals[:, item] / (lengths * lengths[item]) * shared / (shared + 25)
    scorer.similarities(0)
    monkeypatch.delattr(Sparse, "transposed")
    assert scorer.similarities(item) == pytest.approx(np.where(shared > 0, cosines, -np.inf), abs=1e-5)


def test_few_sweeps_still_settle_the_penalties_of_thin_data():
    rng = np.random.default_rng(0)
    users, items = rng.integers(500, size=4000), rng.integers(4000, size=4000)
    ratings = rng.normal(size=500)[users] + rng.normal(size=4000)
    thin = penchant.read(pl.DataFrame({"user": users, "item": items, "rating": ratings}))
    assert Biases.fit(thin, sweeps=2).user_penalty == pytest.approx(Biases.fit(thin, sweeps=20).user_penalty, rel=0.05)


def test_ratings_on_another_scale_are_refused(data):
    model, rows = penchant.Baseline().fit(data), data.to_frame().head(20)
    percentages = rows.with_columns(pl.col("rating") * 20)
    for use in (model.update, model.fold_in, lambda test: penchant.evaluate("baseline", data, test=test)):
        with pytest.raises(PenchantError, match="from 1 to 5"):
            use(percentages)
    assert model.update(rows.with_columns(rating=0.5)).data.scale == (0.5, 5)
