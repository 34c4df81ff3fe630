from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from gradients import slopes
from samples import held_out, rmse, tastes
from unrated import only_seen

import penchant
from penchant.arrays import aligned_zeros, random_vectors
from penchant.errors import DataError
from penchant.kernels.implicit import fit_centres
from penchant.kernels.user_descent import Form, Items, Users, descend_users
from penchant.models.factors.descent import centres_of, penalties_of, standardised, untimed

TRAIN, TEST = held_out(tastes())


def partly_rated():
    data = only_seen(tastes(30, 12, 6), pl.int_range(pl.len()) % 4 == 0)
    seen = np.zeros(data.shape)
    seen[data.user_codes, data.item_codes] = seen[data.unrated.rows, data.unrated.columns] = 1
    return data, seen / np.sqrt(seen.sum(axis=1, keepdims=True))


def test_centres_sum_what_was_rated_or_only_seen():
    data, seen = partly_rated()
    implicit = random_vectors(np.random.default_rng(0), 12, 20, 1)
    np.testing.assert_allclose(centres_of(data, implicit), seen @ implicit, atol=1e-5)


def test_implicit_vectors_reach_the_ridge_solution():
    data, seen = partly_rated()
    rng = np.random.default_rng(0)
    vectors, pulls = random_vectors(rng, 30, 20, 1), rng.uniform(0, 2, 30).astype(np.float32)
    gaps, centres, implicit = aligned_zeros(30, 32), aligned_zeros(30, 32), aligned_zeros(2, 12, 16)
    lists = (data.starts, data.item_codes, data.unrated.starts, data.unrated.columns)
    for lane in (0, 16) * 40:
        order = rng.permutation(30).astype(np.uint32)
        fit_centres(order, *lists, vectors, pulls, gaps, implicit[lane // 16], centres, lane)
    expected = np.linalg.solve(seen.T * pulls @ seen + np.eye(12), seen.T * pulls @ vectors)
    np.testing.assert_allclose(np.hstack(implicit), expected, atol=1e-4)
    np.testing.assert_allclose(centres, seen @ expected, atol=1e-4)


def test_a_small_step_follows_the_gradient_of_the_penalised_error():
    data, rng = penchant.read(tastes(5, 24, 20)), np.random.default_rng(0)
    people, things = data.shape
    rows, counts = standardised(data, 3, 1), data.item_counts.astype(np.float32)[:, None]
    vectors, centres, item_vectors = (random_vectors(rng, count, 3, 0.5) for count in (people, people, things))
    users = Users(aligned_zeros(people, 3), vectors, centres, aligned_zeros(people, 0))
    items = Items(aligned_zeros(things, 1), counts, item_vectors)
    x, q = vectors.astype(float), item_vectors.astype(float)

    def loss():
        errors = rows.levels[rows.codes] - (x @ q.T)[data.user_codes, data.item_codes]
        on_users = (2 + 0.3 * data.user_counts) @ ((x - centres) ** 2).sum(axis=1)
        return (errors @ errors + on_users + (4 + 0.3 * data.item_counts) @ (q**2).sum(axis=1)) / 2

    penalties = penalties_of(user_vector=2, item_vector=4, per_rating=0.3)
    pace, order = np.array([1e-4], np.float32), np.arange(people, dtype=np.uint32)
    for begins, ends in ((data.starts[:-1], data.starts[:-1] + 2), (data.starts[:-1] + 2, data.starts[1:])):
        descend_users(
            order,
            begins,
            ends,
            rows,
            users,
            items,
            untimed(),
            Form.of(users, untimed()),
            penalties,
            pace,
            np.float32(1),
            True,
        )
    np.testing.assert_allclose((x - vectors) / pace, slopes(loss, x), atol=0.03)
    np.testing.assert_allclose((q - item_vectors) / pace, slopes(loss, q), atol=0.03)


def test_explanations_are_exact_and_fold_in_agrees_with_training():
    model = penchant.SVDpp().fit(TRAIN)
    assert model.explain(7, model.recommend(7)["item"][0])["exact"].all()
    assert model.explain(item=3, history={0: 5, 1: 2})["exact"].all()
    assert rmse(model.fold_in(model.data), TEST) == pytest.approx(rmse(model, TEST), abs=1e-4)


def test_views_tell_the_tastes_of_users_with_one_rating(tmp_path):
    table = tastes(600, 80, 20)
    quiet = table.filter(pl.col("user") >= 400)
    is_first = pl.int_range(pl.len()).over("user") == 0
    train, (viewed, test) = pl.concat([table.filter(pl.col("user") < 400), quiet.filter(is_first)]), held_out(quiet)
    test = test.join(train, on=["user", "item"], how="anti")
    viewed.select("user", "item").write_csv(tmp_path / "views.csv")
    with_file = penchant.SVDpp(views=tmp_path / "views.csv").fit(train)
    assert rmse(with_file, test) < 0.95 * rmse(penchant.SVDpp().fit(train), test)

    blanks = viewed.join(train, on=["user", "item"], how="anti").with_columns(rating=0.5)
    with_blanks = penchant.SVDpp().fit(only_seen(pl.concat([train, blanks]), pl.col("rating") < 1))
    assert with_file.predict(test).equals(with_blanks.predict(test))

    with_file.save(tmp_path / "model.penchant")
    (tmp_path / "views.csv").unlink()
    loaded = penchant.load(tmp_path / "model.penchant")
    assert loaded.recommend(500, 80).join(viewed, on=["user", "item"]).is_empty()
    assert loaded.explain(500, loaded.recommend(500)["item"][0])["exact"].all()


def test_views_of_other_ids_are_refused(tmp_path):
    (tmp_path / "views.csv").write_text("user,item\nann,heat\n")
    with pytest.raises(DataError, match=r"No view in .*views\.csv"):
        penchant.SVDpp(views=tmp_path / "views.csv").fit(TRAIN)


def test_a_user_who_only_looked_gets_their_centre():
    data = only_seen(TRAIN, pl.col("user") == 4)
    model = penchant.SVDpp().fit(data)
    lists = model.recommend(4, 3)
    assert not lists["fallback"].any()
    assert (lists["item"] % 4 == 0).all()
    assert penchant.SVDpp().fit(replace(data, unrated=None)).recommend(4)["fallback"].all()
