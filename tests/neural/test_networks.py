import numpy as np
import polars as pl
import pytest
from gradients import slopes
from samples import held_out, rmse, tastes
from unrated import only_seen

import penchant
from penchant.arrays import aligned_zeros, random_vectors
from penchant.data.pairs import Pairs
from penchant.kernels.masked import PRESENCE, VALUE, learn_inputs
from penchant.models import large
from penchant.models.neighbours.factor_neighbours import LinearNetwork
from penchant.models.neural import batches
from penchant.models.neural.autorec import Autoencoder, encoded
from penchant.models.neural.batches import Batch, batches_of_items, batches_of_users
from penchant.models.neural.levels import Levels
from penchant.models.neural.masked import starting_weights
from penchant.models.neural.rbm import Contrast, _sampled
from penchant.models.run import Run
from penchant.sparse import Sparse

TRAIN, TEST = held_out(tastes())
PLAIN = np.float32(1), np.float32(0)


def in_two_tasks(by_column):
    return Batch(np.arange(by_column.width), by_column, np.array_split(np.flatnonzero(by_column.counts), 2))


def direction_of(before, after, moments):
    """What a first, unpenalised step at the `PLAIN` pace followed."""
    return (after - before) * (np.sqrt(moments[..., :1]) + 0.01)


@pytest.mark.parametrize("of_users", [True, False])
def test_batches_hold_every_rating_once(of_users, monkeypatch):
    monkeypatch.setattr(batches, "_ENTRIES_PER_TASK", 100)
    data = penchant.read(TRAIN)
    users, items = (np.arange(size, dtype=np.float32) / 100 for size in data.shape)
    expected = data.by_user.to_scipy().toarray()
    if of_users:
        dealt = batches_of_users(data, data.user_counts, lambda some: some.by_user, Run("test"))
    else:
        dealt = batches_of_items(data, users, items, Run("test"))
        expected = ((expected - users[:, None] - items) * (expected > 0) / data.spread).T
    found = np.zeros_like(expected)
    for batch in dealt:
        found[batch.members] += batch.columns.to_scipy().toarray().T
        np.testing.assert_array_equal(np.concatenate(batch.tasks), np.flatnonzero(batch.columns.counts))
    assert max(len(batch.tasks) for batch in dealt) > 1
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("memory", [0, 50])
def test_steps_are_scaled_by_their_usual_size_and_skip_other_columns(memory):
    rng, columns = (
        np.random.default_rng(0),
        Sparse.from_entries([0, 0, 1, 2], np.array([0, 1, 1, 0]), np.ones(4), (3, 2)),
    )
    weights, moments = random_vectors(rng, 6, 16, 1).reshape(3, 2, 16), aligned_zeros(3, 2, 2)
    penalties, expected, sizes = rng.random(3, np.float32), weights.astype(float), []
    for _ in range(3):
        pulls = rng.normal(size=(2, 16)).astype(np.float32)
        directions = (columns.to_scipy() @ pulls)[:, None]
        sizes.append((directions**2).sum(axis=2, keepdims=True))
        step = 0.1 / (np.sqrt((np.mean if memory else np.sum)(sizes, axis=0)) + 0.01)
        expected[:2] = ((expected + step * directions) / (1 + step * (penalties * columns.counts)[:, None, None]))[:2]
        pace = np.float32(0.1), np.float32(memory)
        learn_inputs(np.arange(2), *columns.arrays, aligned_zeros(2), pulls, weights, moments, penalties, pace)
    np.testing.assert_allclose(weights, expected, atol=1e-5)


def hidden_layers(values, shown, inputs):
    sums = shown * values @ inputs[:, VALUE] + shown @ inputs[:, PRESENCE]
    return 0, np.tanh(sums / np.sqrt(shown.sum(axis=1, keepdims=True) + 10))


def linear_tastes(values, shown, inputs):
    counts = shown.sum(axis=1, keepdims=True)
    biases = (values * shown).sum(axis=1, keepdims=True) / (counts + 2)
    sums = shown * (values - biases) @ inputs[:, VALUE] + shown @ inputs[:, PRESENCE]
    return biases, sums * np.sqrt((values != 0).sum(axis=1, keepdims=True)) / np.maximum(counts, 1)


@pytest.mark.parametrize("twin", [hidden_layers, linear_tastes])
def test_masked_networks_step_along_the_gradient(twin):
    rng, is_hidden = np.random.default_rng(0), np.arange(7) % 3 == 0
    values = (rng.random((9, 7)) < 0.7) * rng.normal(size=(9, 7))
    columns = Sparse.from_entries(*values.nonzero(), values[values != 0], values.shape).transposed()
    weights = starting_weights(columns.counts, 18, 0.3, Run("test"))
    inputs, outputs = (each.astype(float) for each in weights.values())
    network = Autoencoder(**weights, learning_rate=1)
    if twin is linear_tastes:
        network = LinearNetwork(**weights, learning_rate=1, counts=(values != 0).sum(axis=1), bias_penalty=2)
    else:
        np.testing.assert_allclose(encoded(columns, network.inputs), twin(values, values != 0, inputs)[1], atol=1e-5)

    def loss():
        offsets, vectors = twin(values, (values != 0) & ~is_hidden, inputs)
        return ((values - offsets - vectors @ outputs[:, 0].T)[(values != 0) & is_hidden] ** 2).sum() / 2

    sides = [(each, aligned_zeros(7, each.shape[1], 2), aligned_zeros(7)) for each in weights.values()]
    squares, count = network.step(in_two_tasks(columns), is_hidden, *sides, PLAIN)
    assert (squares, count) == pytest.approx((2 * loss(), np.count_nonzero(values[:, is_hidden])), rel=1e-4)
    for before, (after, moments, _) in zip((inputs, outputs), sides, strict=True):
        np.testing.assert_allclose(-direction_of(before, after, moments), slopes(loss, before, 1e-4), atol=1e-3)


def test_only_large_data_gets_fewer_epochs():
    assert [large.epochs_for(range(size), 30, 10) for size in (1, 10**6, 16 * 10**6, 10**9)] == [30, 30, 15, 10]


def test_autorec_explains_exactly_and_places_a_new_item_among_its_kind():
    model = penchant.AutoRec().fit(TRAIN.filter(pl.col("item") != 0))
    assert model.explain(7, 3)["exact"].all()
    updated = model.update(TRAIN.filter(item=0))
    assert (updated.similar(0, 5)["item"] % 4 == 0).all()


@pytest.fixture(params=[1, 2, 3], ids="degree {}".format)
def machine(request):
    data = only_seen(tastes(40, 5, 4), pl.int_range(pl.len()) % 5 == 1)
    scorer = penchant.RBM(factors=3, epochs=1, degree=request.param).fit(data).scorer
    scorer.weights[:, :, :3] = np.random.default_rng(0).normal(0, 0.4, (5, request.param + 1, 3))
    return scorer.fold_in(scorer.data)


def level_chances(machine, item, hidden):
    levels = machine.levels
    tilts = machine.weights[item] @ hidden
    odds = np.exp(machine.level_biases[item] + tilts[1:] @ levels.shapes[1:])[: levels.count]
    return odds / odds.sum()


def test_rbm_learns_along_the_gradient_of_free_energy_between_data_and_reconstruction(machine):
    levels, exact, slots = machine.levels, machine.weights.astype(float), len(machine.levels.shapes)
    rows = levels.visible(machine.data)
    rated, usual = rows.values >= 0, machine.usual_shapes[rows.columns]
    assert not rated.all()
    visible = levels.shapes[:, rows.values.astype(int)].T - usual
    biases = np.bincount(rows.rows, visible[:, 1] * rated) / (np.bincount(rows.rows, rated) + machine.user_penalty)
    visible[:, 1] -= biases[rows.rows]
    visible[~rated] = np.eye(slots)[0]

    def fields(units):
        sums = np.zeros((40, 16))
        np.add.at(sums, rows.rows, np.einsum("es,esh->eh", units, exact[rows.columns]))
        return sums

    np.testing.assert_allclose(machine.user_biases, biases, atol=1e-5)
    np.testing.assert_allclose(machine.hidden, np.tanh(fields(visible)), atol=1e-5)
    samples = _sampled(machine.hidden, np.random.default_rng(0))
    chances = [level_chances(machine, item, samples[user]) for user, item in zip(rows.rows, rows.columns, strict=True)]
    dreamt = np.where(rated[:, None], chances @ levels.shapes[:, : levels.count].T - usual, visible)
    gap = slopes(lambda: np.log(np.cosh(fields(visible)) / np.cosh(fields(dreamt))).sum(), exact, 1e-4)
    assert np.abs(gap).max() > 0.3

    contrast = Contrast(machine, aligned_zeros(5, slots), 1, len(rows.values) + 3)
    squares = contrast.step(in_two_tasks(rows.transposed()), PLAIN, np.random.default_rng(0))
    assert squares == pytest.approx(((visible - dreamt)[:, 1] ** 2).sum(), rel=1e-3)
    np.testing.assert_allclose(direction_of(exact, machine.weights, contrast.moments), gap, atol=3e-3)


def test_sampled_units_have_their_means():
    means = np.tile(np.linspace(-1, 1, 16, dtype=np.float32), (20_000, 1))
    samples = _sampled(means, np.random.default_rng(0))
    assert set(np.unique(samples)) == {-1, 1}
    np.testing.assert_allclose(samples.mean(axis=0), means[0], atol=0.03)


def test_rbm_folds_its_own_users_in_as_it_trained_them():
    machine = penchant.RBM(gibbs_steps=2).fit(only_seen(TRAIN, pl.col("item") % 9 == 0)).scorer
    guests = machine.fold_in(machine.data)
    np.testing.assert_allclose(guests.hidden, machine.hidden, atol=1e-6)
    np.testing.assert_allclose(guests.user_biases, machine.user_biases, atol=1e-6)


def test_rbm_predicts_the_expected_level(machine):
    ratings = machine.levels.ratings[: machine.levels.count]
    expected = [level_chances(machine, item, machine.hidden[user]) @ ratings for user, item in np.ndindex(6, 5)]
    expected += np.repeat(machine.user_biases[:6] * machine.unit, 5)
    np.testing.assert_allclose(machine.predict_known(Pairs.grid(np.arange(6), np.arange(5))), expected, atol=1e-3)
    np.testing.assert_allclose(machine.scores(np.arange(6)).ravel(), expected, atol=1e-3)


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
