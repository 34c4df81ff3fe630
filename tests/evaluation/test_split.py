from collections import Counter, defaultdict
from functools import partial

import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

import penchant
from penchant import PenchantError, split
from penchant.data.ids import Ids
from penchant.data.lines import Lines
from penchant.evaluation import recency
from penchant.evaluation.plans import plan_split

CLOCK = 1_600_000_000
cells = st.dictionaries(st.tuples(st.integers(0, 4), st.integers(0, 30)), st.integers(0, 6), min_size=2, max_size=80)
seeds = st.integers(0, 99)
logs = st.lists(
    st.tuples(st.integers(-1, 3), st.integers(0, 5), st.integers(1, 3), st.integers(0, 4)), max_size=40
).map(lambda lines: [*lines, (0, 0, 1, 0), (0, 1, 1, 0)])


def rows(data):
    return set(data.to_frame().rows())


def pairs(data):
    return {row[:2] for row in rows(data)}


def timed(times, unit=1, origin=0):
    table = [(user, item, 1.0 + item % 5, origin + unit * time) for (user, item), time in times.items()]
    return penchant.read(pl.DataFrame(table, ["user", "item", "rating", "time"], orient="row"), kind="ratings")


def shop(lines, times=True):
    """From `user,item,quantity,time,order` groups. User -1 is anonymous."""
    users, items, values, moments, orders = np.array([line.split(",") for line in lines.split()], np.int64).T.copy()
    log = Lines(users.astype(np.int32), items.astype(np.int32), values * 1.0, moments if times else None, orders)
    ids = Ids(pl.int_range(10, eager=True))
    return penchant.Interactions.from_lines(log, kind="implicit", users=ids, items=ids)


DIVISIONS = {kind: partial(split.by_name, kind) for kind in split.KINDS} | {
    "prize": split.prize,
    "k-fold": lambda data, seed: [test for _, test in split.folds(data, 2, seed=seed)],
}


@pytest.mark.parametrize("kind", DIVISIONS)
@given(cells, seeds)
def test_each_row_is_in_exactly_one_part_whatever_the_order_of_the_file(kind, times, seed):
    data = timed(times)
    parts = DIVISIONS[kind](data, seed=seed)
    assert sorted(row for part in parts for row in part.to_frame().rows()) == sorted(rows(data))
    assert len(parts[0])
    for part in parts:
        part.check()
        assert (part.users, part.items) == (data.users, data.items)
    again = DIVISIONS[kind](timed(dict(reversed(times.items()))), seed=seed)
    assert list(map(rows, again)) == list(map(rows, parts))


@given(cells, seeds, st.integers(2, 5))
def test_a_fold_trains_on_all_that_it_does_not_test(times, seed, k):
    data = timed(times)
    for train, test in split.folds(data, min(k, len(data)), seed=seed):
        assert rows(train) == rows(data) - rows(test)


@given(cells, st.floats(0.05, 0.95))
def test_a_cut_in_time_keeps_ties_together(times, share):
    train, test = split.time_cut(timed(times), share=share)
    assert all(early[3] < late[3] for early in rows(train) for late in rows(test))


@pytest.mark.parametrize("kind", split.KINDS)
@given(logs, seeds)
def test_each_purchase_is_on_one_side_and_only_a_later_one_repeats_a_pair(kind, lines, seed):
    data = shop(" ".join(f"{user},{item},{units},{time},{10 * time + user + 1}" for user, item, units, time in lines))
    train, test = split.by_name(kind, data, seed=seed)
    units = [Counter({row[:2]: row[2] for row in rows(part)}) for part in (data, train, test)]
    assert units[1] + units[2] == units[0]
    repeats = [(early, late) for early in rows(train) for late in rows(test) if early[:2] == late[:2]]
    assert all(kind in ("next", "time") and early[3] < late[3] for early, late in repeats)
    assert pairs(train.with_lines(train.lines())) == pairs(train)


@pytest.mark.parametrize("kind", ["given-1", "given-3", "leave-one-out"])
@given(cells, seeds)
def test_new_people_leave_training_whole(kind, times, seed):
    data = timed(times | {(user, 40 + item): 3 for user in (5, 6) for item in range(4)})

    def parts():
        (fold,) = plan_split(kind, data, seed=seed, share=0.4).folds
        exam = fold.exams[""]
        return [fold.train, *([exam.people] if kind == "leave-one-out" else [exam.given, exam.test])]

    train, *theirs = parts()
    assert sorted(row for part in (train, *theirs) for row in rows(part)) == sorted(rows(data))
    assert not {user for user, _ in pairs(train)} & {user for part in theirs for user, _ in pairs(part)}
    assert kind == "leave-one-out" or set(theirs[0].user_counts) == {int(kind[-1])}
    assert list(map(rows, parts())) == list(map(rows, (train, *theirs)))


@pytest.mark.parametrize(("kind", "held"), [("random", 1), ("latest", 2), ("next", 3), ("time", 3)])
def test_tied_times(kind, held):
    train, test = split.by_name(kind, samples.ratings("a,1,1,100 a,2,2,200 a,3,3,200 a,4,4,200"))
    assert (len(train), len(test)) == (4 - held, held)
    assert not pairs(train) & pairs(test)


@pytest.mark.parametrize("read", [samples.ratings, samples.purchases])
def test_doubled_rows_do_not_leak(read):
    data = read(f"{samples.NINE} {samples.NINE}")
    for train, test in (split.random(data, 0.4), *split.folds(data, 3)):
        assert len(train) + len(test) == 9
        assert not pairs(train) & pairs(test)
        assert pairs(train.with_lines(train.lines())) == pairs(train)


@given(cells, st.integers(1, 9))
def test_latest_takes_the_last_rows_and_at_most_half(times, n):
    data = timed(times)
    train, test = split.latest(data, n)
    assert test.user_counts.tolist() == np.minimum(n, data.user_counts // 2).tolist()
    assert all(early[3] <= late[3] for early in rows(train) for late in rows(test) if early[0] == late[0])


def test_latest_breaks_ties_by_the_seed_and_not_by_item():
    data = timed({(0, item): 5 for item in range(30)} | {(1, 0): 1})
    assert rows(split.latest(data, seed=1).test) == rows(split.latest(data, seed=1).test)
    assert len(set().union(*(pairs(split.latest(data, seed=seed).test) for seed in range(30)))) == 30


def test_latest_dates_an_item_by_its_first_purchase():
    train, test = split.latest(samples.purchases("a,milk,1,1 a,tea,1,2 a,milk,1,3"))
    assert (pairs(train), pairs(test)) == ({("a", "milk")}, {("a", "tea")})


@given(cells)
def test_next_takes_the_last_sitting(times):
    sittings = defaultdict(set)
    for (user, _), time in times.items():
        sittings[user].add(time)
    # Steps are 20 minutes apart, so a sitting goes on until one is skipped.
    starts = {user: max(t for t in seen if t - 1 not in seen) for user, seen in sittings.items()}
    wanted = {pair for pair, time in times.items() if time >= starts[pair[0]] > min(sittings[pair[0]])}
    assert pairs(split.next(timed(times, 1200, CLOCK)).test) == wanted


def test_next_holds_out_a_whole_order_with_its_repeats():
    data = shop("0,1,2,10,1 0,2,1,10,1  0,1,1,50,2 0,3,1,51,2 -1,4,1,50,2  0,2,-1,60,3  1,1,1,20,4  -1,5,1,99,5")
    train, test = split.next(data)
    assert rows(train) == {(0, 1, 2.0, 10), (0, 2, 1.0, 10), (1, 1, 1.0, 20)}
    assert rows(test) == {(0, 1, 1.0, 50), (0, 3, 1.0, 51)}
    assert sorted(train.log.orders) == [1, 1, 4, 5]


def test_next_follows_order_numbers_without_times():
    data = shop("0,1,1,0,1 0,2,1,0,2 0,3,1,0,2 1,1,1,0,1 1,4,1,0,2 1,5,1,0,3", times=False)
    assert pairs(split.by_name(None, data).test) == {(0, 2), (0, 3), (1, 5)}


def test_next_follows_the_file_where_orders_have_names_and_no_times():
    orders = [f"order-{number // 2}" for number in range(40)]
    data = penchant.read(pl.DataFrame({"order": orders, "user": "a", "item": range(40)}))
    assert pairs(split.next(data).test) == {("a", 38), ("a", 39)}


def test_next_keeps_apart_users_who_share_order_numbers():
    assert pairs(split.next(shop("0,1,1,10,1 0,2,1,20,2 1,1,1,30,1 1,3,1,40,2 1,4,1,50,3")).test) == {(0, 2), (1, 4)}


def test_time_cut_leaves_nothing_later_in_training():
    train, test = split.time_cut(shop("0,1,1,10,1 0,1,1,50,2 -1,2,1,20,3 -1,2,1,70,4"), 50)
    assert sorted(train.log.times) == [10, 20]
    assert rows(test) == {(0, 1, 1.0, 50)}


@pytest.mark.parametrize(("at", "held"), [("1970-01-03", 3), ("1970-01-03 00:00:01", 2), (-5, 5), ("2100-01-01", 0)])
def test_time_cut_at_a_date(at, held):
    assert len(split.time_cut(timed({(0, day): day for day in range(5)}, samples.DAY), at).test) == held


def test_folds_and_prize_deal_evenly():
    data = penchant.read(samples.tastes())
    tests = [rows(test) for _, test in split.folds(data, 4)]
    assert [len(test) for test in tests] == [3000] * 4
    assert set().union(*tests) == rows(data)
    parts = split.prize(data)
    assert [len(part) for part in parts] == [8400, 1200, 1200, 1200]
    assert set().union(*map(rows, parts)) == rows(data)


def test_small_chunks_keep_the_promises(monkeypatch):
    data = penchant.read(samples.tastes())
    whole = rows(split.next(data).test)
    for module in (split, recency):
        monkeypatch.setattr(module, "CHUNK_ROWS", 777)
    assert rows(split.next(data).test) == whole
    assert len(split.random(data, 0.25).test) == 3000
    assert set(split.latest(data).test.user_counts) == {9}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (split.latest, "--time-column"),
        (split.next, "--time-column"),
        (lambda data: split.random(data, 20), "between 0 and 1"),
        (lambda data: split.folds(data, 10), "folds must be"),
        (lambda data: split.by_name("lates", data), "'latest'"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(PenchantError, match=words):
        call(samples.ratings())


def test_next_on_a_real_shop(real_data):
    data = penchant.read(real_data / "online-retail/online_retail.csv.gz")
    train, test = split.next(data)
    assert not np.isin(test.log.orders, train.log.orders).any()
    last_known, first_asked = np.zeros(len(data.users) + 1, np.int64), np.full(len(data.users), 1 << 62)
    np.maximum.at(last_known, train.log.users, train.log.times)
    np.minimum.at(first_asked, test.log.users, test.log.times)
    assert (last_known[:-1] <= first_asked).all()
    assert np.count_nonzero(test.user_counts) > 2500
    assert train.user_counts[test.user_counts > 0].mean() > 50
