import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant
from penchant.errors import SettingError
from penchant.threads import using_threads


@pytest.fixture(scope="module")
def data():
    return penchant.simulate(600_000)


@given(ratings=st.integers(1, 3000), seed=st.integers(0, 9))
def test_any_size_gives_exactly_that_many_distinct_pairs(ratings, seed):
    data = penchant.simulate(ratings, seed=seed)
    data.check()
    assert data.to_frame().select("user", "item").n_unique() == ratings


def test_a_full_matrix_is_possible_and_a_fuller_one_is_refused():
    assert len(penchant.simulate(600, users=30, items=20)) == 600
    with pytest.raises(SettingError, match="from 30 to 600"):
        penchant.simulate(601, users=30, items=20)


def test_it_has_the_prizes_shape(data):
    np.testing.assert_allclose(data.level_counts / len(data), [0.046, 0.101, 0.287, 0.336, 0.231], atol=0.01)
    assert np.median(data.user_counts) < 0.55 * data.user_counts.mean()
    assert np.median(data.item_counts) < 0.25 * data.item_counts.mean()
    years = data.to_frame().group_by(pl.from_epoch("time").dt.year()).agg(pl.len(), pl.col("rating").mean())
    years = {year: (count / len(data), mean) for year, count, mean in years.rows()}
    assert years[2005][0] == pytest.approx(0.53, abs=0.07)
    assert years[2004][1] - years[2003][1] > 0.1
    assert data.titles.is_unique().all()


def test_people_choose_the_genres_that_they_like(data):
    genres = data.item_details.select(item=pl.col("id").cast(pl.Int64), genre=pl.col("genres").list.first())
    rows = data.to_frame().join(genres, on="item").filter(pl.len().over("user") > 100)
    rows = rows.with_columns(
        liking=pl.col("rating") - pl.col("rating").mean().over("user") - pl.col("rating").mean().over("item"),
        choosing=(pl.len().over("user", "genre") / pl.len().over("user") / pl.len().over("genre")).log(),
    )
    assert rows.select(pl.corr("liking", "choosing")).item() > 0.03


def test_threads_do_not_change_it(data):
    with using_threads(1):
        assert penchant.simulate(600_000).to_frame().equals(data.to_frame())


@pytest.mark.parametrize(
    ("name", "layout"), [("s.csv", "table"), ("s.csv.gz", "table"), ("s.parquet", "table"), ("s", "prize")]
)
def test_every_layout_reads_back_the_same_and_is_labelled(cli, tmp_path, name, layout):
    cli("simulate", "--ratings", 3000, "--layout", layout, "-o", tmp_path / name)
    read = penchant.read(tmp_path / name)
    assert read.simulated
    assert read.to_frame().cast(pl.Int64).equals(penchant.simulate(3000).to_frame().cast(pl.Int64))
