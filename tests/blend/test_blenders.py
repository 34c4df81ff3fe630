from typing import get_args

import numpy as np
import pytest

from penchant.blend.blenders import BlendDesign, Blender, Fitter, Kind
from penchant.blend.networks import gradients
from penchant.blend.panel import Inputs
from penchant.blend.selection import Trial, earners, greedy_order
from penchant.threads import using_threads

BOTH = np.ones(2, bool)


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


def specialists(rows, seed):
    """One member is right where there is little support, and the other where there is much."""
    rng = np.random.default_rng(seed)
    truth, support = rng.normal(size=rows), rng.uniform(0, 6, rows)
    noise = np.where((support < 3)[:, None], [0.1, 1], [1, 0.1]) * rng.normal(size=(rows, 2))
    features = np.column_stack([support, support + 1, rng.normal(size=rows)])
    inputs = Inputs(np.float32(truth[:, None] + noise), np.zeros((rows, 2), np.float32), np.float32(features))
    return inputs, np.float32(truth + rng.normal(0, 0.2, rows))


def error(blender, inputs, targets):
    return np.sqrt(np.mean((blender.predict(inputs) - targets) ** 2))


def test_ridge_finds_the_weights_of_a_linear_truth():
    inputs, _ = specialists(20_000, 0)
    targets = inputs.predictions @ np.float32([0.7, 0.2]) + 0.1 * inputs.features[:, 2] + 0.5
    blender = Fitter(inputs, targets, BOTH, 0).fit("ridge")
    np.testing.assert_allclose(blender.shares, [0.7, 0.2], atol=0.002)
    np.testing.assert_allclose(blender.local_weights(inputs.take(slice(3))), [[0.7, 0.2]] * 3, atol=0.002)
    assert error(blender, inputs, targets) < 0.005


@pytest.mark.parametrize("kind", get_args(Kind)[1:])
def test_each_further_blender_learns_whom_to_trust_where(kind):
    fitter, unseen = Fitter(*specialists(6000, 0), BOTH, 0), specialists(2000, 1)
    blender = fitter.fit(kind)
    blender.check()
    assert error(blender, *unseen) < 0.8 * error(fitter.fit("ridge"), *unseen)


def test_features_beyond_the_probes_range_are_not_extrapolated():
    inputs, targets = specialists(2000, 0)
    blender = Fitter(inputs, targets + inputs.features[:, 2], BOTH, 0).fit("ridge")
    far = Inputs(inputs.predictions, inputs.doubts, inputs.features + np.float32([0, 0, 1e6]))
    assert np.abs(blender.predict(far)).max() < 10


@pytest.mark.parametrize("shares", [[0, 0], [1, 0], [0.5, 0.5]])
def test_fixed_shares_are_applied_as_given(shares):
    inputs, _ = specialists(100, 0)
    for design in (BlendDesign.fit(inputs, BOTH), BlendDesign.plain(2, 3)):
        blender = Blender.fixed("average", np.array(shares), design)
        np.testing.assert_allclose(blender.predict(inputs), inputs.predictions @ shares, atol=1e-5)
        np.testing.assert_allclose(blender.shares, shares, atol=1e-6)


def test_network_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(9, 3)), rng.normal(size=9)
    parameters = [rng.normal(size=shape) for shape in ((3, 4), 4, 4, 2)]

    def loss():
        inward, biases, outward, offsets = parameters
        outputs = (np.maximum(rows @ inward + biases, 0) * outward).reshape(9, 2, 2).sum(axis=2) + offsets
        return ((outputs - targets[:, None]) ** 2).mean(axis=0).sum() / 2

    for parameter, gradient in zip(parameters, gradients(rows, targets, parameters), strict=True):
        for place in np.ndindex(parameter.shape):
            before = loss()
            parameter[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-4)
            parameter[place] -= 1e-7


def test_selection_prefers_a_different_member_to_a_better_copy():
    rng = np.random.default_rng(0)
    truth, first, second, junk = rng.normal(size=(4, 5000))
    predictions = np.float32([truth + first, truth + first + 0.1 * junk, truth + 1.5 * second, junk[::-1]]).T
    inputs = Inputs(predictions, 0 * predictions, np.zeros((5000, 2), np.float32))
    order = greedy_order(inputs, np.float32(truth), np.zeros(2, int), [0])
    assert earners(order, 1, 5000, 1e-3) == [0, 2]


def test_a_member_is_credited_with_the_features_that_it_brings():
    inputs, targets = specialists(3000, 0)
    inputs.predictions[:, 1] = 0
    for owners, kept in (([0, 0, 1], [0, 1]), ([0, 0, 0], [0])):
        order = greedy_order(inputs, targets + inputs.features[:, 2], np.array(owners), [0])
        assert earners(order, 1, 3000, 1e-3) == kept


def test_a_blender_that_learns_users_by_heart_gains_nothing_when_judged():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(60), 50)
    features, targets = np.float32(rng.normal(size=(60, 6))[users]), np.float32(rng.normal(size=60)[users])
    inputs = Inputs(np.zeros((3000, 2), np.float32), np.zeros((3000, 2), np.float32), features)
    assert error(Fitter(inputs, targets, BOTH, 0).fit("trees"), inputs, targets) < 0.7 * targets.std()
    trial = Trial.run(["trees"], inputs, targets, BOTH, users, 0)
    assert sorted(trial.rows) == list(range(3000))
    assert np.sqrt(np.mean((trial.predictions["trees"] - targets[trial.rows]) ** 2)) > 0.97 * targets.std()
