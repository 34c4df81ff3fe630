"""Each of the sampler's kernels beside a slow, obvious twin."""

import numpy as np
import pytest
from scipy import stats

from penchant.arrays import in_lanes
from penchant.kernels.gibbs import draw_vectors, draw_weights
from penchant.kernels.ordinal import draw_cuts, draw_likings, expect_likings, expect_ratings
from penchant.kernels.overlaps import measure_overlaps
from penchant.models.bayes.chance import Chance
from penchant.models.bayes.drift import Clock, Drift
from penchant.models.bayes.prior import in_square
from penchant.models.bayes.rows import Rows
from penchant.sparse import Sparse

CUTS = np.float32([-50, -1, -0.2, 0.5, 1.4, 50])


def chance(seed=0):
    return Chance.of(np.random.default_rng(seed))


def ones(count):
    return np.ones(count, np.float32)


class Regressions:
    """Many copies of one row's problem, so that their draws make a sample."""

    def __init__(self, size, ratings, copies):
        rng = np.random.default_rng(size)
        self.size, self.copies = size, copies
        self.design = rng.normal(0, 0.5, (ratings, size))
        self.roots, self.targets = rng.uniform(0.5, 2, ratings), rng.normal(size=ratings)
        shape = rng.normal(size=(size, 2 * size))
        self.precision, self.centre = shape @ shape.T / size, rng.normal(size=size)
        weighted = self.design.T * (1.5 * self.roots) ** 2
        self.covariance = np.linalg.inv(self.precision + weighted @ self.design)
        self.mean = self.covariance @ (self.precision @ self.centre + weighted @ self.targets)

    def drawn(self, start, overshoot):
        ratings, vectors = len(self.targets), in_lanes(start)
        errors = (self.targets - start @ self.design.T).astype(np.float32).ravel()
        means, squares, entries = np.zeros_like(vectors), ones(self.copies), np.arange(len(errors), dtype=np.uint32)
        draw_vectors(
            0, self.copies, ratings * np.arange(self.copies + 1), entries % np.uint32(max(ratings, 1)), entries,
            in_lanes(self.design), self.roots.astype(np.float32), 1.5 * ones(self.copies), in_square(self.precision, 1),
            in_lanes((self.centre - start) @ self.precision), self.size, overshoot, *chance().for_kernel(),
            vectors, means, errors, squares,
        )  # fmt: skip
        return vectors, means, errors.reshape(self.copies, ratings), squares


@pytest.mark.parametrize(("size", "ratings"), [(1, 3), (6, 0), (16, 5), (19, 200), (48, 97)])
def test_vectors_have_the_conditional_mean_and_keep_the_errors_true(size, ratings):
    problem = Regressions(size, ratings, 3)
    vectors, means, errors, squares = problem.drawn(np.random.default_rng(0).normal(size=(3, size)), 0.5)
    np.testing.assert_allclose(means[:, :size], np.tile(problem.mean, (3, 1)), atol=1e-3)
    np.testing.assert_allclose(errors, problem.targets - vectors[:, :size] @ problem.design.T, atol=1e-4)
    np.testing.assert_allclose(squares, ((errors * problem.roots) ** 2).sum(axis=1), rtol=1e-4)
    assert not vectors[:, size:].any()


@pytest.mark.parametrize("overshoot", [0.0, 0.7])
def test_vector_draws_leave_the_posterior_as_it_is(overshoot):
    problem = Regressions(18, 10, 8000)
    start = np.random.default_rng(1).multivariate_normal(problem.mean, problem.covariance, problem.copies)
    whiten = np.linalg.inv(np.linalg.cholesky(problem.covariance)).T
    before, after = ((each - problem.mean) @ whiten for each in (start, problem.drawn(start, overshoot)[0][:, :18]))
    np.testing.assert_allclose(after.T @ after / len(after), np.eye(18), atol=0.07)
    np.testing.assert_allclose(before.T @ after / len(after), -overshoot * np.eye(18), atol=0.07)


def test_weights_are_drawn_from_the_ridge_posterior():
    rng = np.random.default_rng(0)
    features, vectors = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.5), rng.normal(size=(30, 16))
    feature, holder = np.nonzero(features.T)
    holders = Sparse.from_entries(feature, holder, features[holder, feature], (4, 30))
    weights, residuals, draws = in_lanes(np.zeros((4, 16))), in_lanes(vectors), []
    noise = chance().noise
    for seed in range(3000):
        draw_weights(*holders.arrays, 3 * ones(16), 0.5, noise, seed, weights, residuals)
        draws.append(weights.copy())
    covariance = np.linalg.inv(features.T @ features + 3 * np.eye(4))
    np.testing.assert_allclose(np.mean(draws, axis=0), covariance @ features.T @ vectors, atol=0.03)
    np.testing.assert_allclose(np.var(draws, axis=0).mean(axis=1), covariance.diagonal(), rtol=0.05)
    np.testing.assert_allclose(residuals, vectors - features @ weights, atol=1e-3)


def test_covariances_are_drawn_from_the_inverse_wishart():
    scatter, source = np.array([[4.0, 1.0], [1.0, 2.0]]), chance()
    mean = np.mean([source.covariance(scatter, 20) for _ in range(2000)], axis=0)
    np.testing.assert_allclose(mean, stats.invwishart(20, scatter).mean(), rtol=0.06)


class Wandering:
    """Copies of one user's timed errors, and the Gaussian process that the drift should equal."""

    times = np.array([0, 0, 1, 5, 5, 5, 40, 41, 100])

    def __init__(self, copies):
        rng, count = np.random.default_rng(0), len(self.times)
        self.clock = Clock(origin=0, tick=1, scales=np.float32([2, 30]), variances=np.float32([0.3, 0.5]))
        self.seen, self.roots = rng.normal(size=count), (rng.uniform(0.7, 2, count).astype(np.float32), ones(copies))
        times, owners = np.tile(self.times, copies), np.repeat(np.arange(copies), count)
        rows = Rows.of(owners, np.tile(np.arange(count), copies), copies, self.clock.ticks(times))
        self.drift, self.errors = (
            Drift(rows, self.clock, self.clock.ticks(times)),
            np.tile(self.seen, copies).astype(np.float32),
        )
        self.inverse = np.linalg.inv(self.covariance(self.times) + np.diag(self.roots[0] ** -2))

    def covariance(self, times):
        gaps = np.abs(times[:, None] - self.times)
        return 0.3 * np.exp(-gaps / 2) + 0.5 * np.exp(-gaps / 30)


def test_the_mean_drift_at_any_time_is_the_gaussian_process_mean():
    case, asked = Wandering(2), np.array([120, 5, -20, 3, 0, 70, 100])
    case.drift.draw(case.roots, Chance.none(), case.errors)
    pulls = case.drift.by_tick(case.drift.pulls)
    drifts, doubts = case.clock.drifts(pulls, np.int32([1, 0, 1, 1, 0, 1, 0]), asked)
    covariance = case.covariance(asked)
    np.testing.assert_allclose(drifts, covariance @ case.inverse @ case.seen, atol=1e-4)
    np.testing.assert_allclose(doubts, 0.8 - np.diag(covariance @ case.inverse @ covariance.T), atol=0.15)
    np.testing.assert_allclose(case.clock.drifts(pulls, np.int32([-1]), asked[:1]), [[0], [0.8]], atol=1e-6)


def test_drifts_are_drawn_from_the_gaussian_process():
    case = Wandering(6000)
    for seed in range(2):
        called_for, expected = case.drift.draw(case.roots, chance(seed), case.errors) / 6000
    drawn, covariance = case.seen - case.errors.reshape(6000, -1), case.covariance(case.times)
    np.testing.assert_allclose(drawn.mean(axis=0), covariance @ case.inverse @ case.seen, atol=0.03)
    np.testing.assert_allclose(np.cov(drawn.T), covariance - covariance @ case.inverse @ covariance, atol=0.03)
    pulls = case.inverse @ case.seen
    shapes = [np.exp(-np.abs(case.times[:, None] - case.times) / scale) for scale in (2, 30)]
    np.testing.assert_allclose(called_for, [pulls @ shape @ pulls for shape in shapes], rtol=2e-3)
    np.testing.assert_allclose(expected, [np.trace(case.inverse @ shape) for shape in shapes], rtol=0.06)


@pytest.mark.parametrize(("step", "score"), [(0, 0.3), (2, 0.0), (4, -0.5), (3, -1.2), (4, 3.0)])
def test_likings_are_truncated_normal(step, score):
    count, low, high = 20_000, CUTS[step], CUTS[step + 1]
    likings, errors = score * ones(count), np.zeros(count, np.float32)
    known = (np.array([0, count]), np.zeros(count, np.uint32), np.full(count, step, np.uint8), ones(1), 2 * ones(1))
    draw_likings(0, 1, *known, CUTS[None].copy(), 7, likings, errors)
    truth = stats.truncnorm((low - score) * 2, (high - score) * 2, score, 0.5)
    assert stats.kstest(likings, truth.cdf).statistic < 0.012
    np.testing.assert_allclose(likings - errors, score, atol=1e-5)

    mean, square = ones(1), ones(1)
    expect_likings(score * ones(1), ones(1) / 2, low * ones(1), high * ones(1), mean, square)
    expected = [truth.mean() - score, truth.var() + (truth.mean() - score) ** 2]
    np.testing.assert_allclose([mean[0], square[0]], expected, atol=5e-3)


def test_a_liking_far_from_its_score_stays_in_its_step():
    likings, errors = np.float32([-40, 40]), np.zeros(2, np.float32)
    known = (np.array([0, 2]), np.zeros(2, np.uint32), np.uint8([3, 1]), ones(1), ones(1))
    draw_likings(0, 1, *known, CUTS[None].copy(), 7, likings, errors)
    np.testing.assert_allclose(likings, [0.5, -0.2], atol=1e-4)


def test_cuts_are_drawn_from_their_posterior():
    steps, scores, users = np.uint8([0, 1, 1, 2, 2, 2, 2, 3, 4]), np.linspace(-1, 1, 9), 3000
    usual_logs, cuts = np.log(np.diff(CUTS)), np.tile(CUTS, (users, 1))
    likings, errors = np.tile(scores, users).astype(np.float32), np.zeros(9 * users, np.float32)
    known = (9 * np.arange(users + 1), np.zeros(9 * users, np.uint32), np.tile(steps, users), ones(1), 2 * ones(users))
    for seed in range(40):
        draw_likings(0, users, *known, cuts, 2 * seed, likings, errors)
        draw_cuts(0, users, *known, 2, usual_logs, 6 * ones(5), 2 * seed + 1, cuts, likings, errors)
    np.testing.assert_allclose(likings - errors, np.tile(scores, users), atol=1e-4)
    assert (cuts[:, steps] - 1e-5 <= likings.reshape(users, 9)).all()
    assert (likings.reshape(users, 9) <= cuts[:, steps + 1] + 1e-5).all()

    widths = np.exp(np.random.default_rng(0).normal(usual_logs[1:4], 6**-0.5, (100_000, 3)))
    tried = np.tile(CUTS, (len(widths), 1))
    tried[:, 1], tried[:, 3:5] = CUTS[2] - widths[:, 0], CUTS[2] + widths[:, 1:].cumsum(axis=1)
    chances = np.prod(
        stats.norm.cdf(tried[:, steps + 1], scores, 0.5) - stats.norm.cdf(tried[:, steps], scores, 0.5), 1
    )
    np.testing.assert_allclose(cuts.mean(axis=0), chances @ tried / chances.sum(), atol=0.02)


def test_expected_ratings_weigh_each_step_by_its_chance():
    scores, spreads, values = np.float32([-9, -0.4, 0.1, 2]), np.float32([1, 0.3, 0.8, 2]), np.float32([1, 2, 3, 5, 8])
    cuts, users, means = np.stack([CUTS, CUTS + 0.3]), np.uint32([0, 1, 1, 0]), ones(4)
    expect_ratings(0, 4, users, scores, spreads, cuts, values, means)
    chances = np.diff(stats.norm.cdf(cuts[users], scores[:, None], spreads[:, None]))
    np.testing.assert_allclose(means, chances @ values, atol=1e-4)


def test_overlaps_are_dot_products_and_counts():
    rng = np.random.default_rng(0)
    dense, partners = rng.normal(size=(6, 20)) * (rng.random((6, 20)) < 0.5), rng.random((6, 6)) < 0.5
    rows = Sparse.from_entries(*np.nonzero(dense), dense[dense != 0], dense.shape)
    pool = Sparse.from_entries(*np.nonzero(partners), ones(partners.sum()), partners.shape)
    products, shared = ones(partners.sum()), ones(partners.sum())
    measure_overlaps(0, 6, *rows.arrays, 20, pool.starts, pool.columns, products, shared)
    np.testing.assert_allclose(products, (dense @ dense.T)[partners], atol=1e-5)
    np.testing.assert_array_equal(shared, ((dense != 0) @ (dense.T != 0).astype(int))[partners])
