import numpy as np
import polars as pl
import pytest
from gradients import slopes
from samples import held_out, rmse, tastes
from unrated import only_seen

import penchant
from penchant.arrays import aligned_zeros, random_vectors
from penchant.data.pairs import Pairs
from penchant.kernels.autorec import BLAME, EVIDENCE, OUTPUT, PRESENCE, RATING, pass_through
from penchant.kernels.networks import add_directions, follow_directions
from penchant.kernels.rbm import DATA, RECONSTRUCTION, contrast
from penchant.models.neural.autorec import encoded
from penchant.models.neural.rbm import Levels

TRAIN, TEST = held_out(tastes())


def blanks(rows, slots):
    return np.zeros((len(rows.columns), slots, 2), np.float32), aligned_zeros(rows.shape[0], 2, 16)


def directions_of(rows, coefficients, vectors):
    directions, touches = aligned_zeros(rows.width, coefficients.shape[1], 16), np.zeros(rows.width, np.float32)
    for first, last in ((0, 2), (2, rows.width)):
        add_directions(first, last, rows.starts, rows.columns, coefficients, vectors, directions, touches)
    np.testing.assert_array_equal(touches, np.bincount(rows.columns, minlength=rows.width))
    return directions


def test_steps_are_scaled_by_their_usual_size_and_skip_untouched_columns():
    rng = np.random.default_rng(0)
    weights, moments = random_vectors(rng, 6, 16, 1).reshape(3, 2, 16), np.zeros((3, 3), np.float32)
    penalties, expected, sizes = rng.random((3, 2), np.float32), weights.astype(float), []
    for _ in range(3):
        directions, touches = rng.normal(size=(3, 2, 16)).astype(np.float32), np.array([2, 1, 0], np.float32)
        sizes.append((directions**2).sum(axis=2, keepdims=True))
        step = 0.1 / (np.sqrt(np.mean(sizes, axis=0)) + 0.01) * (touches > 0)[:, None, None]
        expected = (expected + step * directions) / (1 + step * (penalties * touches[:, None])[:, :, None])
        follow_directions(0, 3, directions, touches, penalties, np.float32(0.1), moments, weights)
        assert not directions[:2].any()
        assert not touches.any()
    np.testing.assert_allclose(weights, expected, atol=1e-5)


def hidden_layers(rows, weights, shown):
    sums = np.zeros((rows.shape[0], 16))
    inputs = rows.values[:, None] * weights[rows.columns, RATING] + weights[rows.columns, PRESENCE]
    np.add.at(sums, rows.rows[shown], inputs[shown])
    return np.tanh(sums / np.sqrt(np.bincount(rows.rows, shown) + EVIDENCE)[:, None])


def test_autorec_gradients_agree_with_finite_differences():
    rows = penchant.read(tastes(8, 5, 4)).by_item
    rows, weights = (
        rows.with_values(rows.values - 3),
        random_vectors(np.random.default_rng(0), 24, 3, 0.7).reshape(8, 3, 16),
    )
    coefficients, vectors = blanks(rows, 3)
    squares = pass_through(0, rows.shape[0], *rows.arrays, weights, np.float32(0.5), 1 << 41, coefficients, vectors)
    shown, exact = coefficients[:, PRESENCE, BLAME] > 0, weights.astype(float)
    assert 0.3 < shown.mean() < 0.7

    def loss():
        outputs = (hidden_layers(rows, exact, shown)[rows.rows] * exact[rows.columns, OUTPUT]).sum(axis=1)
        return ((rows.values - outputs)[~shown] ** 2).sum() / 2

    assert squares == pytest.approx(2 * loss(), rel=1e-3)
    np.testing.assert_allclose(-directions_of(rows, coefficients, vectors), slopes(loss, exact, 1e-4), atol=1e-3)
    np.testing.assert_allclose(encoded(rows, weights), hidden_layers(rows, exact, shown | True), atol=1e-4)


def test_autorec_explains_exactly_and_places_a_new_item_among_its_kind():
    model = penchant.AutoRec().fit(TRAIN.filter(pl.col("item") != 0))
    assert model.explain(7, 3)["exact"].all()
    updated = model.update(TRAIN.filter(item=0))
    assert (updated.similar(0, 5)["item"] % 4 == 0).all()


@pytest.fixture
def machine():
    data = only_seen(tastes(6, 5, 4), pl.int_range(pl.len()) % 5 == 1)
    scorer = penchant.RBM(factors=3, epochs=1).fit(data).scorer
    scorer.weights[:, :, :3] = np.random.default_rng(0).normal(0, 0.4, (5, 3, 3))
    return scorer.fold_in(scorer.data)


def level_chances(machine, item, hidden):
    levels = machine.levels
    tilts = machine.weights[item] @ hidden
    odds = np.exp(machine.level_biases[item] + tilts[1:] @ levels.shapes[1:])[: levels.count]
    return odds / odds.sum()


def test_rbm_learns_along_the_gradient_of_free_energy_between_data_and_reconstruction(machine):
    rows, exact = machine.levels.visible(machine.data), machine.weights.astype(float)
    coefficients, vectors = blanks(rows, 3)
    contrast(0, 6, *rows.arrays, *machine.machine, 1, 1 << 41, coefficients, vectors, aligned_zeros(6))
    rated = rows.values >= 0
    assert not rated.all()
    visible = machine.levels.shapes[:, rows.values.astype(int)].T - machine.machine[2][rows.columns]
    visible[:, 1] -= machine.user_biases[rows.rows]
    visible[~rated] = [1, 0, 0]
    np.testing.assert_allclose(coefficients[:, :, DATA], visible, atol=1e-5)

    def free_energy(units):
        fields = np.zeros((6, 16))
        np.add.at(fields, rows.rows, np.einsum("es,esh->eh", units, exact[rows.columns]))
        return -np.log(np.cosh(fields)).sum()

    gap = slopes(lambda: free_energy(visible) - free_energy(coefficients[:, :, RECONSTRUCTION]), exact, 1e-4)
    assert np.abs(gap).max() > 0.3
    np.testing.assert_allclose(-directions_of(rows, coefficients, vectors), gap, atol=1e-3)


def test_rbm_reconstructions_average_to_the_exact_expectation(machine):
    rows, linear = machine.levels.visible(machine.data).take(np.zeros(4000, int)), machine.levels.shapes[1]
    coefficients, vectors = blanks(rows, 3)
    contrast(0, 4000, *rows.arrays, *machine.machine, 1, 1 << 41, coefficients, vectors, aligned_zeros(4000))
    item, expected = rows.columns[0], 0
    for bits in np.ndindex(2, 2, 2):
        state = np.pad(np.array(bits) * 2 - 1, (0, 13))
        chance = np.prod((1 + state * machine.hidden[0])[:3] / 2)
        expected += chance * level_chances(machine, item, state) @ linear[: machine.levels.count]
    expected -= machine.machine[2][item, 1]
    assert coefficients[rows.starts[:-1], 1, RECONSTRUCTION].mean() == pytest.approx(expected, abs=0.03)


def test_rbm_predicts_the_expected_level(machine):
    ratings = machine.levels.ratings[: machine.levels.count]
    expected = [level_chances(machine, item, machine.hidden[user]) @ ratings for user, item in np.ndindex(6, 5)]
    expected += np.repeat(machine.user_biases * machine.unit, 5)
    np.testing.assert_allclose(machine.predict_known(Pairs.grid(np.arange(6), np.arange(5))), expected, atol=1e-3)


@pytest.mark.parametrize("degree", [1, 4, 15])
def test_shapes_are_orthonormal(degree):
    levels = Levels.of(penchant.read(TRAIN), degree)
    np.testing.assert_allclose(levels.shapes * levels.shares @ levels.shapes.T, np.eye(min(degree + 1, 5)), atol=1e-5)


@pytest.mark.parametrize(
    "rescale",
    [
        lambda stars: (stars > 3) * 1.0,
        lambda stars: 5 * (stars - 3) + np.random.default_rng(0).normal(0, 0.5, len(stars)),
    ],
    ids=["two levels", "continuous"],
)
def test_rbm_takes_any_scale(rescale):
    train, test = held_out(tastes().with_columns(rating=rescale(tastes()["rating"].to_numpy())))
    data = penchant.read(train, kind="ratings")
    assert rmse(penchant.RBM().fit(data), test) < 0.85 * rmse(penchant.Baseline().fit(data), test)
