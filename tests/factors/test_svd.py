import numpy as np
import polars as pl
import pytest
from samples import held_out, ratings, rmse, tastes

import penchant
from penchant.arrays import random_vectors
from penchant.errors import DivergenceError
from penchant.kernels.sgd import PLACE_BITS, descend_block
from penchant.models.grid import Grid

PLACE = (1 << PLACE_BITS) - 1


@pytest.mark.parametrize("factors", [3, 16, 40])
def test_a_block_steps_as_the_textbook_rule_does(factors):
    rng = np.random.default_rng(0)
    users, items = random_vectors(rng, 6, factors, 0.3), random_vectors(rng, 5, factors, 0.3)
    user_terms, item_terms = (rng.random((size, 3), np.float32) for size in (6, 5))
    levels, rate, bias_rate = np.array([-1, 0.2, 1.5], np.float32), np.float32(0.05), np.float32(0.02)
    rows = rng.integers([6, 5, 3], size=(60, 3))
    p, q, b, c = (array.astype(float) for array in (users, items, user_terms, item_terms))
    squares = 0
    for u, i, code in rows:
        error = levels[code] - b[u, 0] - c[i, 0] - p[u] @ q[i]
        squares += error**2
        b[u, 0] += bias_rate * (error - b[u, 1] * b[u, 0])
        c[i, 0] += bias_rate * (error - c[i, 1] * c[i, 0])
        p[u], q[i] = p[u] + rate * (error * q[i] - b[u, 2] * p[u]), q[i] + rate * (error * p[u] - c[i, 2] * q[i])
    packed = (rows[:, 0] | rows[:, 1] << PLACE_BITS | rows[:, 2] << 2 * PLACE_BITS).astype(np.uint32)
    lanes = (0,) * (users.shape[1] // 16)
    met = descend_block(packed, levels, users.ravel(), user_terms, items.ravel(), item_terms, lanes, rate, bias_rate)
    assert met == pytest.approx(squares, rel=1e-4)
    for fast, slow in ((users, p), (items, q), (user_terms, b), (item_terms, c)):
        np.testing.assert_allclose(fast, slow, atol=1e-5)


@pytest.mark.parametrize(("users", "items", "levels"), [(50, 20, 5), (9000, 9000, 5), (300, 200, 1000)])
def test_the_grid_visits_each_rating_once_and_never_shares_a_row_in_a_round(users, items, levels):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.integers([users, items, levels], size=(100_000, 3)), ["user", "item", "rating"])
    data = penchant.read(table, kind="ratings")
    grid, seen = Grid.of(data, 1), []

    def collect(packed, user, item):
        words = packed.astype(np.int64)
        found = grid.item_order[item + (words >> PLACE_BITS & PLACE)]
        seen.extend(zip(user + (words & PLACE), found, words >> 2 * PLACE_BITS, strict=True))
        return len(packed)

    assert grid.visit(collect, rng) == len(data)
    assert sorted(seen) == list(zip(data.user_codes, data.item_codes, data.values.codes, strict=True))
    for blocks in grid._rounds(rng):
        assert len({band for band, _ in blocks}) == len({group for _, group in blocks}) == len(blocks)


def test_with_everything_off_it_fits_the_known_ratings_by_products_alone():
    textbook = penchant.SVD(factors=3, biases=False, penalty=0, early_stopping=False, decay=False, epochs=800)
    model = textbook.with_settings(learning_rate=0.1).fit(ratings())
    users, items = model.scorer.vectors()
    rows = model.data.by_user
    np.testing.assert_allclose((users @ items.T)[rows.rows, rows.columns], rows.values, atol=0.02)
    assert len(model.learning_curve) == 800


def test_early_stopping_saves_an_unpenalised_model_from_overfitting():
    train, test = held_out(tastes())
    stopped, unstopped = (penchant.SVD(penalty=0, epochs=60, early_stopping=on).fit(train) for on in (True, False))
    assert rmse(stopped, test) < 0.97 * rmse(unstopped, test)
    assert stopped.learning_curve.columns == ["epoch", "train_rmse", "validation_rmse"]
    assert len(stopped.learning_curve) < 60


def test_divergence_is_an_error_and_writes_no_model(cli, tmp_path):
    tastes().write_csv(tmp_path / "ratings.csv")
    with pytest.raises(DivergenceError):
        penchant.SVD(learning_rate=1000).fit(tastes())
    model = tmp_path / "m.penchant"
    outcome = cli(
        "train", tmp_path / "ratings.csv", "-m", "svd", "--set", "learning_rate=1000", "-o", model, fails=True
    )
    assert "diverged" in outcome.err
    assert not model.exists()
