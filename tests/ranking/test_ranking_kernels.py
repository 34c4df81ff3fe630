"""Each kernel beside its slow, obvious twin."""

import numpy as np
import pytest
from samples import tastes

import penchant
from penchant.arrays import in_lanes
from penchant.blend.ranking.network import RankingNetwork
from penchant.kernels.cooccurrence import fill_products, gram_times
from penchant.kernels.pairwise import descend_pairs, settle_rows
from penchant.kernels.views import score_views
from penchant.models.ranking.inverse import invert
from penchant.models.ranking.preference import Preference
from penchant.models.shapes.equations import Equations
from penchant.sparse import Sparse
from penchant.threads import using_threads


def scattered(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    dense = (rng.random((rows, columns)) < 0.3) * rng.uniform(0.5, 2, (rows, columns))
    row, column = np.nonzero(dense)
    return dense, Sparse.from_entries(row, column, dense[row, column], dense.shape)


def vectors(rows, seed):
    return in_lanes(np.random.default_rng(seed).normal(0, 0.3, (rows, 20)))


def drawn_below(seed, counter, limit):
    bits = (seed + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return ((bits ^ bits >> 31) >> 32) * limit >> 32


def rival_and_margin(user, item, items, drawn, picked):
    rival = max((each for each in drawn if each not in picked), key=lambda each: user @ items[each], default=None)
    return (item, np.inf) if rival is None else (rival, user @ (items[item] - items[rival]))


@pytest.mark.parametrize("lower_only", [True, False])
def test_products_between_items(lower_only):
    dense, rows = scattered(30, 17)
    sources, targets, products = np.array([9, 2, 16, 5]), np.arange(0, 17, 2), np.empty((4, 9), np.float32)
    fill_products(0, 4, sources, targets, *rows.transposed().arrays, *rows.arrays, lower_only, products)
    expected = np.tril(dense.T @ dense) if lower_only else dense.T @ dense
    np.testing.assert_allclose(products, expected[sources][:, targets], rtol=1e-5)


def test_the_gram_matrix_times_a_vector():
    (dense, rows), vector = scattered(30, 17), np.linspace(-1, 2, 17)
    np.testing.assert_allclose(gram_times(3, 20, *rows.arrays, vector), dense[3:20].T @ dense[3:20] @ vector, rtol=1e-5)


@pytest.mark.parametrize("size", [1, 40, 600])
def test_the_inverse_is_right_and_owes_nothing_to_threads(size):
    dense, _ = scattered(300, size)
    gram = dense.T @ dense + 5 * np.eye(size)
    inverses = [np.tril(gram).astype(np.float32) for _ in range(2)]
    for threads, matrix in enumerate(inverses, 1):
        with using_threads(threads):
            invert(matrix)
    np.testing.assert_array_equal(*inverses)
    expected = np.linalg.inv(gram)
    np.testing.assert_allclose(inverses[0], expected, atol=2e-3 * expected.max())


@pytest.mark.parametrize("steps", [1, 3])
def test_least_squares_takes_conjugate_gradient_steps(steps):
    dense, rows = scattered(5, 40)
    fixed, found, biases = vectors(40, 1), vectors(5, 2), np.full(5, 0.1, np.float32)
    starts, ones = np.column_stack([found, biases]).astype(float), np.ones(5, np.float32)
    system = Equations(targets=rows, fixed=fixed, penalties=ones, weights=rows.values, bias_penalties=ones)
    system.improve(found, biases, steps)
    known = np.column_stack([fixed, np.ones(40)])
    for weights, solution, result in zip(dense, starts, np.column_stack([found, biases]), strict=True):
        matrix = known.T @ (known * weights[:, None]) + np.eye(33)
        direction = residual = known.T @ weights - matrix @ solution
        for _ in range(steps):
            length = residual @ residual / (direction @ matrix @ direction)
            solution += length * direction
            previous, residual = residual, residual - length * matrix @ direction
            direction = residual + residual @ residual / (previous @ previous) * direction
        np.testing.assert_allclose(result, solution, atol=2e-4)


@pytest.mark.parametrize("catalogue", [25, 150])
def test_followers(catalogue):
    data = penchant.read(tastes(40, catalogue, 12))
    preference, reach = Preference.of(data), 2.0
    strengths, expected = preference.strengths(data).values, np.zeros((len(data.items),) * 2)
    for user in range(40):
        rows = data.rows_of(user)
        items, times, own = data.item_codes[rows], data.times.seconds(rows), strengths[rows]
        shares = [np.exp(-np.arange((times == time).sum()) / reach).mean() for time in times]
        for a, b in np.argwhere((times[:, None] <= times) & ~np.eye(12, dtype=bool)):
            between = ((times > times[a]) & (times < times[b])).sum()
            fade = 0.5 if times[a] == times[b] else shares[b] * np.exp(-between / reach) * (between <= 3 * reach)
            expected[items[a], items[b]] += own[a] * own[b] * shares[a] * fade
    followers, picks = penchant.Sequence(reach=reach, discount=0.5).followers(data, preference)
    np.testing.assert_allclose(followers.to_scipy().toarray(), expected / np.sqrt(picks + 10), rtol=1e-4)
    few, _ = penchant.Sequence(reach=reach, discount=0, neighbours=3).followers(data, preference)
    np.testing.assert_allclose(few.to_scipy().sum(axis=1), np.sort(expected)[:, -3:].sum(axis=1), rtol=1e-4)


def test_pairwise_descent():
    rng = np.random.default_rng(0)
    picks = np.column_stack([rng.integers(4, size=30), rng.integers(11, size=30), rng.integers(3, size=30)])
    strengths, users, items = np.array([0, 0.5, 1], np.float32), vectors(4, 1), vectors(11, 2)
    slow_users, slow_items, wrong = users.astype(float), items.astype(float), 0
    for position, (user, item, code) in enumerate(picks):
        picked = picks[(picks[:, 0] == user) & (picks[:, 2] > 0), 1]
        drawn = [drawn_below(7, position * 2 + draw, 11) for draw in range(2)]
        rival, margin = rival_and_margin(slow_users[user], item, slow_items, drawn, picked)
        if code:
            step, keeps = 0.1 * strengths[code] / (1 + np.exp(margin)), 1 - 0.1 * strengths[code] * 0.2
            own, up, down = slow_users[user].copy(), slow_items[item].copy(), slow_items[rival].copy()
            slow_users[user] = keeps * own + step * (up - down)
            slow_items[rival], slow_items[item] = keeps * down - step * own, keeps * up + step * own
            wrong += margin < 0
    packed, scratch = (picks @ [1, 1 << 12, 1 << 24]).astype(np.uint32), np.zeros((4, 2), np.uint8)
    assert descend_pairs(packed, strengths, users, items, scratch, 2, 7, np.float32(0.1), np.float32(0.2)) == wrong
    np.testing.assert_allclose(np.vstack([users, items]), np.vstack([slow_users, slow_items]), atol=1e-5)


def test_settling_a_vector():
    _, rows = scattered(3, 30)
    fixed, found, parts = vectors(30, 1), vectors(3, 0) * 0, vectors(30, 0)
    settle_rows(0, 3, *rows.arrays, fixed, 2, 4, np.float32(0.1), np.float32(0.2), found, parts)
    for row in range(3):
        items, strengths = rows.row(row)
        slow = np.zeros((len(items), 32))
        for epoch in range(4):
            pace = min(0.1, 1 / (0.2 * strengths.sum())) * (1 - epoch / 4)
            for pick, item in enumerate(items.tolist()):
                drawn = [drawn_below(item, epoch * 2 + draw, 30) for draw in range(2)]
                rival, margin = rival_and_margin(slow.sum(axis=0), item, fixed, drawn, items)
                pull = strengths[pick] / (1 + np.exp(margin)) * (fixed[item] - fixed[rival])
                slow[pick] += pace * (pull - 0.2 * strengths.sum() * slow[pick])
        np.testing.assert_allclose(found[row], slow.sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(parts[: len(slow)], slow, atol=1e-5)


def test_views_are_scored_at_the_candidates():
    rng = np.random.default_rng(0)
    (_, rows), (dense, weights) = scattered(6, 25), scattered(25, 25, 1)
    views, candidates = rng.random((len(rows.values), 16), np.float32), rng.integers(25, size=(6, 9), dtype=np.int32)
    scores = np.empty((6, 9, 16), np.float32)
    score_views(rows.starts, rows.columns, views, *weights.arrays, candidates, scores)
    for user in range(6):
        expected = dense[rows.row(user)[0]][:, candidates[user]].T @ views[rows.rows == user]
        np.testing.assert_allclose(scores[user], expected, rtol=1e-5)


def test_the_network_and_its_slopes():
    rng = np.random.default_rng(0)
    shapes = {"direct": 5, "inner": (5, 32), "biases": 32, "outer": 32}
    parts = {name: 0.3 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    features, wanted, odds = rng.standard_normal((3, 7, 5), np.float32), rng.random((3, 7)), 1 + rng.random((3, 7))

    def scores(rows, direct, inner, biases, outer):
        return rows @ direct + np.maximum(rows @ inner + biases, 0) @ outer

    def loss(**changed):
        found = scores(features.astype(float), **parts | changed)
        return (wanted * (np.log((np.exp(found) * odds).sum(axis=1, keepdims=True)) - found)).sum() / 3

    network = RankingNetwork(**parts)
    np.testing.assert_allclose(network.scores(features), scores(features, **parts), atol=1e-5)
    for (name, part), slope in zip(parts.items(), network._slopes(features, wanted, odds), strict=True):
        nudge = 1e-6 * rng.standard_normal(part.shape)
        assert loss(**{name: part + nudge}) - loss() == pytest.approx((slope * nudge).sum(), rel=1e-2)
    nudge = 1e-6 * rng.standard_normal(features.shape)
    change = scores(features + nudge, **parts) - scores(features.astype(float), **parts)
    np.testing.assert_allclose((network.local_weights(features) * nudge).sum(axis=2), change, atol=1e-10)
