import numpy as np
import polars as pl
import pytest
from scipy import sparse

import penchant
from penchant.errors import DataError, SettingError

TEXTBOOK = [[10, 20, 10], [2, 5, 2], [8, 17, 7], [9, 20, 10], [12, 22, 11]]


def nearly_low_rank(rows=90, columns=60, rank=5):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) + 0.05 * rng.normal(size=(rows, columns))


def test_the_textbook_case():
    whole = penchant.decompose(TEXTBOOK)
    np.testing.assert_allclose(whole.singular_values, [48.5956, 1.4555, 1.1599], atol=1e-4)
    np.testing.assert_allclose(whole.basis[0], [0.4071, 0.8224, 0.3973], atol=1e-4)
    np.testing.assert_allclose(np.abs(whole.weights[0]), [24.493, 0.2091, 0.2241], atol=1e-3)
    np.testing.assert_allclose(whole.approximation(), TEXTBOOK)
    np.testing.assert_allclose(whole.left_vectors.T @ whole.left_vectors, np.eye(3), atol=1e-12)
    assert whole.error == 0
    assert whole.explained.sum() == pytest.approx(1)
    first = penchant.decompose(TEXTBOOK, rank=1)
    np.testing.assert_allclose(first.approximation()[0], [9.9723, 20.1438, 9.7308], atol=1e-4)
    np.testing.assert_allclose(whole.approximation(1), first.approximation())
    assert first.error == pytest.approx(np.hypot(1.4555, 1.1599), abs=1e-4)
    assert first.compression_ratio == 15 / 8


@pytest.mark.parametrize("method", ["auto", "exact", "lanczos", "randomized"])
@pytest.mark.parametrize("form", [np.asarray, sparse.coo_matrix, pl.DataFrame])
@pytest.mark.parametrize("shape", [(90, 60), (40, 70)])
def test_every_method_and_form_agrees_with_numpy(method, form, shape):
    matrix = nearly_low_rank(*shape)
    found = penchant.decompose(form(matrix), 5, method=method)
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(found.singular_values, values[:5])
    np.testing.assert_allclose(found.approximation(), left[:, :5] * values[:5] @ right[:5], atol=1e-7)
    np.testing.assert_allclose(found.basis, penchant.decompose(matrix).basis[:5], atol=1e-7)
    assert found.error == pytest.approx(np.linalg.norm(matrix - found.approximation()))
    assert found.relative_error == pytest.approx(found.error / np.linalg.norm(matrix))
    np.testing.assert_allclose(found.project(form(matrix)), found.weights, atol=1e-9)
    np.testing.assert_allclose(found.project(matrix[3].tolist()), found.weights[3], atol=1e-9)


def test_a_huge_sparse_matrix_stays_sparse():
    matrix = sparse.diags_array(np.append([9.0, 7.0, 5.0], np.ones(69_997)))
    found = penchant.decompose(matrix, 2)
    np.testing.assert_allclose(found.singular_values, [9, 7])
    assert found.compression_ratio == 17_500
    with pytest.raises(DataError, match="lower rank"):
        penchant.decompose(matrix)


def test_repeated_sparse_entries_add_up():
    matrix = sparse.csr_array(([1.0, 2.0, 1.0, 1.0], [0, 0, 1, 2], [0, 2, 3, 4]))
    found = penchant.decompose(matrix, 1, method="lanczos")
    assert (found.singular_values[0], found.error) == pytest.approx((3, 2**0.5))


@pytest.mark.parametrize("method", ["exact", "lanczos", "randomized"])
def test_zeros_decompose_to_zeros(method):
    found = penchant.decompose(np.zeros((4, 3)), 2, method=method)
    assert not found.approximation().any()
    assert not found.left_vectors.any()
    assert found.relative_error == 0


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [3]], "as many in each row"),
        ([["a", "b"]], "numbers only"),
        ([[1j, 2]], "real numbers"),
        ([[1, None]], "blank"),
        ([[1, np.inf]], "infinite"),
        ([1, 2], "rows and columns"),
        ([[]], "rows and columns"),
    ],
)
def test_what_is_no_matrix_is_refused(matrix, message):
    with pytest.raises(DataError, match=message):
        penchant.decompose(matrix)


@pytest.mark.parametrize("rank", [0, 4, 1.5, "2"])
def test_an_impossible_rank_is_refused(rank):
    with pytest.raises(SettingError, match="from 1 to 3"):
        penchant.decompose(TEXTBOOK, rank)


def test_rows_of_another_length_cannot_be_projected():
    with pytest.raises(DataError, match="3 numbers each"):
        penchant.decompose(TEXTBOOK).project([1, 2])
