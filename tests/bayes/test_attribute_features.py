from string import ascii_lowercase

import numpy as np
import polars as pl

from penchant.data.catalogue import Catalogue
from penchant.data.features import attribute_features
from penchant.data.ids import Ids


def features(asked="abcd", **columns):
    count = len(next(iter(columns.values())))
    catalogue = Catalogue(pl.DataFrame({"id": list(ascii_lowercase[:count]), **columns}))
    found = attribute_features(catalogue, Ids(pl.Series(list(asked))))
    found.check()
    return found.to_scipy().toarray()


def test_shared_values_get_a_column_and_rare_ones_do_not():
    np.testing.assert_array_equal(features("abcde", brand=["x", "x", "y", "x", None]), [[1], [1], [0], [1], [0]])


def test_a_list_has_length_one_however_long():
    found = features("abcde", genres=[["p", "q", "q"], ["p", "q"], ["p"], ["q"], []])
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), [1, 1, 1, 1, 0], atol=1e-6)


def test_close_numbers_are_alike_and_missing_ones_are_blank():
    found = features(ascii_lowercase, price=[*np.geomspace(1, 1e4, 24), float("nan"), None])
    np.testing.assert_allclose(found.sum(axis=1), [1] * 24 + [0, 0], atol=1e-6)
    assert np.diag(found[:23] @ found[1:24].T).min() > 0 == found[0] @ found[12]


def test_columns_do_not_depend_on_the_ids_asked_for():
    columns = {"year": [1990, 1995, 2000, 2000], "brand": ["x", "x", "x", "y"]}
    whole, part = features(**columns), features("dzb", **columns)
    np.testing.assert_array_equal(part, [whole[3], 0 * whole[0], whole[1]])


def test_titles_and_absent_catalogues_give_nothing():
    assert features(title=["same"] * 4).shape == (4, 0)
    assert attribute_features(None, Ids(pl.Series(["a"]))).shape == (1, 0)
