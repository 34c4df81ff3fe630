import numpy as np
import polars as pl
import pytest
from samples import NINE, frame, purchases, ratings, tastes

import penchant
from penchant.arrays import random_vectors
from penchant.errors import DataError, SettingError
from penchant.models.biases import Biases
from penchant.models.columns import Columns
from penchant.models.generic import top_by_scores
from penchant.models.shapes.vectors import ItemPanels
from penchant.sparse import Sparse

GENRES = ["Action", "Comedy", "Drama", "Horror"]


@pytest.fixture(scope="module")
def films():
    items = pl.DataFrame({"item": range(80)}).with_columns(
        title=pl.format("Film {}", "item"), genres=pl.Series(GENRES * 20), year=1940 + pl.col("item")
    )
    return penchant.ALS(factors=8).fit(penchant.read(tastes(), items=items))


@pytest.mark.parametrize(("users", "items", "n"), [(1, 5, 10), (7, 100, 10), (300, 333, 1)])
def test_both_list_kernels_agree_with_sorting(users, items, n):
    rng = np.random.default_rng(0)
    # Whole numbers are exact in float32, and give many ties.
    p, q = (np.round(random_vectors(rng, rows, 5, 1)) for rows in (users, items))
    biases, allowed = rng.integers(3, size=items).astype(np.float32), rng.random(items) < 0.8
    seen = rng.random((users, items)) < 0.3
    skipped = Sparse.from_entries(*np.nonzero(seen), np.ones(seen.sum()), seen.shape)
    scores = np.where(allowed & ~seen, p @ q.T + biases, -np.inf)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    expected = np.where(np.take_along_axis(scores, order, 1) > -np.inf, order, -1)
    n, everyone = min(n, items), np.arange(users, dtype=np.int32)
    np.testing.assert_array_equal(ItemPanels.of(q, biases, 1.0).top(p, n, allowed, skipped)[0], expected)
    np.testing.assert_array_equal(
        top_by_scores(lambda u: p[u] @ q.T + biases, everyone, n, allowed, skipped)[0], expected
    )


def test_sparse_operations_agree_with_scipy():
    rows = penchant.read(tastes(3000, 120, 30)).by_user
    dense, columns = rows.to_scipy().toarray(), rows.transposed()
    np.testing.assert_array_equal(columns.to_scipy().toarray(), dense.T)
    assert columns.to_scipy().has_sorted_indices
    np.testing.assert_allclose(columns.take(np.array([5, 2])).times(rows), dense.T[[5, 2]] @ dense)
    cells = tuple(np.random.default_rng(0).integers(120, size=(2, 500)))
    np.testing.assert_allclose(columns.times_at(columns, *cells), (dense.T @ dense)[cells])
    for replaced, sources in ([4, 1], [7, 8]), ([2999, 0, 1, 0], [3, 4, 5, 6]), ([], []):
        expected, new = dense.copy(), rows.take(np.array(sources, int))
        expected[replaced] = dense[sources]
        np.testing.assert_array_equal(rows.with_rows(np.array(replaced, int), new).to_scipy().toarray(), expected)


def test_biases_reach_the_penalised_least_squares_solution():
    data = ratings()
    design = np.hstack([np.eye(3)[data.user_codes], np.eye(5)[data.item_codes]])
    exact = np.linalg.solve(
        design.T @ design + np.diag([2] * 3 + [3] * 5), design.T @ (data.values.exact() - data.mean)
    )
    biases = Biases.fit(data, 2, 3, sweeps=30)
    np.testing.assert_allclose([*biases.users, *biases.items], exact, atol=1e-5)


def test_means_are_the_means():
    pairs = [(1, 40), (3, 10), (3, 99)]
    assert penchant.Mean().fit(ratings()).predict(pairs)["prediction"].to_list() == [3, 3, 3]
    assert penchant.ItemMean().fit(ratings()).predict(pairs)["prediction"].to_list() == [2, 4.5, 3]
    plain = penchant.Baseline(form="plain").fit(ratings()).predict(pairs)["prediction"]
    assert plain.to_list() == pytest.approx([10 / 3 + 2 - 3, 2 + 4.5 - 3, 2])


def test_ids_are_text_however_they_come(tmp_path):
    frame(NINE).write_csv(tmp_path / "b.csv")
    numeric = frame(NINE).cast({"user": pl.Int64, "item": pl.Int32})
    from_file, from_frame = (penchant.SVD().fit(source) for source in (tmp_path / "b.csv", numeric))
    lists = [model.recommend(user) for model in (from_file, from_frame) for user in (1, "1")]
    assert all(each["score"].equals(lists[0]["score"]) and not each["fallback"].any() for each in lists)
    assert (lists[0].schema["item"], lists[2].schema["item"]) == (pl.String, pl.Int32)


def test_long_and_padded_ids_survive(cli, tmp_path):
    users = ["7", "4294967303", "9007199254740992", "9007199254740993"]
    rows = [
        f"{user},{item},{stars}"
        for user, item, stars in zip(users, ["0155061224", "155061224"] * 2, "5342", strict=True)
    ]
    (tmp_path / "b.csv").write_text("\n".join(["user,item,rating", *rows]))
    cli("train", tmp_path / "b.csv", "-m", "baseline", "-o", tmp_path / "m")
    lists = pl.read_json(cli("recommend", tmp_path / "m", "--all", "--format", "json").out.encode())
    assert dict(lists.select("user", "item").rows()) == dict(zip(users, ["155061224", "0155061224"] * 2, strict=True))


def test_conditions_on_the_catalogue(films):
    lists = films.recommend(0, 80, where=["genre=comedy|Drama", "year>=1990"], repeats=True)
    assert sorted(lists["item"]) == [item for item in range(50, 80) if item % 4 in (1, 2)]
    assert lists.equals(films.recommend(0, 80, where={"genres": GENRES[1:3], "year": range(1990, 2030)}, repeats=True))
    assert set(films.similar("Film 0", 80, where="genre!=Action")["item"] % 4) == {1, 2, 3}
    with pytest.raises(DataError, match="Did you mean 'year'"):
        films.recommend(0, where="yaer>1990")
    with pytest.raises(DataError, match="number"):
        films.recommend(0, where="year>recent")


def test_diversity_mixes_genres_and_keeps_the_best_first(films):
    plain, varied = (films.recommend([0, 1], 5, diversity=amount) for amount in (0, 0.8))
    assert varied.filter(rank=1).equals(plain.filter(rank=1))
    assert (
        varied.select(pl.struct("user", pl.col("item") % 4)).n_unique()
        > plain.select(pl.struct("user", pl.col("item") % 4)).n_unique()
    )
    assert sorted(films.recommend(0, 5, diversity=0.5, allow=[1, 2], repeats=True)["item"]) == [1, 2]


def test_an_audience_has_not_seen_the_item_and_suits_it(films):
    users = films.audience(0, 10)["user"]
    assert set(users % 4) == {0}
    assert not set(users) & set(tastes().filter(item=0)["user"])
    assert set(films.similar_users(1, 5)["user"] % 4) == {1}


def test_a_stranger_gets_the_most_liked_items_flagged(films):
    lists = films.recommend(["nobody", 1], 3)
    likes = (
        tastes().filter(pl.col("rating") >= 4)["item"].value_counts().sort("count", "item", descending=[True, False])
    )
    assert lists.filter("fallback")["item"].to_list() == likes["item"].head(3).to_list()
    assert lists["user"].to_list() == ["nobody"] * 3 + ["1"] * 3


def test_bought_together_counts_orders_anonymous_ones_too():
    orders = [(n, None, item) for n in range(5) for item in ("tea", "milk")] + [
        (5, "a", "tea"),
        (6, "a", "soap"),
        (7, "b", "milk"),
    ]
    model = penchant.Popular().fit(pl.DataFrame(orders, ["order", "user", "item"], orient="row"))
    assert model.bought_together("tea")["item"].to_list() == ["milk"]


@pytest.mark.parametrize("time", ["", ",100"])
def test_the_same_purchases_twice_count_once(time, tmp_path):
    model = penchant.Popular().fit(purchases(f"a,x,1{time} b,y,1{time}"))
    batch = purchases(f"a,x,2{time and ',200'} c,y,1{time and ',200'}")
    model.update(batch).save(tmp_path / "m")
    assert penchant.load(tmp_path / "m").update(batch).data.to_frame()["count"].to_list() == [3, 1, 1]


def test_overlapping_exports_count_each_purchase_once():
    model = penchant.Popular().fit(purchases("a,x,1,100 a,x,1,200 b,y,1,200"))
    assert model.update(purchases("a,x,1,200 a,x,1,300")).data.to_frame()["count"].to_list() == [3, 1]


def test_an_update_replaces_a_rating_unless_it_is_older():
    model = penchant.Baseline().fit(ratings("a,x,5,200 a,y,3,200 b,x,1,100"))
    assert model.update(frame("a,x,2,100 a,y,4,300")).data.to_frame()["rating"].to_list() == [5, 4, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factor": 8}, "Did you mean 'factors'"),
        ({"factors": 0}, "from 1 to"),
        ({"factors": "2.5"}, "whole number"),
        ({"penalty": "nan"}, "a number"),
        ({"biases": "maybe"}, "true or false"),
    ],
)
def test_bad_settings_say_what_is_wrong(settings, message):
    with pytest.raises(SettingError, match=message):
        penchant.model("svd", **settings)


def test_settings_may_be_typed():
    assert penchant.model("svd", factors="8", biases="no", epochs="auto") == penchant.SVD(factors=8, biases=False)


def test_columns_match_their_dense_twin():
    data, rng = ratings(), np.random.default_rng(0)
    levels, (scales, offsets), item_offsets = rng.random(5), rng.random((2, data.shape[0])), rng.random(data.shape[1])
    users, items = data.user_codes, data.item_codes
    dense, present = np.zeros((2, *data.shape))
    dense[users, items] = scales[users] * (levels[data.values.codes] - offsets[users] - item_offsets[items])
    present[users, items] = 1
    columns = Columns(data, levels, scales=scales, offsets=offsets, item_offsets=item_offsets)
    assert columns.lengths == pytest.approx(np.linalg.norm(dense, axis=0), rel=1e-5)
    for item in range(data.shape[1]):
        products, shared = columns.products(item)
        assert products == pytest.approx(dense[:, item] @ dense, abs=1e-5)
        assert shared.tolist() == (present[:, item] @ present).tolist()
