import tracemalloc

import numpy as np
import polars as pl
import pytest

import penchant
from penchant.data import columns, merging, splicing
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.data.merging import combined, renumbered


def made_up(rng, kind, size, ids, values, times):
    drawn = [rng.integers(ids, size=size, dtype=np.int32) for _ in range(2)]
    lines = Lines(*drawn, rng.choice(np.array(values, float), size), None if times is None else rng.choice(times, size))
    names = Ids(pl.int_range(ids, eager=True))
    return Interactions.from_lines(lines, kind=kind, users=names, items=names)


def rebuilt_whole(old, new):
    (users, user_positions), (items, item_positions) = old.users.extended(new.users), old.items.extended(new.items)
    lines = old.lines().followed_by(renumbered(new.lines(), user_positions, item_positions))
    return old.with_lines(lines, users=users, items=items)


@pytest.mark.parametrize(
    ("kind", "old_values", "new_values"),
    [
        ("ratings", [1, 3, 5], [0.5, 3, 4]),
        ("ratings", [1, 3, np.nan], [2, np.nan]),
        ("ratings", range(250), np.arange(250) + 0.5),
        ("implicit", [1, 2, -1], [1, 5, -2]),
    ],
)
@pytest.mark.parametrize(
    ("old_times", "new_times"),
    [(None, None), (None, [5]), ([86400, 172800], None), ([86400, 172800], [7, 90001, 10**10]), ([10, 30], [20])],
)
@pytest.mark.parametrize("old_size", [3, 400])
def test_an_update_equals_rebuilding_the_whole(
    monkeypatch, kind, old_values, new_values, old_times, new_times, old_size
):
    monkeypatch.setattr(splicing, "CHUNK_ROWS", 50)
    rng = np.random.default_rng(0)
    old = made_up(rng, kind, old_size, 30, old_values, old_times)
    new = made_up(rng, kind, 25, 36, new_values, new_times)
    (data, touched), expected = combined(old, new), rebuilt_whole(old, new)
    data.check()
    assert data.to_frame().equals(expected.to_frame())
    assert data.values.levels.tolist() == expected.values.levels.tolist()
    everyone = np.arange(len(data.users))
    assert data.seen_by(everyone).columns.tolist() == expected.seen_by(everyone).columns.tolist()
    assert len(data.log or ()) == len(expected.log or ())
    assert touched.tolist() == np.unique(new.lines().users).tolist()


def test_a_small_update_takes_little_more_memory_than_the_rows(monkeypatch):
    monkeypatch.setattr(splicing, "CHUNK_ROWS", 1 << 13)
    rng = np.random.default_rng(0)
    old = made_up(rng, "ratings", 400_000, 2000, range(1, 6), np.arange(100) * 86400)
    new = made_up(rng, "ratings", 10, 2010, range(1, 6), [101 * 86400])
    assert old.mean
    tracemalloc.start()
    combined(old, new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(old)


def test_some_items_rows_are_those_of_the_whole_transpose():
    data, items = made_up(np.random.default_rng(0), "ratings", 300, 30, [0, 2, 4], None), np.array([7, 2, 29])
    for found, expected in zip(data.of_items(items).arrays, data.by_item.take(items).arrays, strict=True):
        assert found.tolist() == expected.tolist()


def test_new_ratings_a_little_off_the_scale_are_pointed_out(caplog):
    old = penchant.read([(user, item, 1 + (user + item) % 5) for user in range(10) for item in range(10)])
    assert combined(old, penchant.read([(1, 2, 8), (1, 3, 2)]))[0].scale == (1, 8)
    assert "from 2 to 8, beyond the training data's 1 to 5" in caplog.text


def test_an_update_of_excluded_items_alone_changes_nothing():
    rows = pl.DataFrame({"user": ["a", "a", "b"], "item": ["x", "post", "x"], "rating": [1, 2, 3], "time": [1, 2, 3]})
    old = penchant.read(rows, exclude_items=["post"])
    data, touched = combined(old, penchant.read(rows[1], kind="ratings"))
    assert data.to_frame().equals(old.to_frame())
    assert not len(touched)


def test_later_returns_undo_a_purchase_each_once():
    def lines(*rows):
        return pl.DataFrame(rows, ["user", "item", "quantity", "time"], orient="row")

    def held(model):
        return model.data.to_frame().filter(user="a", item="x")["count"].to_list()

    model = penchant.model("popular").fit(lines(("a", "x", 3, 1), ("a", "y", 1, 1), ("b", "x", 1, 2)))
    once = model.update(lines(("a", "x", -1, 5)))
    assert held(once) == held(once.update(lines(("a", "x", -1, 5)))) == [2]
    assert held(once.update(lines(("a", "x", -1, 6)))) == [1]
    assert held(once.update(lines(("a", "x", -2, 6)))) == []


@pytest.mark.parametrize(
    ("first", "again", "total"),
    [
        ({"order": 1}, {"order": 1}, 2),
        ({"order": 1}, {"order": 2}, 4),
        ({"order": 1}, {}, 2),
        ({}, {"order": 1}, 2),
        ({}, {"quantity": 3}, 5),
        ({"time": "2024-01-05 10:30"}, {"time": "2024-01-05 10:30", "quantity": 3}, 2),
    ],
)
def test_purchases_at_one_time_are_told_apart_by_order_or_by_the_days_count(first, again, total, caplog):
    line = {"user": "a", "item": "x", "quantity": 2, "time": "2024-01-05"}
    data, _ = combined(penchant.read([line | first]), penchant.read([line | again]))
    assert data.values.exact().tolist() == [total]
    assert ("Skipped 1 line" in caplog.text) == (total == 2)


@pytest.mark.parametrize("orders", [{}, {"order": [5, 6]}])
def test_a_long_log_grows_on_disk(monkeypatch, orders):
    old = penchant.read({"user": [1, 1, 2], "item": [1, 1, 2], "time": [1, 2, 3]})
    new = penchant.read({"user": [2, 3], "item": [2, 1], "time": [4, 5]} | orders)
    expected = combined(old, new)[0].log
    monkeypatch.setattr(merging, "_LOG_LINES_IN_MEMORY", 2)
    found = combined(old, new)[0].log
    assert not found.values.flags.owndata
    np.testing.assert_equal(found.columns, expected.columns)


def test_a_slice_of_users_is_a_view_of_their_rows():
    data = made_up(np.random.default_rng(0), "implicit", 300, 30, [1, 2, -1], [5, 6])
    view, copy = data.take_users(slice(4, 9)), data.take_users(np.arange(4, 9))
    assert view.to_frame().equals(copy.to_frame())
    assert np.shares_memory(view.item_codes, data.item_codes)
    np.testing.assert_equal(view.log.columns, copy.log.columns)


def test_the_kernel_counts_as_numpy_does(monkeypatch):
    monkeypatch.setattr(columns, "_PIECE_ROWS", 100)
    monkeypatch.setattr(columns, "_WORTH_A_KERNEL", 0)
    data = made_up(np.random.default_rng(0), "ratings", 3000, 40, [1, 2, 4, 5], None)
    liked = data.item_codes[data.values.exact() >= 4]
    np.testing.assert_allclose(data.liked_shares, np.bincount(liked) / 40)


def test_ids_are_found_alike_before_and_after_they_are_indexed():
    ids = Ids(pl.int_range(2000, eager=True))
    for _ in range(2):
        assert [ids.position(each) for each in (0, "1999", 7.0, "07", 2000, "\udc80")] == [0, 1999, 7, -1, -1, -1]
        ids.index()


def test_data_shows_itself_in_a_notebook():
    rows = pl.DataFrame({"user": ["a", "b"], "item": ["<x>", "y"], "rating": [1, 4]})
    page = penchant.read(rows)._repr_html_()
    assert "2 ratings" in page
    assert "&lt;x&gt;" in page


def test_prepared_data_keeps_a_return_that_has_no_purchase(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,quantity\na,x,-2\nb,y,1\n")
    penchant.prepare(tmp_path / "log.csv", tmp_path / "log.prepared")
    assert sorted(penchant.read(tmp_path / "log.prepared").lines().values) == [-2, 1]
