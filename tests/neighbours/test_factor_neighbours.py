import numpy as np
import pytest
from samples import held_out, rmse, tastes

import penchant
from penchant.arrays import aligned_zeros, random_vectors
from penchant.kernels.factored import ASKED, RATED, SEEN, find_tastes, step_vectors
from penchant.sparse import Sparse

SEED, SHARE, BIAS_PENALTY = 1 << 41, np.float32(0.4), np.float32(2)


def lot(user, item):
    """SplitMix64, as the kernels draw it for one rating."""
    bits = (SEED + ((user << 32) + item + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits / 2**64


def half_squared_error(vectors, ratings, hidden):
    shown = (ratings != 0) & ~hidden
    biases = (ratings * shown).sum(axis=1, keepdims=True) / (shown.sum(axis=1, keepdims=True) + BIAS_PENALTY)
    weights = np.sqrt((ratings != 0).sum(axis=1)) / np.maximum(shown.sum(axis=1), 1)
    tastes = weights[:, None] * (shown * (ratings - biases) @ vectors[RATED] + shown @ vectors[SEEN])
    return (hidden * (ratings - biases - tastes @ vectors[ASKED].T) ** 2).sum() / 2


def test_steps_follow_the_gradient():
    rng = np.random.default_rng(0)
    ratings = (rng.random((9, 7)) < 0.7) * rng.normal(size=(9, 7))
    rows = Sparse.from_entries(*ratings.nonzero(), ratings[ratings != 0], ratings.shape)
    lots = [[lot(user, item) for item in range(7)] for user in range(9)]
    hidden = (np.array(lots) < SHARE) & (ratings != 0)
    vectors = random_vectors(rng, 21, 3, 0.5).reshape(3, 7, -1)
    before, found = vectors.astype(np.float64), (np.empty(9, np.float32), *aligned_zeros(2, 9, 16))
    squares, count = find_tastes(0, 9, *rows.arrays, SEED, SHARE, *vectors, BIAS_PENALTY, *found)
    assert (squares / 2, count) == pytest.approx((half_squared_error(before, ratings, hidden), hidden.sum()), rel=1e-4)

    history, no_penalty = np.ones((3, 7), np.float32), np.zeros(7, np.float32)
    step_vectors(0, 7, *rows.transposed().arrays, SEED, SHARE, *found, no_penalty, np.float32(1), vectors, history)
    slopes = (vectors - before) * np.sqrt(history)[..., None]
    for place in np.ndindex(3, 7, 3):
        nudge = np.zeros_like(before)
        nudge[place] = 1e-5
        lower, higher = (half_squared_error(before + sign * nudge, ratings, hidden) for sign in (-1, 1))
        assert slopes[place] == pytest.approx((lower - higher) / 2e-5, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("between", ["items", "users"])
def test_it_explains_itself_exactly_and_takes_new_users_without_training(between):
    train, test = held_out(tastes())
    model = penchant.FactorNeighbours(between=between).fit(train.filter(train["user"] >= 40))
    newcomers, asked = train.filter(train["user"] < 40), test.filter(test["user"] < 40)
    guests = model.fold_in(newcomers)
    assert rmse(guests, asked) < 0.65 * rmse(penchant.Baseline().fit(train), asked)
    for parts in (model.explain(50, 3), guests.explain(5, 3)):
        assert parts["exact"].all()
        assert abs(parts.filter(part="remainder")["contribution"].sum()) < 1e-3
