import logging

import numpy as np
import polars as pl
import pytest
from pick_logs import START, share_just_ahead, walks
from samples import DAY, frame, purchases, ratings, tastes

import penchant
from penchant.evaluation.metrics import ranking
from penchant.models.ranking.gains import hits_in, list_gains
from penchant.models.ranking.preference import Preference, later_rows
from penchant.sparse import Sparse

PERSONAL = ["implicit-als", "bpr", "ease", "pure-svd", "sequence"]


def picks(users=60, items=30, each=8):
    return penchant.read(tastes(users, items, each).select("user", "item"))


def all_scores(model):
    return model.scorer.scores(np.arange(len(model.data.users), dtype=np.int32))


def test_counts_grow_slowly_and_the_usual_one_is_one():
    data = purchases("a,1,1 a,2,200 b,1,200 b,2,200 c,1,350000")
    least, usual, *_, most = Preference.of(data).strengths(data).values
    assert 0.5 < least < usual == pytest.approx(1)
    assert 2 < most < 6
    assert (Preference.of(data, count_weight=0).strengths(data).values == 1).all()


def test_low_ratings_have_no_strength_and_equal_ones_have_full():
    data = ratings("a,1,1 a,2,2 a,3,3 a,4,4 a,5,5")
    assert Preference.of(data).strengths(data).values.tolist() == [0, 0, 0.5, 1, 1]
    assert Preference.of(data).positives(data).columns.tolist() == [2, 3, 4]
    flat = ratings("a,1,-3 a,2,-3")
    assert Preference.of(flat).strengths(flat).values.tolist() == [1, 1]


def test_positives_are_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr("penchant.models.ranking.preference._CACHED_ROWS", 100)
    data = penchant.read(tastes())
    strengths = Preference.of(data).strengths(data)
    np.testing.assert_equal(Preference.of(data).positives(data).arrays, strengths.keep(strengths.values > 0).arrays)
    np.testing.assert_allclose(Preference.of(data).item_totals(data), strengths.to_scipy().sum(axis=0), rtol=1e-5)


def test_rows_of_one_time_are_equally_late():
    later = later_rows(np.array([0, 4, 4, 6]), np.array([9, 3, 9, 1, 2, 7], np.uint16))
    assert later.tolist() == [0.5, 2, 0.5, 3, 1, 0]


def test_list_gains_are_ndcg():
    wanted = Sparse.from_entries(np.array([0, 0, 1]), np.array([1, 3, 4]), np.ones(3), (2, 5))
    lists = np.array([[0, 1, 2, 3], [0, -1, -1, -1]], np.int32)
    assert list_gains(lists, wanted) == pytest.approx([0.6509, 0], abs=1e-4)
    assert list_gains(lists, wanted) == pytest.approx(ranking(hits_in(lists, wanted), wanted.counts, 4)["ndcg"])


def test_ease_is_the_closed_form():
    data = picks()
    matrix = data.by_user.to_scipy().toarray()
    inverse = np.linalg.inv(matrix.T @ matrix + 7.0 * np.eye(30))
    weights = np.eye(30) - inverse / inverse.diagonal()
    np.testing.assert_allclose(all_scores(penchant.EASE(penalty=7).fit(data)), matrix @ weights, atol=1e-5)
    few = penchant.EASE(penalty=7, neighbours=4).fit(data).scorer.weights.to_scipy().toarray()
    np.testing.assert_allclose(np.abs(few).sum(axis=1), np.sort(np.abs(weights))[:, -4:].sum(axis=1), rtol=1e-4)


def test_ease_keeps_the_tail_of_a_catalogue_too_large_for_one_inverse(caplog, monkeypatch):
    # Forty small circles of users, each with five rare items of its own and one of the popular ones.
    rare = [(1000 + 5 * circle + user, 100 + 5 * circle + item) for circle in range(40) for user in range(5)
            for item in range(5) if item != user]  # fmt: skip
    common = [(user, user // 5 % 30) for user in range(1000, 1200)] + tastes(300, 30, 8).select("user", "item").rows()
    monkeypatch.setattr("penchant.models.ranking.ease._MOST_AT_ONCE_UNASKED", 30)
    with caplog.at_level(logging.INFO, "penchant"):
        model = penchant.EASE().fit(pl.DataFrame(rare + common, ["user", "item"], orient="row"))
    assert "the other 200 in groups" in caplog.text
    firsts = model.recommend(list(range(1000, 1200)), 1)
    assert (firsts["item"] == firsts["user"] - 900).mean() > 0.95
    # The circle of items 115 to 119 shares the popular item 23.
    assert model.recommend(history=[23], allow=[115])["score"][0] > 1e-3


def test_a_rare_items_weights_are_the_closed_form_among_its_companions():
    # With one item beyond the inverse, every item that shares a user with it is a companion.
    common = tastes(200, 30, 8).select("user", "item").rows()
    data = penchant.read(pl.DataFrame([*common, (0, 99), (1, 99)], ["user", "item"], orient="row"))
    matrix = data.by_user.to_scipy().toarray()
    among = np.flatnonzero(matrix[:2].any(axis=0))
    inverse = np.linalg.inv(matrix[:, among].T @ matrix[:, among] + 7.0 * np.eye(len(among)))
    weights = penchant.EASE(penalty=7, items_at_once=30).fit(data).scorer.weights.to_scipy().toarray()
    np.testing.assert_allclose(weights[30, among[:-1]], -(inverse[-1] / inverse.diagonal())[:-1], atol=1e-5)


@pytest.mark.parametrize("name", PERSONAL)
def test_a_large_fit_is_that_of_its_chosen_recency_however_its_users_are_cut(name, monkeypatch):
    monkeypatch.setattr("penchant.models.ranking.recency._MOST_TRIAL_ROWS", len(walks()) // 2)
    whole = penchant.model(name).fit(walks())
    monkeypatch.setattr("penchant.models.workers._ROWS_SOLVED_AT_ONCE", 500)
    given = penchant.model(name, recency=whole.details["recency"]).fit(walks())
    np.testing.assert_allclose(all_scores(whole), all_scores(given), atol=1e-4)


@pytest.mark.parametrize("name", ["als", *PERSONAL])
def test_a_model_that_cannot_fit_in_memory_says_so(name, monkeypatch):
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", "0.00001")
    with pytest.raises(penchant.PenchantError, match=f"^{name} needs about"):
        penchant.model(name).fit(tastes())


def test_ease_fits_itself_to_the_memory_or_refuses(monkeypatch):
    data = picks(300, 400, 10)
    monkeypatch.setenv("PENCHANT_MEMORY_GIB", str(600_000 / 2**30))
    assert penchant.EASE(neighbours=5).fit(data).scorer.weights.counts.min() >= 5
    with pytest.raises(penchant.PenchantError, match=r"needs about .* items_at_once"):
        penchant.EASE(neighbours=5, items_at_once=400).fit(data)


def test_implicit_als_users_solve_their_equations():
    data = penchant.read(tastes(60, 30, 8).select("user", "item", count="rating"), kind="implicit")
    model = penchant.ImplicitALS(factors=6, confidence=5, penalty=1, epochs=30).fit(data)
    strengths = model.scorer.preference.strengths(data).to_scipy().toarray()
    users, items = model.scorer.vectors()
    for solved, fixed, rows, tolerance in ((users, items, strengths, 1e-3), (items, users, strengths.T, 0.03)):
        for vector, row in zip(solved, rows, strict=True):
            matrix = fixed.T @ (fixed * (row[:, None] + 1 / 5)) + np.eye(6)
            np.testing.assert_allclose(vector, np.linalg.solve(matrix, row @ fixed), atol=tolerance)


@pytest.mark.parametrize("threaded", [False, True])
def test_pure_svd_is_the_low_rank_approximation(threaded, monkeypatch):
    if threaded:
        monkeypatch.setattr("penchant.models.ranking.pure_svd._WORTH_THREADS", 100)
    data = picks()
    left, values, right = np.linalg.svd(data.by_user.to_scipy().toarray())
    model = penchant.PureSVD(factors=4).fit(data)
    for each in (model, model.fold_in(data)):
        np.testing.assert_allclose(all_scores(each), left[:, :4] * values[:4] @ right[:4], atol=1e-4)


@pytest.mark.parametrize("name", PERSONAL)
def test_a_guest_is_explained_exactly(name):
    model, history = penchant.model(name).fit(tastes()), {0: 5, 4: 4, 8: 3, 1: 1}
    parts = model.explain(history=history, item=12)
    assert parts["exact"].all()
    assert set(parts["item"].drop_nulls()) <= {0, 4, 8}


@pytest.mark.parametrize("name", PERSONAL)
def test_a_huge_count_does_not_take_over(name):
    table = tastes().select("user", "item", "time", count=pl.when(pl.col("item") == 1).then(350_000).otherwise(1))
    lists = penchant.model(name).fit(penchant.read(table, kind="implicit")).recommend(n=3)
    assert (lists["user"] % 4 == lists["item"] % 4).mean() > 0.6


@pytest.mark.parametrize("name", ["ease", "implicit-als", "sequence"])
def test_recency_is_chosen_only_where_it_helps(name):
    model, flat = penchant.model(name).fit(walks()), penchant.model(name, recency=0).fit(walks())
    assert model.details["recency"] > 0
    assert share_just_ahead(model) > share_just_ahead(flat)
    assert len(model.data) == len(walks())
    shuffled = walks().with_columns(pl.col("time").shuffle(seed=0))
    assert penchant.model(name).fit(shuffled).details.get("recency", 0) < model.details["recency"]


def test_sequence_learns_the_direction():
    model = penchant.Sequence().fit(walks())
    assert share_just_ahead(model) > 0.9
    assert set(model.recommend(history=[50], n=2)["item"]) <= set(range(51, 56))


def test_sequence_sees_no_order_among_equal_times():
    weights = penchant.Sequence(discount=0.5).fit(walks().with_columns(time=START)).scorer.weights.to_scipy().toarray()
    np.testing.assert_allclose(weights, weights.T, rtol=1e-4)


def test_popular_counts_likes_and_fades_them():
    rows = f"a,old,5,{START} b,old,5,{START} c,bad,1,{START} a,bad,1,{START} b,bad,1,{START} c,new,5,{START + 9 * DAY}"
    data = penchant.read(frame(rows + f" d,other,1,{START}"), kind="ratings")
    assert penchant.Popular().fit(data).recommend("d")["item"].to_list() == ["old", "new", "bad"]
    faded = penchant.Popular(half_life=3).fit(data).recommend("d")
    assert faded["item"].to_list() == ["new", "old", "bad"]
    assert faded["score"][0] == pytest.approx(4 * faded["score"][1])


def test_popular_finds_a_trend_by_itself():
    user, week = np.divmod(np.arange(3000), 10)
    offered = 10 * week + np.random.default_rng(0).integers(40, size=3000) // np.where(week < 3, 4, 1)
    model = penchant.Popular().fit(pl.DataFrame({"user": user, "item": offered, "time": START + 7 * DAY * week}))
    assert model.details["half-life in days"] > 0
    assert model.recommend(0)["item"].min() > 60


@pytest.mark.parametrize("name", PERSONAL)
def test_a_new_item_goes_to_people_like_its_first_buyers(name):
    model = penchant.model(name).fit(tastes().filter(pl.col("rating") > 3).drop("rating"))
    updated = model.update(pl.DataFrame({"user": range(0, 120, 4), "item": 500}))
    assert (updated.audience(500, 20)["user"] % 4 == 0).mean() > 0.9
    assert (updated.similar(500, 5)["item"] % 4 == 0).all()


@pytest.mark.parametrize("name", PERSONAL)
@pytest.mark.parametrize(("users", "items"), [(1, 400), (400, 1), (150, 150)])
def test_data_in_which_everyone_picked_everything_gives_finite_scores(name, users, items):
    user, item = np.divmod(np.arange(users * items), items)
    model = penchant.model(name).fit(pl.DataFrame({"user": user, "item": item, "time": START + DAY * item}))
    updated = model.update(pl.DataFrame({"user": [0, 999], "item": [999, 0]}))
    assert np.isfinite(all_scores(updated)).all()
    assert len(updated.recommend(999, 1, explain=True)) == 1
