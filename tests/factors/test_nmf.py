import numpy as np
import pytest
from samples import held_out, rmse, tastes
from scipy.optimize import nnls

import penchant
from penchant.arrays import in_lanes
from penchant.models.factors.nmf import NonNegativeRidge

TRAIN, TEST = held_out(tastes())


@pytest.mark.parametrize("factors", [3, 18])
def test_rows_agree_with_a_general_solver(factors):
    rows = penchant.read(tastes(6, 20, 12)).by_user
    fixed = np.random.default_rng(0).random((rows.width, factors)) ** 3
    ridge = NonNegativeRidge(factors=factors, floor=2.5, usual=0.2, constant=0.5, per_rating=0.05)
    found, squares = ridge.solve(rows, in_lanes(fixed)), 0
    for row in range(6):
        columns, ratings = rows.row(row)
        penalty = 0.5 + 0.05 * len(columns)
        system = np.vstack([fixed[columns], penalty**0.5 * np.eye(factors)])
        expected, _ = nnls(system, np.append(ratings - 2.5, np.full(factors, 0.5 * 0.2 / penalty**0.5)))
        np.testing.assert_allclose(found[row, :factors], expected, atol=1e-4)
        squares += ((ratings - 2.5 - fixed[columns] @ expected) ** 2).sum()
    assert (found[:, :factors] == 0).any()
    assert ridge.improve(ridge.above_floor(rows), in_lanes(fixed), found, 1) == pytest.approx(squares, rel=1e-3)


def test_factors_stay_non_negative_through_an_update():
    model = penchant.NMF().fit(TRAIN).update(TEST.with_columns(item=TEST["item"] + 40))
    assert min(side.min() for side in model.scorer.vectors()) == 0


def test_the_curve_ends_at_the_error_on_the_training_rows():
    model = penchant.NMF().fit(TRAIN)
    assert model.curve[-1]["train_rmse"] == pytest.approx(rmse(model, TRAIN), rel=0.02)


def test_one_middling_rating_does_not_predict_the_floor():
    scores = penchant.NMF().fit(TRAIN).recommend(history={0: 3}, n=80)["score"]
    assert scores.mean() == pytest.approx(TRAIN["rating"].mean(), abs=0.5)


def test_explanations_are_exact():
    model = penchant.NMF().fit(TRAIN)
    assert model.explain(7, 3)["exact"].all()
    assert model.explain(item=3, history={0: 5, 1: 1, 4: 5})["exact"].all()
