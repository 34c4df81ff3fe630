from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from penchant import storage
from penchant.blend.trees import Trees
from penchant.records import MalformedRecordError
from penchant.threads import using_threads


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1), using_threads(1):
        yield


def sample(size, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(size, 5)).astype(np.float32)
    rows[:, 3] = rng.integers(4, size=size)
    # Neighbouring floats, whose midpoints float32 cannot hold.
    rows[:, 4] = 1 + rng.integers(6, size=size) * np.finfo(np.float32).eps
    targets = np.sin(rows[:, 0]) * rows[:, 3] + (rows[:, 4] - 1) * 4e6 + rng.normal(0, 0.2, size)
    return rows, targets


def test_a_regressor_answers_as_scikit_learn_does():
    rows, targets = sample(2000, 0)
    estimator = HistGradientBoostingRegressor(max_iter=30).fit(rows, targets)
    unseen = np.concatenate([sample(5001, 1)[0], rows])
    np.testing.assert_allclose(Trees.of(estimator).predict(unseen), estimator.predict(unseen), atol=1e-5)


def test_trees_that_found_no_split_give_the_mean():
    trees = Trees.fit(np.ones((30, 2), np.float32), np.arange(30.0), max_iter=3)
    trees.check()
    np.testing.assert_allclose(trees.predict(np.zeros((2, 2), np.float32)), 14.5)
    assert trees.predict(np.zeros((0, 2), np.float32)).shape == (0,)


def test_they_survive_a_file_and_refuse_to_read_outside_a_row(tmp_path):
    rows, targets = sample(500, 0)
    trees = Trees.fit(rows, targets, max_iter=5)
    storage.save(trees, tmp_path / "trees", holds="trees")
    np.testing.assert_array_equal(
        storage.load(tmp_path / "trees", Trees, holds="trees").predict(rows), trees.predict(rows)
    )
    with pytest.raises(MalformedRecordError):
        replace(trees, width=2).check()
    with pytest.raises(MalformedRecordError):
        trees.predict(rows[:, :2])
