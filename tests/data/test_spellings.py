"""Files as people and spreadsheets save them."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import penchant
from penchant import PenchantError, read
from penchant.data.histories import read_history
from penchant.data.readers import limits
from penchant.data.readers.id_columns import clean_ids
from penchant.data.readers.numbers import parse_numbers
from penchant.data.readers.tables import read_table
from penchant.data.readers.times import parse_times

HEADER, BODY = (
    "user_id,item_id,rating,date\n",
    "17850,Zo\xeb,4.5,2024-01-31\n17850,b,3,2024-02-01\n12,b,0.5,2024-03-02\n",
)
CLEAN = HEADER + BODY
VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "accents apart": CLEAN.replace("\xeb", "e\u0308"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title rows": "Ratings, all of them\nExported 2024-04-01,,,\n,,,\n" + CLEAN,
    "comments": "# from the shop\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n\n   \n,,,\n"),
    "padded header": " User ID , ITEM ID ,Rating (0.5-5), Date \n" + BODY,
    "row of units": HEADER + ",,-,\n" + BODY,
    "no header": BODY,
    "header twice": HEADER + BODY.replace("\n", "\n" + HEADER, 1),
    "joined with their marks": "\ufeff" + HEADER + BODY.replace("\n", "\n\ufeff" + HEADER, 1),
    "unseen characters": CLEAN.replace("\n17850,b", "\n\u200b17850,b\u200e"),
    "ids kept as text": CLEAN.replace("\n12,", '\n="12",').replace("\n17850,b", "\n'17850,b"),
    "failed lookups": CLEAN + "#REF!,b,1,2024-01-01\n",
    "markdown": HEADER.replace(",", "|") + ":--|:-:|--:|---\n" + BODY.replace(",", "|"),
    "padded cells": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",b,", ',"b",').replace(",", ", "),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator under the header": HEADER + BODY.replace("\n", ",\n"),
    "widened ids": CLEAN.replace("17850,", "17850.0,").replace("12,", "12.0,"),
    "totals": CLEAN + "Total,3,8,\n",
    "exponents": CLEAN.replace("4.5", "4.5E+00"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_files_rows(saved, name):
    assert read(saved(VARIANTS[name])).to_frame().rows() == [
        ("12", "b", 0.5, 1709337600),
        ("17850", "b", 3, 1706745600),
        ("17850", "Zo\xeb", 4.5, 1706659200),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_accent_late_in_a_long_file(saved, small_blocks, encoding):
    text = "user,item\n" + "".join(f"{n},pen\n" for n in range(200)) + "".join(f"{n},caf\xe9\n" for n in range(200))
    assert read(saved(text.encode(encoding))).items.values.to_list() == ["pen", "caf\xe9"]


def test_utf_8_is_never_taken_for_another_encoding(saved):
    text = "row,a,b,c\nx,10.5,20,1000\ny,2,\u22125,2\nz,8,17.25,7\nw,9,20,1200\n"
    assert read_table(saved(text))[1, 2] == "\u22125"


def test_between_semicolons_points_in_ids_group_thousands(saved):
    assert read(saved("user;item\n1;7\n1;1.000\n1;2.571\n")).items.values.to_list() == ["7", "1000", "2571"]


def test_a_stray_quote_is_text_and_a_surplus_cell_is_an_error(saved):
    data = read(saved('user,item,rating\na,12" plate,4\nb,"Weird" Al,3\nc,"x, y",2\n'))
    assert data.to_frame()["item"].to_list() == ['12" plate', '"Weird" Al', "x, y"]
    with pytest.raises(PenchantError, match="line 3 has 4 fields"):
        read(saved("user,item,rating\na,x,4\na,y,4,5\na,z,4\n"))


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 18:30:00",
        "2024-01-31T18:30:00.250Z",
        "2024-02-01T00:00:00+05:30",
        "2024-01-31 13:30-0500",
        "2024/01/31 18:30",
        "31.01.2024 18:30",
        "31/1/24 18:30",
        "31-01-2024 18:30:00",
        "1/31/2024 6:30 PM",
        "31 Jan 2024 18:30",
        "31-JAN-24 18:30",
        "January 31st, 2024 at 6:30pm",
        "Wed, 31 Jan 2024 18:30:00 GMT",
        "Wed Jan 31 18:30:00 +0000 2024",
        "Wed Jan 31 18:30:00 2024",
        "Wed Jan 31 2024 19:30:00 GMT+0100 (Central European Standard Time)",
        "2024/01/31 7:30:00 PM GMT+1",
        "2024-01-31T19:30:00+01:00[Europe/Paris]",
        "31JAN2024:18:30:00",
        "20240131T183000Z",
        "20240131 18:30",
        "202401311830",
        "20240131183000",
        "1706725800",
        "1706725800.5",
        "1,706,725,800",
        "1706725800000",
        "1706725800000000000",
        "45322.7708333333",
    ],
)
def test_times_in_their_usual_spellings(text):
    moment = datetime(2024, 1, 31, 18, 30, tzinfo=UTC).timestamp()
    assert parse_times(pl.Series("time", [text, None, "n/a"])).to_list() == [moment, None, None]


@given(
    moments=st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)), max_size=8),
    date=st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y"]),
    clock=st.sampled_from([" %H:%M:%S", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
    zone=st.sampled_from([("", 0), ("Z", 0), (" UTC", 0), ("+05:30", 19_800), (" -0800", -28_800), ("+01", 3600)]),
)
def test_a_column_of_times_is_read_back(moments, date, clock, zone):
    moments = [*moments, datetime(2024, 1, 31, 0, 5)]
    expected = [moment.replace(microsecond=0, tzinfo=UTC).timestamp() - zone[1] for moment in moments]
    assert parse_times(pl.Series([moment.strftime(date + clock) + zone[0] for moment in moments])).to_list() == expected


@pytest.mark.parametrize("texts", [["0", "19700102"], ["0000-00-00 00:00:00", "1970-01-02 00:00:00"]])
def test_a_date_of_zeros_is_none(texts):
    assert parse_times(pl.Series("date", texts)).to_list() == [None, 86_400]


def test_dates_without_separators_never_pass_for_a_count_of_steps():
    with pytest.raises(PenchantError, match=r"31012024.*day or the month first"):
        parse_times(pl.Series("date", ["31012024", "01022024"]))


def test_a_short_year_among_long_ones_is_of_our_time():
    assert parse_times(pl.Series(["1/31/1970", "1/2/70"])).to_list() == [30 * 86_400, 86_400]


def test_a_date_and_a_time_of_day_in_two_columns(saved):
    data = read(saved("Date,Time,user,item\n1970-01-02,1:00 PM,a,x\n1970-01-02,,a,y\n"))
    assert data.to_frame()["time"].to_list() == [86_400 + 13 * 3600, 86_400]


def test_two_stray_quotes_swallow_no_rows(saved):
    data = read(saved('user\titem\trating\treview\n1\t2\t4\t"fine\n1\t3\t5\tok\n1\t4\t2\tbad"\n'))
    assert data.values.exact().tolist() == [4, 5, 2]


def test_small_numbers_are_the_datas_own_clock():
    assert parse_times(pl.Series("day", ["1", "31", "30000"])).to_list() == [1, 31, 30_000]
    assert (
        parse_times(pl.Series("date", [25_570])).to_list() == parse_times(pl.Series([19700102])).to_list() == [86_400]
    )


def test_day_and_month_are_never_guessed(saved):
    path = saved("user,item,date\na,x,01/01/1970\na,y,01/02/1970\n")
    with pytest.raises(PenchantError, match=r"line 3: '01/02/1970'.*--date-order dmy or --date-order mdy"):
        read(path)
    assert [read(path, date_order=order).time_span[1] // 86_400 for order in ("dmy", "mdy")] == [31, 1]


def test_short_years_that_may_come_first_are_never_guessed():
    texts = pl.Series(["24-01-05", "24-01-17", "24-02-28"])
    with pytest.raises(PenchantError, match="--date-order dmy or --date-order ymd"):
        parse_times(texts)
    assert parse_times(texts, date_order="ymd").equals(parse_times("20" + texts))


@pytest.mark.parametrize("texts", [["2024-02-30"], ["31/01/2024", "01/31/2024"], ["soon"], ["2024-01-01 25:00"]])
def test_an_impossible_time_is_an_error(texts):
    with pytest.raises(PenchantError, match="not a date or a time"):
        parse_times(pl.Series(texts))


@pytest.mark.parametrize(
    ("texts", "usual", "numbers"),
    [
        (["1,234", "5"], "point", [1234, 5]),
        (["1.234", "5"], "point", [1.234, 5]),
        (["1.234", "2,5"], "comma", [1234, 2.5]),
        (["1.234", "2.5"], "comma", [1.234, 2.5]),
        (["1,234.5", "1,000,000"], None, [1234.5, 1e6]),
        (["1\xa0234\xa0567,5", "0,125"], None, [1234567.5, 0.125]),
        (["\u22123", "(4)", "5-", " \uff16 ", "NA", "-"], None, [-3, -4, -5, 6, None, None]),
    ],
)
def test_numbers_in_their_usual_spellings(texts, usual, numbers):
    assert parse_numbers(pl.Series(texts), usual_decimal=usual).to_list() == numbers


@pytest.mark.parametrize(("text", "as_point", "as_comma"), [("1.200", 1.2, 1200), ("1,200", 1200, 1.2)])
def test_a_mark_that_could_be_either_is_never_guessed(saved, text, as_point, as_comma):
    path = saved(f"user;item;quantity\na;x;{text}\nb;x;1\n")
    with pytest.raises(PenchantError, match=r"line 2.*--decimal point or --decimal comma"):
        read(path)
    assert [read(path, decimal=mark).scale[1] for mark in ("point", "comma")] == [as_point, as_comma]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["17850.0", "85123A", "NULL"], ["17850", "85123A", None]),
        (["1.0", "1.1"], ["1.0", "1.1"]),
        (["Red\xa0mug", "pen\0\0"], ["Red mug", "pen"]),
        (["1", "1,000", "12,345"], ["1", "1000", "12345"]),
        (["1", "1.000"], ["1", "1.000"]),
        (["99999", "1e+05", "NA"], ["99999", "100000", None]),
        (["NA", "None", "ann", " "], ["NA", "None", "ann", None]),
        (["'@ann", "'tis", "007", "1E5"], ["@ann", "'tis", "007", "1E5"]),
    ],
)
def test_what_exports_do_to_ids_is_undone(written, meant):
    assert clean_ids(pl.Series(written)).to_list() == meant


def test_ids_that_a_spreadsheet_rounded_are_refused(saved):
    with pytest.raises(PenchantError, match=r"line 3: '9\.78044E\+12' in isbn was rounded"):
        read(saved("user,isbn\n1,0739432540\n1,9.78044E+12\n"))


def test_limits(saved):
    with pytest.raises(PenchantError, match="line longer than the limit of 4 MiB"):
        read(saved(b"user,item\n1," + b"x" * limits.LINE_BYTES + b"\n"))
    with pytest.raises(PenchantError, match=r"line 3.*longer than an id may be"):
        read(saved(f"user,item\n1,2\n1,{'x' * (limits.ID_BYTES + 1)}\n"))
    assert len(read(saved(f"user,item\n1,{'x' * limits.ID_BYTES}\n"))) == 1


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl", "data.json", "data.txt.gz"])
def test_every_reader_keeps_the_limits(saved, monkeypatch, name):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2000)
    row = {"item": 1, "text": "word " * 500}
    content = {"data.csv": f"item,text\n1,{row['text']}", "data.jsonl": json.dumps(row), "data.json": json.dumps([row])}
    path, data = saved(content.get(name) or gzip.compress(row["text"].encode()), name), read([(1, 1)])
    for reader in (
        read,
        penchant.text.index,
        lambda path: read(data, items=path),
        lambda path: read_history(path, data),
    ):
        with pytest.raises(PenchantError, match="the limit"):
            reader(path)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_and_a_format_there_is_not(tmp_path):
    def book_with(corner):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            pl.DataFrame({"user": [1], "item": [2]}).write_excel(book)
            book.worksheets()[0].write("XFD1048576", corner, book.add_format({"bold": True}))
        return tmp_path / "book.xlsx"

    assert len(read(book_with(None))) == 1
    with pytest.raises(PenchantError, match="column XFD or row 1,048,576"):
        read(book_with("x"))


def test_short_rows_under_a_long_header_are_refused(saved):
    header = ",".join(["user", "item", *(f"c{n}" for n in range(2000))])
    for text in (header + "\n1,2" * 10_000, json.dumps([{f"c{n}": 1} for n in range(4000)])):
        with pytest.raises(PenchantError, match="which nearly all its rows lack"):
            read(saved(text))


def test_a_file_that_unpacks_without_end_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1 << 16)
    content = b"1,1,1\n" * (1 << 18)
    with zipfile.ZipFile(path := saved("", "data.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv", content)
    with zipfile.ZipFile(nested := saved("", "nested.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv.gz", gzip.compress(content[:600]) * 2000)
    for packed in (path, nested, saved(gzip.compress(content), "data.gz")):
        with pytest.raises(PenchantError, match="unpacks to more than 200 times its size"):
            read(packed)


IDS = st.text("ab7 ,;\t\"'|\n\xe9", max_size=6).map(lambda text: f"x{text}0")


@given(
    table=st.dictionaries(st.tuples(IDS, IDS), st.integers(-20, 20).map(lambda n: n / 2), min_size=1, max_size=20),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_writes_is_read_back(table, separator, line_end, encoding, quoting):
    text = io.StringIO()
    rows = [(*pair, value) for pair, value in table.items()]
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
        [("user", "item", "rating"), *rows]
    )
    data = read(text.getvalue().encode(encoding), kind="ratings", zeros="rating")
    assert sorted(data.to_frame().rows()) == sorted(rows)


@given(position=st.integers(0, len(CLEAN)), removed=st.integers(0, 9), inserted=st.binary(max_size=4))
def test_a_damaged_file_gives_sound_data_or_a_message(position, removed, inserted):
    content = CLEAN.encode()
    try:
        read(content[:position] + inserted + content[position + removed :]).check()
    except PenchantError as error:
        assert "the upload" in str(error)  # noqa: PT017
