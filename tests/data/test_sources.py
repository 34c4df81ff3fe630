import bz2
import gzip
import io
import json
import lzma
import sqlite3
import subprocess
import sys
import zipfile
from compression import zstd
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from samples import NINE, frame
from scipy.sparse import coo_array

from penchant import PenchantError, prepare, read
from penchant.data.ids import id_text
from penchant.data.read import read_pairs
from penchant.data.readers.tables import read_table

TABLE = frame(NINE).cast({"user": pl.Int64, "item": pl.Int64})
EXPECTED = frame(NINE).rows()
CSV = TABLE.write_csv().encode()


def as_text(data):
    return [(id_text(user), id_text(item), value) for user, item, value in data.to_frame().rows()]


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return written(write)


FILES = {
    "csv": CSV,
    "csv.gz": gzip.compress(CSV),
    "csv.bz2": bz2.compress(CSV),
    "csv.xz": lzma.compress(CSV),
    "csv.zst": zstd.compress(CSV),
    "parquet.zst": zstd.compress(written(TABLE.write_parquet)),
    "zip": zipped({"any name.csv": CSV, "__MACOSX/._any name.csv": b"\0"}),
    "dat": NINE.replace(",", "::").replace(" ", "\n").encode(),
    "txt": NINE.replace(" ", "\n").replace(",", "  ").encode(),
    "parquet": written(TABLE.write_parquet),
    "arrow": written(TABLE.write_ipc),
    "jsonl": written(TABLE.write_ndjson),
    "json": json.dumps(TABLE.to_dicts(), indent=2).encode(),
    "xlsx": written(TABLE.write_excel),
}


@pytest.mark.parametrize("suffix", FILES)
def test_every_kind_of_file_gives_the_same_rows(saved, suffix):
    assert read(saved(FILES[suffix], f"my [data].{suffix}")).to_frame().rows() == EXPECTED
    assert read(io.BytesIO(FILES[suffix])).to_frame().rows() == EXPECTED


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zst", "zip", "parquet", "arrow", "xlsx", "json"]
)
def test_a_file_that_is_cut_short_is_a_plain_error(saved, suffix):
    with pytest.raises(PenchantError, match=r"damaged|not valid JSON"):
        read(saved(FILES[suffix][:-25], f"data.{suffix}"))


@pytest.mark.parametrize(
    "source",
    [
        TABLE,
        TABLE.lazy(),
        TABLE.to_arrow(),
        TABLE.to_pandas(),
        TABLE.to_pandas().astype({"user": float, "item": "category"}),
        TABLE.to_pandas().astype({"user": object, "item": str}).set_index(["user", "item"]),
        TABLE.to_pandas().pivot(index="user", columns="item", values="rating"),
        pd.DataFrame(TABLE.rows()),
        TABLE.rows(),
        TABLE.to_dicts(),
        TABLE.to_dict(as_series=False),
        TABLE.to_numpy(),
        {1: {10: 5, 20: 4, 30: 1}, 2: {10: 4, 20: 5, 40: 2}, 3: {30: 1, 40: 2, 50: 3}},
        coo_array((TABLE["rating"], TABLE.select("user", "item").to_numpy().T)).tocsr(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_kind_of_frame_gives_the_same_rows(source):
    data = read(source)
    assert data.kind == "ratings"
    assert as_text(data) == EXPECTED


def test_data_does_not_change_with_the_frame_it_came_from():
    table = pd.DataFrame({"user": [1, 1], "item": [2, 2], "count": [1.0, 2.0], "time": [5, 6]})
    data = read(table)
    table.iloc[0, 2:] = 9
    assert (data.log.values.tolist(), data.log.times.tolist()) == ([1, 2], [5, 6])


def test_float_ids_that_lost_digits_are_refused():
    with pytest.raises(PenchantError, match="too long for a float"):
        read(pl.DataFrame({"user": [9007199254740993.0], "item": [1]}))


@pytest.mark.parametrize("corner", ["", "user", "Customer ID"])
def test_a_grid_is_recognised(saved, corner):
    data = read(saved(f"{corner},10,20,Up\nann,5,?,0\nbob,,4,-\n"))
    assert data.to_frame().rows() == [("ann", "10", 5), ("ann", "Up", 0), ("bob", "20", 4)]


def test_grids_that_are_bare_or_on_their_side(saved):
    assert as_text(read(saved("5,?,1\n-,4,?\n"))) == [("1", "1", 5), ("1", "3", 1), ("2", "2", 4)]
    assert as_text(read(np.array([[5, np.nan], [0, 4]]), grid=True, zeros="unrated")) == [("0", "0", 5), ("1", "1", 4)]
    assert as_text(read(saved("movie,ann,bob\nUp,5,?\nHeat,,3\n"))) == [("ann", "Up", 5), ("bob", "Heat", 3)]
    with pytest.raises(PenchantError, match="grid=True or False"):
        read(np.array([[5, 3, 1], [4, 2, 1]]))
    with pytest.raises(PenchantError, match="line 3, under bob: 'x'"):
        read(saved("movie,ann,bob\nUp,5,?\nHeat,,x\n"), grid=True)


def test_a_workbook_gives_its_table_and_names_the_sheets_left_out(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        TABLE.write_excel(book, "2023", position="B3")
        frame("9,9,1").write_excel(book, "2024")
    data = read(path)
    assert data.to_frame().rows() == EXPECTED
    assert "not 2024" in data.notices[0]
    assert len(read(path, sheet="2024")) == 1


def test_a_database_is_read_by_query_or_table(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as connection:
        TABLE.to_pandas().to_sql("votes", connection, index=False)
    assert read(path).to_frame().rows() == read(f"sqlite:///{path}", query="votes").to_frame().rows() == EXPECTED
    assert len(read(f"sqlite:///{path}", query="SELECT * FROM votes WHERE item LIKE '1%'")) == 2
    with pytest.raises(PenchantError, match="no such table: vote"):
        read(path, query="vote")
    with pytest.raises(PenchantError):
        read(path, query="DELETE FROM votes")
    assert len(read(path)) == 9
    with pytest.raises(PenchantError, match="no database file"):
        read(f"sqlite:///{tmp_path}/other.db")
    assert not (tmp_path / "other.db").exists()


def test_the_prizes_files(saved, small_blocks):
    movies = {movie: [(100 + n, n % 5 + 1) for n in range(movie * 10)] for movie in (1, 2, 7)}
    for movie, votes in movies.items():
        text = f"{movie}:\n" + "".join(f"{user},{stars},1970-01-0{stars}\n" for user, stars in votes)
        path = saved(text, f"prize/training_set/mv_{movie:07}.txt")
    saved(b'1,2003,Up, Up, and Away\n2,NULL,Caf\xe9\n7,1999,"Quoted" words\n', "prize/movie_titles.txt")
    data = read(path.parents[1])
    expected = [(str(u), str(movie), s, (s - 1) * 86_400) for movie, votes in movies.items() for u, s in votes]
    assert sorted(data.to_frame().rows()) == sorted(expected)
    assert data.titles.to_list() == ["Up, Up, and Away", "Caf\xe9", '"Quoted" words']
    assert data.item_details["year"].to_list() == [2003, None, 1999]
    assert not data.simulated
    saved("", "prize/training_set/SIMULATED.txt")
    assert read(path).simulated
    saved("2:\n5,3,1970-01-01\n6,x,1970-01-01\n", "prize/training_set/mv_0000002.txt")
    with pytest.raises(PenchantError, match=r"mv_0000002\.txt, line 3: 'x'"):
        read(path.parent)
    assert read_pairs(saved("1:\n30\n26\n10:\n30\n")).rows() == [("30", "1"), ("26", "1"), ("30", "10")]
    assert read_pairs(saved("1:\r\n30,1970-01-02\r\n\r\n")).rows() == [("30", "1", 86_400)]


def test_lists_and_objects_in_json_lines(saved):
    line = {"user": 1, "item": "007", "images": [{"w": 1}], "style": {"a": "b"}, "rating": 4.5}
    assert read(saved(json.dumps(line) + "\n")).to_frame().rows() == [("1", "007", 4.5)]
    data = read([(1, 2)], items=saved('{"item": 2, "tags": ["a", "b"]}\n'))
    assert data.item_details["tags"].to_list() == [["a", "b"]]


def test_half_a_character_in_json_is_a_plain_error(saved):
    with pytest.raises(PenchantError, match="half a character"):
        read(saved('{"user": 1, "item": 2, "\\ud800": 3}\n'))


def test_a_folder_of_parts_is_one_table(saved):
    for number, part in enumerate((TABLE.head(4), TABLE.tail(5))):
        path = saved(written(part.write_parquet), f"parts/bucket={number}/part-0.parquet")
    saved("", "parts/_SUCCESS")
    assert read(path.parents[1]).to_frame().rows() == EXPECTED


def test_subfolders_stand_for_the_column_they_partition_by(saved, tmp_path):
    for (user,), part in TABLE.group_by("user"):
        name = {1: "9f-0", 2: "ab-0", 3: "c4-0"}[user]
        saved(written(part.drop("user").write_parquet), f"hive/a=1/b=2/c=3/user={user}/{name}.parquet")
        saved(written(part.write_parquet), f"flat/{name}.parquet")
    assert read(tmp_path / "hive").to_frame().rows() == read(tmp_path / "flat").to_frame().rows() == EXPECTED
    assert prepare(tmp_path / "hive", tmp_path / "prepared").to_frame().rows() == EXPECTED


def test_a_folder_of_unknown_files_asks_which(saved):
    saved(CSV, "folder/a.csv")
    with pytest.raises(PenchantError, match=r"a\.csv, b\.csv.*Name the file"):
        read(saved(CSV, "folder/b.csv").parent)


def test_any_table_comes_as_text_from_its_header_down(saved):
    table = read_table(saved("Export\n\n Guess ; Label ;\n1,5; a ;\n\n;;\n2;;\n"), names=["guess", "label"])
    assert table.to_dict(as_series=False) == {"Guess": ["1,5", "2"], "Label": ["a", None]}
    assert read_table(saved("3.5\n4\n")).to_dict(as_series=False) == {"column 1": ["3.5", "4"]}


def test_a_pipe_is_read_without_numba():
    script = "import sys, penchant; print(len(penchant.read('-')), 'numba' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], input=FILES["csv.gz"], capture_output=True, check=True)
    assert done.stdout.split() == [b"9", b"False"]
