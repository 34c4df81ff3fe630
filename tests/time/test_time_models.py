from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from gradients import slopes
from samples import DAY, frame, held_out, rmse, tastes

import penchant
from penchant.arrays import in_lanes
from penchant.data.pairs import Pairs
from penchant.kernels.user_descent import Form, Items, Users, descend_users
from penchant.models.factors.descent import penalties_of, standardised
from penchant.models.time.calendar import Calendar, Diary
from penchant.records import MalformedRecordError

START = 18_500 * DAY
TRAIN, TEST = held_out(tastes())


def calendar_of(times):
    data = penchant.read(frame(" ".join(f"1,{item},3,{time}" for item, time in enumerate(times))), kind="ratings")
    return Calendar.of(data, day_length=None, bins=30, sittings=True)


@pytest.mark.parametrize(
    ("times", "lengths", "bins"),
    [
        ([START, START + 1, START + 900 * DAY], (DAY, 600, 60), 30),
        ([START, START + DAY, START + 900 * DAY], (DAY,), 30),
        ([1, 2, 2000], (1,), 30),
        ([1, 2, 7], (1,), 7),
        ([START, START + 1, START + 3600], (120,), 30),
        ([START, START], (1,), 1),
    ],
)
def test_days_and_bins_adapt_to_the_span(times, lengths, bins):
    calendar = calendar_of(times)
    assert (calendar.lengths, calendar.bins) == (lengths, bins)


@pytest.mark.parametrize("name", ["time-baseline", "time-svd++"])
def test_day_numbers_give_what_dates_give(name):
    def predictions(unit, shift=0):
        train, test = (part.with_columns((pl.col("time") // DAY + shift) * unit) for part in (TRAIN, TEST))
        return penchant.model(name).fit(train).predict(test)["prediction"]

    np.testing.assert_allclose(predictions(1, -18_000), predictions(DAY), atol=1e-5)


def test_windows_count_each_users_ratings():
    table = TRAIN.with_columns(pl.col("time") + 250 * (pl.col("item") % 5) + pl.col("item") % 2)
    data = penchant.read(table)
    calendar = Calendar.of(data, day_length=None, bins=5, sittings=True)
    diary = Diary.of(data, calendar)
    windows = diary.windows.starts[data.user_codes, None] + diary.windows.slots
    for kind, length in enumerate((DAY, 600, 60)):
        expected = data.to_frame().select(pl.len().over("user", pl.col("time") // length)).to_series()
        np.testing.assert_array_equal(diary.windows.counts[windows[:, kind]], expected)
    counts = diary.item_counts(data, calendar)
    for part in (counts[:, :1], counts[:, 1:6], counts[:, 6:]):
        np.testing.assert_array_equal(part.sum(axis=1), data.item_counts)


def test_a_small_step_follows_the_gradient_of_the_scorers_own_error():
    """The kernel and `predict_known` state the rule separately, so this holds each against the other."""
    table = tastes(3, 8, 6).with_columns(time=START + DAY * 40 * (pl.col("item") % 2) + 700 * pl.col("user") + 1)
    data, rng = penchant.read(table), np.random.default_rng(0)
    scorer = penchant.TimeSVDpp(factors=2, epochs=1, bins=2, day_factors=True).fit(data).scorer
    diary = Diary.of(data, scorer.calendar)
    # A rating that is asked about adds itself to its day's count, so take it out of that.
    scorer = replace(scorer, window_counts=diary.counts.with_values(diary.counts.values - 1))
    learned = [scorer.user_terms, scorer.item_terms, scorer.window_effects.values]
    vectors = [
        scorer.user_vectors,
        scorer.drift_vectors,
        scorer.item_vectors,
        scorer.day_vectors.values.reshape(-1, 16),
    ]
    learned += [each[:, :2] for each in vectors]
    for array in learned:
        array[:] = rng.normal(0, 0.4, array.shape)

    def loss():
        errors = (scorer.predict_known(Pairs.of(data)) - data.values.exact()) / scorer.unit
        return errors @ errors / 2

    expected, before = [slopes(loss, array, 0.1) for array in learned], [array.copy() for array in learned]
    users = Users(scorer.user_terms, scorer.user_vectors, in_lanes(scorer.user_vectors), scorer.drift_vectors)
    items = Items(scorer.item_terms, diary.item_counts(data, scorer.calendar), scorer.item_vectors)
    windows = diary.windows._replace(effects=scorer.window_effects.values, vectors=vectors[-1])
    rows, pace = standardised(data, scorer.mean, scorer.unit), np.array([3e-4], np.float32)
    free, error = penalties_of(**dict.fromkeys(scorer.penalties, 0)), loss()
    order = np.arange(3, dtype=np.uint32)
    squares = descend_users(
        order,
        data.starts[:-1],
        data.starts[1:],
        rows,
        users,
        items,
        windows,
        Form.of(users, windows),
        free,
        pace,
        np.float32(1),
        True,
    )
    assert squares == pytest.approx(2 * error, rel=0.01)
    curvatures = [data.user_counts[:, None] * [1, 0.25, 0.25], items.counts, windows.counts, 1, 1, 1, 1]
    for old, new, slope, curvature in zip(before, learned, expected, curvatures, strict=True):
        assert np.abs(slope).max() > 0.3
        np.testing.assert_allclose((old - new) / pace * curvature, slope, atol=0.05)


def planted(effect):
    """Ratings that are noise plus an effect of `(user, item, day, ratings that day)`, as training and test rows."""
    rng = np.random.default_rng(0)
    user, item = np.repeat(np.arange(300), 60), np.tile(np.arange(60), 300)
    day = np.where(
        rng.random(len(user)) < 0.4, rng.integers(300, size=300)[user], 30 * rng.integers(10, size=len(user))
    )
    _, window, counts = np.unique(user * 1000 + day, return_inverse=True, return_counts=True)
    rating = effect(user, item, day, counts[window]) + rng.normal(0, 0.3, len(user))
    return held_out(pl.DataFrame({"user": user, "item": item, "rating": rating.round(1), "time": day}), 0.1)


def sign(number):
    return number % 2 * 2 - 1


@pytest.mark.parametrize(
    ("effect", "prior"),
    [
        (lambda user, item, day, busy: sign(user) * (day - 150) / 150, "drift_prior"),
        (lambda user, item, day, busy: np.sin(user * day * 1.0 + user), "day_prior"),
        (lambda user, item, day, busy: sign(item) * np.sign(day - 150), "bin_prior"),
        (lambda user, item, day, busy: sign(item) * (busy > 15), "frequency_prior"),
        (lambda user, item, day, busy: sign(item) * (1 + 0.8 * sign(user)), "scale_prior"),
    ],
)
def test_each_term_finds_its_planted_effect(effect, prior):
    train, test = planted(effect)
    data = penchant.read(train, kind="ratings")
    with_it, without = (penchant.TimeBaseline(**{prior: size}).fit(data) for size in (3, 1e6))
    assert rmse(with_it, test) < 0.85 * rmse(without, test)


def test_tastes_drift():
    train, test = planted(lambda user, item, day, busy: sign(item) * (sign(user) + sign(user // 2) * (day - 150) / 150))
    data = penchant.read(train, kind="ratings")
    assert rmse(penchant.TimeSVDpp().fit(data), test) < 0.85 * rmse(penchant.SVDpp().fit(data), test)


@pytest.mark.parametrize("model", [penchant.TimeBaseline(), penchant.TimeSVDpp(day_factors=True)], ids=lambda m: m.name)
def test_an_update_learns_a_later_day_and_lists_follow_it(model, tmp_path):
    old, later = model.fit(TRAIN), TRAIN["time"].max() + 50 * DAY
    unseen = old.recommend(7, 80)["item"].to_list()
    old.update(pl.DataFrame({"user": 7, "item": unseen[:20], "rating": 1.0, "time": later})).save(tmp_path / "new")
    new, pairs = penchant.load(tmp_path / "new"), pl.DataFrame({"user": 7, "item": unseen[20:]})
    that_day, next_day = (new.predict(pairs.with_columns(time=later + gap))["prediction"] for gap in (0, DAY))
    assert that_day.mean() < next_day.mean() - 0.1
    lists = new.recommend([7, 8], 5)
    np.testing.assert_allclose(new.predict(lists.select("user", "item"))["prediction"], lists["score"], atol=1e-4)
    np.testing.assert_allclose(
        new.scorer.scores(np.array([8], np.int32))[0],
        new.scorer.predict_known(Pairs.grid(np.array([8]), np.arange(80))),
        atol=1e-4,
    )


def test_windows_that_do_not_match_are_caught_before_a_kernel_sees_them():
    scorer = penchant.TimeSVDpp(epochs=1).fit(TRAIN).scorer
    for damage in ({"day_width": 64}, {"calendar": replace(scorer.calendar, bins=31)}):
        with pytest.raises(MalformedRecordError):
            replace(scorer, **damage).check()


def test_each_step_of_the_prize_ladder_beats_the_last():
    train, probe = penchant.split.latest(penchant.simulate(ratings=300_000, seed=0))
    names = ("item-mean", "baseline", "svd", "svd++", "time-svd++")
    errors = [rmse(penchant.model(name).fit(train), probe.to_frame()) for name in names]
    assert all(later < earlier for earlier, later in pairwise(errors)), errors
