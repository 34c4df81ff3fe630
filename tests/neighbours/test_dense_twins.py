"""The neighbour kernels against the same rules written with dense matrices."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import held_out, rmse, tastes

import penchant
from penchant.kernels import comparison as measures
from penchant.models.neighbours import comparison
from penchant.models.neighbours.averaging import ItemNeighbours
from penchant.models.run import Run
from penchant.sparse import Sparse

SHAPE = (30, 25)
GRID = pl.DataFrame(np.indices(SHAPE).reshape(2, -1).T, ["user", "item"], orient="row")


@cache
def sample():
    """Ratings with no ties, as a table and as a matrix with NaN for none."""
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random(SHAPE) < 0.55, rng.uniform(1, 5, SHAPE), np.nan)
    return penchant.read(GRID.with_columns(rating=matrix.ravel()).drop_nans(), kind="ratings"), matrix


def answers(model):
    """Every pair's answer, having checked that lists and explanations agree with it."""
    values = model.predict(GRID)["prediction" if model.rates else "score"].to_numpy().reshape(SHAPE)
    for asked in (model, model.fold_in(model.data)):
        lists = asked.recommend(n=SHAPE[1])
        np.testing.assert_allclose(lists["score"], values[lists["user"], lists["item"]], atol=1e-4)
    parts = model.explain(lists["user"][0], lists["item"][0])
    assert parts["score"][0] == pytest.approx(lists["score"][0], abs=1e-4)
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 1e-4
    return values


def correlations(rows):
    """Over shared columns: the cosine, the mean squared difference and their number."""
    present, values = 1.0 * ~np.isnan(rows), np.nan_to_num(rows)
    products, squares, shared = values @ values.T, values**2 @ present.T, present @ present.T
    differences = (squares + squares.T - 2 * products) / np.maximum(shared, 1)
    return products / np.sqrt(np.maximum(squares * squares.T, 1e-30)), differences, shared


def nearest(strengths, count):
    order = np.argsort(-strengths, kind="stable")[:count]
    return order[strengths[order] > 0]


@pytest.mark.parametrize("of_users", [False, True])
@pytest.mark.parametrize(
    ("similarity", "centre", "negative"),
    [
        ("residual", "baseline", False),
        ("residual", "none", True),
        ("pearson", "mean", True),
        ("pearson", "z-score", False),
        ("cosine", "baseline", False),
        ("msd", "mean", False),
        ("equal", "mean", False),
    ],
)
def test_predictions_follow_the_rule(of_users, similarity, centre, negative):
    data, matrix = sample()
    baseline = penchant.Baseline(epochs=4).fit(data).predict(GRID)["prediction"].to_numpy().reshape(SHAPE)
    rows, baseline = (matrix, baseline) if of_users else (matrix.T, baseline.T)
    means = np.nanmean(rows, axis=1, keepdims=True)
    origin = {"residual": baseline, "pearson": means, "equal": means}.get(similarity, 0)
    cosines, differences, shared = correlations((rows - origin) / data.spread)
    similar = (1 / (1 + differences) if similarity == "msd" else cosines) * shared / (shared + 3)
    centres = {"baseline": baseline, "none": data.mean}.get(centre, means) + np.zeros(rows.shape)
    units = np.nanstd(rows, axis=1) if centre == "z-score" else np.ones(len(rows))
    strengths = similar + 2 * (shared > 0) if similarity == "equal" else np.abs(similar) if negative else similar
    expected = centres.copy()
    for row, column in np.ndindex(rows.shape):
        pool = nearest(strengths[row] * (np.arange(len(rows)) != row), 12)
        used = pool[~np.isnan(rows[pool, column])][:4]
        weights = np.ones(len(used)) if similarity == "equal" else similar[row, used] * np.abs(similar[row, used])
        pulls = weights @ ((rows - centres)[used, column] / units[used])
        expected[row, column] += units[row] * pulls / (np.abs(weights).sum() + 0.1)
    settings = {"neighbours": 4, "pool": 12, "shrinkage": 3, "amplification": 2, "damping": 0.1, "negative": negative}
    model = penchant.model("user-knn" if of_users else "item-knn", similarity=similarity, centre=centre, **settings)
    expected = np.clip(expected if of_users else expected.T, *data.scale)
    np.testing.assert_allclose(answers(model.fit(data)), expected, atol=1e-4)


@pytest.mark.parametrize("of_users", [False, True])
@pytest.mark.parametrize("similarity", ["cosine", "jaccard", "bm25"])
def test_scores_on_picks_follow_the_rule(of_users, similarity):
    picks = 1.0 * ~np.isnan(sample()[1])
    rows = picks if of_users else picks.T
    shared, sizes, holders = rows @ rows.T, rows.sum(axis=1, keepdims=True), rows.sum(axis=0)
    rarities = np.log(1 + (len(rows) - holders + 0.5) / (holders + 0.5))
    weighted = rows * rarities * 2.2 / (1 + 1.2 * (0.25 + 0.75 * sizes / sizes.mean()))
    similar = {
        "cosine": shared / np.sqrt(sizes * sizes.T),
        "jaccard": shared / (sizes + sizes.T - shared),
        "bm25": weighted @ weighted.T,
    }[similarity] * (shared / (shared + 2) * (1 - np.eye(len(rows))))
    model = penchant.model("user-knn" if of_users else "item-knn", similarity=similarity, shrinkage=2)
    scores = answers(model.fit(GRID.filter(picks.ravel() > 0)))
    np.testing.assert_allclose(scores, similar @ picks if of_users else picks @ similar, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("density", [0.004, 0.2])
def test_the_nearest_survive_being_found_in_many_bands(density, monkeypatch):
    monkeypatch.setattr(comparison, "_PAIRS_PER_BAND", 1)
    monkeypatch.setattr(comparison, "_ENTRIES_PER_TASK", 1)
    rng = np.random.default_rng(1)
    matrix = (rng.random((300, 400)) < density) * rng.normal(size=(300, 400))
    rows = Sparse.from_entries(*matrix.nonzero(), matrix[matrix != 0], matrix.shape)
    products = matrix @ matrix.T * (1 - np.eye(300))
    rule = comparison.Comparison(measure=measures.PRODUCT, signed=True, kept=5)
    among = rule.nearest_among(rows, np.count_nonzero(matrix, axis=0), Run("test"))
    against = rule.nearest_in(rows, comparison.Index.of(rows.transposed()), np.arange(300))
    for row in range(300):
        expected = nearest(np.abs(products[row]), 5)
        for found, weights in (among.row(row), against.row(row)):
            np.testing.assert_array_equal(found, expected)
            np.testing.assert_allclose(weights, products[row, expected], atol=1e-4)


def slope_one(matrix):
    present, values = 1.0 * ~np.isnan(matrix), np.nan_to_num(matrix)
    counts = present.T @ present * (1 - np.eye(SHAPE[1]))
    differences = values.T @ present - present.T @ values
    return np.clip((values @ counts + present @ differences.T) / (present @ counts), *sample()[0].scale)


def test_slope_one_follows_the_rule():
    data, matrix = sample()
    np.testing.assert_allclose(answers(penchant.SlopeOne(damping=0).fit(data)), slope_one(matrix), atol=1e-4)


def test_slope_one_places_new_items_as_training_would():
    data, matrix = sample()
    old, new = data.to_frame().with_columns(late=pl.col("item") > 21).sort("late").partition_by("late")
    model = penchant.SlopeOne(damping=0).fit(penchant.read(old.drop("late"), kind="ratings"))
    np.testing.assert_allclose(answers(model.update(new.drop("late"))), slope_one(matrix), atol=1e-4)


def test_slope_one_keeps_each_pair_once():
    rows = sample()[0].to_frame().filter(pl.col("item") <= 21)
    assert len(penchant.SlopeOne().fit(penchant.read(rows, kind="ratings")).scorer.counts) == 22 * 21 // 2


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_a_gain_scales_the_departure_from_the_centre(name):
    data, _ = sample()
    centre, plain, scaled = (answers(penchant.model(name, gain=gain).fit(data)) for gain in (0, 1, 0.5))
    np.testing.assert_allclose(scaled - centre, (plain - centre) / 2, atol=1e-4)


def test_the_fitted_gain_helps_where_neighbours_are_weak_and_is_slight_where_they_are_strong():
    train, test = held_out(penchant.simulate(ratings=300_000, seed=1).to_frame(), 0.1)
    assert rmse(penchant.ItemKNN().fit(train), test) < rmse(penchant.ItemKNN(gain=1).fit(train), test)
    assert penchant.ItemKNN().fit(tastes(1500, 200, 80)).scorer.gain < 1.1


def test_similar_items_are_the_same_through_their_raters_as_through_the_whole_index():
    scorer = penchant.ItemKNN().fit(tastes()).scorer
    first = scorer.similarities(3)
    assert ItemNeighbours._compared not in scorer._derived
    for _ in range(5):
        np.testing.assert_array_equal(scorer.similarities(3), first)
    assert ItemNeighbours._compared in scorer._derived


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_neighbours_mend_what_another_model_leaves(name, tmp_path):
    train, test = held_out(tastes())
    weak = penchant.ALS(factors=1)
    model = penchant.model(name, residuals_of=weak).fit(train)
    assert rmse(model, test) < 0.85 * rmse(weak.fit(train), test)
    model.update(test.head(50)).save(tmp_path / "m.penchant")
    assert len(penchant.load(tmp_path / "m.penchant").recommend(history={0: 5, 1: 1}, explain=True)) == 10


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_a_model_saved_with_its_guests_still_knows_the_training_users(name, tmp_path):
    guest = penchant.model(name, centre="z-score").fit(tastes()).for_history({0: 5, 1: 1, 4: 4})
    guest.save(tmp_path / "guest.penchant")
    np.testing.assert_allclose(
        penchant.load(tmp_path / "guest.penchant").recommend()["score"], guest.recommend()["score"], atol=1e-4
    )


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_on_ratings_as_picks_a_low_rating_is_seen_but_not_liked(name):
    model = penchant.model(name, binary=True).fit(tastes())
    listed = model.recommend(history={0: 5, 4: 5, 1: 1, 5: 1, 9: 1, 13: 1}, n=80)["item"]
    assert not model.rates
    assert (listed.head(10) % 4 == 0).all()
    assert not {1, 5, 9, 13} & set(listed)
