import numpy as np
import pytest
from samples import tastes

import penchant
from penchant.arrays import random_vectors
from penchant.models.shapes.equations import Equations


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_each_row_gets_its_dense_solution(biased, weighted):
    rng = np.random.default_rng(0)
    rows = penchant.read(tastes()).by_user.take(np.arange(20))
    rows = rows.keep(rng.random(len(rows.values)) < np.repeat(np.linspace(0, 1, 20), rows.counts))
    fixed = random_vectors(rng, rows.width, 20, 0.5)
    weights = rng.random(len(rows.values), np.float32)
    extra = {"weights": weights} if weighted else {}
    offsets = rng.random(rows.width, np.float32) * biased
    extra |= {"bias_penalties": np.full(20, 3, np.float32), "offsets": offsets} if biased else {}
    equations = Equations(targets=rows, fixed=fixed, penalties=np.full(20, 2, np.float32), **extra)
    vectors, biases = equations.solve()
    for row in range(20):
        columns, targets = rows.row(row)
        known = np.column_stack([fixed[columns], np.full(len(columns), biased)])
        own = weights[rows.starts[row] : rows.starts[row + 1], None] if weighted else 1
        matrix = known.T @ (known * own) + np.diag([2] * 32 + [3])
        expected = np.linalg.solve(matrix, known.T @ (targets - offsets[columns]))
        np.testing.assert_allclose([*vectors[row], biases[row]], expected, atol=1e-3)


def test_a_newcomers_explanation_is_exact():
    parts = penchant.ALS().fit(tastes()).explain(item=8, history={0: 5, 1: 1, 4: 4})
    assert parts["exact"].all()
    assert parts.filter(part="item")["item"].sort().to_list() == [0, 1, 4]
    assert abs(parts.filter(part="remainder")["contribution"].sum()) < 1e-4
