"""Each plot draws the figures that an obvious calculation gives."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from samples import DAY, held_out, purchases, ratings, rmse, tastes

import penchant
from penchant import report
from penchant.report.factors import Factors
from penchant.report.shape import size_bands


@pytest.fixture(scope="module")
def data():
    return penchant.read(tastes())


@pytest.fixture(scope="module")
def svd(data):
    return penchant.SVD(factors=8).fit(data, threads=1)


@pytest.fixture(scope="module")
def tried(data, svd):
    return report.trial(data, svd, threads=1)


def heights(chart):
    return [bar.get_height() for bar in chart.axes[0].patches]


def test_the_histogram_has_each_ratings_share():
    chart = report.histogram(ratings())
    assert isinstance(chart, Figure)
    assert heights(chart) == pytest.approx(np.array([2, 2, 1, 2, 2]) / 9)
    assert "3.00" in chart.caption
    assert "44% of all" in chart.caption


def test_a_continuous_scale_is_binned():
    jokes = tastes().with_columns(rating=np.random.default_rng(0).uniform(-10, 10, len(tastes())))
    shares = heights(report.histogram(penchant.read(jokes, kind="ratings")))
    assert len(shares) == 20
    assert sum(shares) == pytest.approx(1)


def test_bands_are_named_for_what_they_hold():
    bands, names = size_bands(np.array([0, 1, 1, 40, 45, 1000]), 3)
    assert bands.tolist() == [0, 0, 0, 1, 1, 2]
    assert names == ["0\N{EN DASH}1", "40\N{EN DASH}45", "1k"]


def test_the_long_tail_falls_from_the_busiest():
    assert report.long_tail(ratings(), "item").axes[0].lines[0].get_ydata().tolist() == [2, 2, 2, 2, 1]
    assert report.long_tail(ratings(), "user").axes[0].lines[0].get_ydata().tolist() == [3, 3, 3]
    with pytest.raises(penchant.PenchantError, match="side must be"):
        report.long_tail(ratings(), "film")


def test_a_small_tables_picture_is_the_table():
    chart = report.sparsity(ratings())
    assert chart.axes[0].images[0].get_array().filled(0).tolist() == [[1, 1, 1, 0, 0], [1, 1, 0, 1, 0], [0, 0, 1, 1, 1]]
    assert chart.caption.startswith("60%")


def test_age_counts_from_each_items_first_rating():
    start = 1_600_000_000
    data = ratings(f"1,a,1,{start} 2,a,4,{start + 10 * DAY} 1,b,2,{start + 10 * DAY} 2,b,5,{start + 20 * DAY}")
    assert report.rating_by_item_age(data).axes[0].lines[1].get_ydata().tolist() == [1.5, 4.5]
    assert report.rating_by_date(data).axes[0].lines[1].get_ydata().tolist() == [1, 3, 5]


def test_activity_counts_repeat_purchases_and_not_returns():
    assert heights(report.activity_by_date(purchases("1,a,1,1 1,a,1,2 2,a,1,2 2,b,1,3 2,b,-1,4"))) == [1, 2, 1]


def test_a_plot_says_what_it_lacks():
    with pytest.raises(report.NothingToPlotError, match="different times"):
        report.rating_by_date(ratings())
    with pytest.raises(report.NothingToPlotError, match="no blend"):
        report.blend_weights(penchant.Baseline().fit(ratings()))


def test_the_leading_factors_are_those_of_the_scores(svd):
    factors, (users, items) = Factors.of(svd, 3), svd.scorer.vectors()
    scores = (items[factors.items] - items.mean(axis=0)) @ (users - users.mean(axis=0)).T
    axes, spreads, _ = np.linalg.svd(scores, full_matrices=False)
    assert np.abs(factors.places[:, :3]) == pytest.approx(np.abs(axes[:, :3]) * len(items) ** 0.5, abs=1e-2)
    assert factors.shares[:3] == pytest.approx((spreads**2 / (spreads**2).sum())[:3], abs=1e-4)


def test_a_factors_ends_hold_different_planted_genres(svd):
    names = [text.get_text() for text in report.factor_ends(svd).axes[0].texts]
    # The four genres are equally strong, so a factor may set one against the rest, or two against two.
    low, high = ({int(name.split()[1]) % 4 for name in end} for end in (names[:6], names[-6:]))
    assert not low & high
    assert len(high) <= 2


def test_names_on_the_map_do_not_cover_one_another(svd):
    chart = report.item_map(svd)
    chart.draw_without_rendering()
    boxes = [text.get_window_extent() for text in chart.axes[0].texts]
    assert len(boxes) >= 4
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_fitted_model_is_not_measured_on_what_it_learned(data, svd, tried):
    assert tried.model is not svd
    for model in tried.models.values():
        assert not len(model.data.to_frame().join(tried.test.to_frame(), on=["user", "item"]))
    expected = penchant.evaluate(svd.model, data, lists=False, threads=1)["rmse"][0]
    assert tried.results["rmse"][-1] == pytest.approx(expected)
    assert expected > rmse(svd, tried.test.to_frame())
    assert "trained afresh" in tried.method
    assert f"{expected:.4f}" in [text.get_text() for text in report.ladder(tried).axes[0].texts]


def test_a_test_set_measures_the_fitted_model_without_the_rows_it_has_seen():
    train, test = held_out(tastes())
    model = penchant.Baseline().fit(train)
    tried = report.trial(train, model, test=pl.concat([test, train.head(500)]), threads=1)
    assert tried.model is model
    assert tried.results["rmse"][-1] == pytest.approx(rmse(model, test))


def test_large_data_is_sampled_by_user_and_says_so(data):
    tried = report.trial(data, "popular", max_rows=3000, threads=1)
    assert len(tried.model.data) + len(tried.test) == 3000
    assert "100 of the 400 users" in tried.method


def test_errors_by_activity_are_those_of_each_band(tried):
    test, counts = tried.test.to_frame(), tried.model.data.to_frame().group_by("item").len()
    axes = report.error_by_activity(tried, "item").axes[0]
    for name, drawn in zip(axes.get_xticklabels(), axes.lines[1].get_ydata(), strict=True):
        ends = [int(end) for end in name.get_text().split("\N{EN DASH}")]
        band = test.join(counts.filter(pl.col("len").is_between(ends[0], ends[-1])), on="item")
        assert drawn == pytest.approx(rmse(tried.model, band), abs=1e-5)


def test_calibration_shows_a_model_that_predicts_too_high(tried):
    lowered = replace(tried, test=tried.test.with_values(tried.test.values.exact() - 1))
    predicted, true = report.calibration(lowered).axes[0].lines[1].get_data()
    assert np.mean(predicted - true) == pytest.approx(1, abs=0.05)
    assert "too high" in report.calibration(lowered).caption


def test_hits_by_place_are_those_of_the_lists():
    tried = report.trial(penchant.read(tastes().drop("rating")), "implicit-als", split="random", threads=1)
    test = tried.test.to_frame()
    lists = tried.model.recommend(test["user"].unique(), 20)
    hits = lists.join(test, on=["user", "item"])["rank"].to_numpy()
    expected = np.bincount(hits, minlength=21)[1:] / test["user"].n_unique()
    assert heights(report.calibration(tried)) == pytest.approx(expected)


def test_blend_weights_are_the_models():
    model = penchant.model("blend", members="baseline,svd").fit(tastes(), threads=1)
    drawn = [bar.get_width() for bar in report.blend_weights(model).axes[0].patches]
    assert drawn == pytest.approx(sorted(model.details["members"]["weight"].drop_nulls()))


def test_the_learning_curve_tells_training_rows_from_the_rest(svd):
    lines = {line.get_label(): list(line.get_ydata()) for line in report.learning_curve(svd).axes[0].lines}
    assert lines["RMSE on the training rows"] == svd.learning_curve["train_rmse"].to_list()
    assert lines["RMSE on rows set aside"] == svd.learning_curve["validation_rmse"].to_list()
