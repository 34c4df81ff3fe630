import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant
from penchant import PenchantError, prepare, read
from penchant.data.columns import Times, Values
from penchant.data.ids import Ids
from penchant.data.merging import fingerprint
from penchant.data.prepared import read_mapped


def log(seed, size=600):
    """Unsorted lines with repeats, returns, zeros, anonymous buyers, blank times and ids of two sorts."""
    rng = np.random.default_rng(seed)
    users = [
        None if n < 3 else f"u{n}" if row > size - 40 else str(n) for row, n in enumerate(rng.integers(60, size=size))
    ]
    return pl.DataFrame(
        {
            "user": users,
            "item": rng.integers(25, size=size),
            "value": rng.integers(-1, 6, size) / 2,
            "time": [None if n % 50 == 0 else 1_600_000_000 + 60 * n for n in rng.integers(9000, size=size).tolist()],
            "order": rng.integers(200, size=size),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "ratings"},
        {"kind": "ratings", "zeros": "unrated", "exclude_items": [3]},
        {"kind": "implicit"},
        {"kind": "implicit", "time_column": "none", "order_column": "none"},
        {"value_column": "none"},
    ],
)
def test_prepare_gives_what_read_gives(saved, tmp_path, request, options):
    path = saved(log(0).write_csv())
    expected = read(path, items={1: "One"}, **options)
    request.getfixturevalue("small_blocks")
    prepare(path, tmp_path / "prepared", items={1: "One"}, **options)
    routes = (route(path, items={1: "One"}, **options) for route in (read, read_mapped))
    for data in (read(tmp_path / "prepared"), *routes):
        assert fingerprint(data) == fingerprint(expected)
        assert (data.kind, data.notices, data.excluded) == (expected.kind, expected.notices, expected.excluded)
        assert data.titles.equals(expected.titles)
        for column, same in zip(data.lines().columns, expected.lines().columns, strict=True):
            np.testing.assert_array_equal(column, same)


def test_a_frames_id_types_survive(tmp_path):
    table = log(1).with_columns(pl.col("user").cast(pl.Categorical), pl.col("item").cast(pl.UInt8))
    assert prepare(table, tmp_path / "prepared").to_frame().equals(read(table).to_frame())


def test_commands_take_the_prepared_file(saved, cli, tmp_path):
    path = saved(log(2).drop("order").write_csv())
    cli("prepare", path, "-o", tmp_path / "prepared")
    cli(
        "train",
        tmp_path / "prepared",
        "--items",
        saved("id,title\n0,Nought\n", "items.csv"),
        "-m",
        "mean",
        "-o",
        tmp_path / "m",
    )
    data = penchant.load(tmp_path / "m").data
    assert (fingerprint(data), data.titles[0]) == (fingerprint(read(path)), "Nought")
    assert "already read as ratings" in cli("inspect", tmp_path / "prepared", "--kind", "implicit", fails=True).err


def test_an_interrupted_run_leaves_the_earlier_file_and_nothing_else(saved, tmp_path, monkeypatch):
    path, target = saved(log(3).write_csv()), saved("earlier", "prepared")

    def interrupted(file, *_):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("penchant.storage._write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        prepare(path, target)
    assert target.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {path, target}


def test_the_input_is_never_overwritten(saved):
    path = saved(log(4).write_csv())
    with pytest.raises(PenchantError, match="also an input"):
        prepare(path, path)


def test_a_prepared_file_that_is_cut_short_is_a_plain_error(saved, tmp_path):
    prepare(log(5), tmp_path / "prepared")
    content = (tmp_path / "prepared").read_bytes()
    for length in (100, len(content) - 1):
        with pytest.raises(PenchantError, match="damaged"):
            read(saved(content[:length], "cut"))


@given(st.lists(st.none() | st.integers(-3, 10**19).map(str) | st.text("01+ x", min_size=1, max_size=3), max_size=90))
def test_ids_are_sorted_by_their_text_and_point_back_to_it(texts):
    ids, codes = Ids.encode(pl.Series(texts, dtype=pl.String))
    assert ids.values.to_list() == sorted(set(texts) - {None}, key=lambda text: (len(text), text))
    assert [ids.values[int(code)] if code >= 0 else None for code in codes] == texts


def test_a_value_or_time_that_sampling_misses_is_kept():
    values, times = np.full(50_000, 3.0), np.arange(50_000) * 86_400
    values[1], times[1] = 0.5, 7200
    assert np.array_equal(Values.encode(values).exact(), values)
    assert np.array_equal(Times.encode(times).seconds(), times)
    assert Times.encode(times).step == 7200
