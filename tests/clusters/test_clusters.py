import numpy as np
import polars as pl
import pytest
from samples import held_out, rmse, tastes

import penchant
from penchant.arrays import in_lanes
from penchant.kernels.mixture import weigh_classes
from penchant.models.clusters.mixture import tallies_of
from penchant.models.shapes.summed import sums_over
from penchant.sparse import Sparse

NAMES = ["co-cluster", "mixture"]


def residuals(rng):
    matrix = (rng.random((12, 9)) < 0.6) * rng.normal(size=(12, 9))
    return matrix, Sparse.from_entries(*matrix.nonzero(), matrix[matrix != 0], matrix.shape)


def test_sums_over_rows_are_dense_products():
    rng = np.random.default_rng(0)
    (matrix, rows), (left, right) = residuals(rng), map(in_lanes, rng.normal(size=(2, 9, 20)))
    weighted, plain = sums_over(rows, left, right)
    np.testing.assert_allclose(weighted, matrix @ left, atol=1e-5)
    np.testing.assert_allclose(plain, (matrix != 0) @ right, atol=1e-5)


def test_each_user_is_weighed_against_means_made_without_them():
    rng = np.random.default_rng(0)
    (matrix, rows), shares = residuals(rng), in_lanes(rng.dirichlet(np.ones(20), 12))
    fits = weigh_classes(0, 12, *rows.arrays, shares, tallies_of(rows, shares), np.float32(2))
    for user, own in enumerate(matrix):
        others, theirs = np.delete(matrix, user, axis=0), np.delete(shares, user, axis=0)
        means = others.T @ theirs / ((others != 0).T @ theirs + 2)
        saved = (own != 0) @ (own[:, None] ** 2 - (own[:, None] - means) ** 2) / 2
        np.testing.assert_allclose(fits[user], saved, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_groups_do_not_mix_the_planted_tastes(name):
    model = penchant.model(name).fit(tastes())
    groups = model.scorer.user_vectors.argmax(axis=1)
    table = pl.DataFrame({"group": groups, "taste": model.data.users.values % 4})
    assert table.select((pl.col("taste") == pl.col("taste").mode().min().over("group")).mean()).item() > 0.95
    assert model.learning_curve["log_likelihood"][-1] > model.learning_curve["log_likelihood"][0]


@pytest.mark.parametrize("name", NAMES)
def test_noise_is_not_taken_for_groups(name):
    train, test = held_out(tastes().with_columns(pl.col("rating").shuffle(seed=0)))
    assert rmse(penchant.model(name).fit(train), test) < 1.01 * rmse(penchant.Baseline().fit(train), test)


@pytest.mark.parametrize("name", NAMES)
def test_explanations_say_that_they_are_approximate_and_leave_little_over(name):
    parts = penchant.model(name).fit(tastes()).explain(4, 8)
    assert not parts["exact"].any()
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 0.1
