import gzip
import io
import zipfile

import polars as pl
import pytest
from fastapi.testclient import TestClient

from penchant import PenchantError
from penchant.contest.submissions import most_bytes, read_submission

PAIRS = pl.DataFrame({"user": [1, 2, 1001, 4], "item": [7, 7, 8, 10]})
VALUES = [3.125, 4.375, 1.625, 2.875]
CSV = "user,item,prediction\n1,7,3.125\n2,7,4.375\n1001,8,1.625\n4,10,2.875\n"
PRIZE = "7:\n3.125\n4.375\n8:\n1.625\n10:\n2.875\n"


def read(content):
    return read_submission(content.encode() if isinstance(content, str) else content, "f", PAIRS, (1, 5)).tolist()


def zipped(text):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mine.txt", text)
    return stream.getvalue()


SAVINGS = {
    "clean": str,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands points": lambda text: text.replace(",", ";").replace(".", ",").replace("1001", "1.001"),
    "tabs in utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.split()),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + ",,\n",
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "no last line break": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": zipped,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("text", [CSV, CSV.partition("\n")[2], PRIZE], ids=["csv", "no header", "prize"])
def test_a_file_reads_alike_however_it_was_saved(text, saving):
    assert read(SAVINGS[saving](text)) == VALUES


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_json", "write_excel"])
def test_columns_are_found_by_name_in_any_table(writer):
    table = PAIRS.select(Rating=pl.Series(VALUES), time=5, movieId="item", userId=pl.col("user").cast(float))
    getattr(table, writer)(stream := io.BytesIO())
    assert read(stream.getvalue()) == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("2,7,4.375\n", ""), "f, line 3: expected user 2 and item 7 here. A row is missing"),
        (CSV.replace("4,10,2.875\n", ""), "f, line 4: the file ends after 3 of 4 rows"),
        (CSV.replace("2,7,", "1,7,3\n2,7,"), "f, line 3: expected user 2 and item 7 here. There is an extra row"),
        (CSV + "\n5,10,3\n", "f, line 7: this row is extra"),
        (CSV.replace("1,7,3.125\n2,7,", "2,7,3.125\n1,7,"), "f, line 2: expected user 1 and item 7 here. The order"),
        (CSV.replace("1001", "x"), "f, line 4: expected user 1001"),
        (CSV.replace("1.625", "NaN"), "f, line 4: 'nan' is not a finite number"),
        (CSV.replace("1.625", "-inf"), "f, line 4: '-inf' is not a finite number"),
        (CSV.replace("1.625", "yes"), "f, line 4: 'yes' is not a finite number"),
        (CSV.replace("1.625", ""), "f, line 4: a blank is not a finite number"),
        (CSV.replace("1.625", "1,625"), "f, line 4 has 4 fields"),
        (CSV.replace("1.625", "1625"), "f, line 4: '1625.0' is far outside the scale, 1 to 5"),
        (CSV.replace("prediction", "time"), "f needs the columns user, item and prediction"),
        ("3\n4\n2\n3\n", "f needs the columns"),
        ("user,item,prediction\n", "f has no predictions"),
        ("", "f is empty"),
        (PRIZE.replace("4.375\n", ""), "f, line 4: expected item 7 here. A row is missing"),
        (PRIZE.replace("10:", "9:"), "f, line 7: expected item 10"),
        (PRIZE.replace("1.625", "nan"), "f, line 5: 'nan' is not a finite number"),
        (PRIZE + "3\n", "f, line 8: this row is extra"),
        (gzip.compress(CSV.encode())[:-9], "cut short"),
        (CSV + " " * most_bytes(4), "f is too large"),
        (gzip.compress(CSV.encode() + b"\n" * most_bytes(4)), "f is too large"),
        ("user,item,prediction" + ",x" * 1000 + "\n" * 1000, "f is too large"),
    ],
    ids=lambda value: "" if len(value) > 70 or isinstance(value, bytes) else None,
)
def test_a_malformed_file_is_refused_with_its_line(content, message):
    with pytest.raises(PenchantError) as refusal:
        read(content)
    assert message in str(refusal.value)


def test_the_prizes_file_keeps_its_place_from_block_to_block(monkeypatch):
    monkeypatch.setattr("penchant.data.readers.streams.BLOCK_BYTES", 4)
    assert read(PRIZE) == VALUES
    with pytest.raises(PenchantError, match="f, line 7: 'x'"):
        read(PRIZE.replace("2.875", "x"))


def test_a_refused_file_does_not_use_up_the_day(prize, http, scoring):
    contest = prize()
    server, file = http(contest), scoring(contest, 0.9)
    server.headers["Authorization"] = f"Bearer {contest.register('a')['token']}"
    assert server.post("/v1/submissions", content=file + b"1,1,1\n").json()["detail"].count("line 14") == 1
    assert server.post("/v1/submissions", content=file + b" " * contest.most_bytes).status_code == 413
    assert server.post("/v1/submissions", files={"file": ("mine.csv", file)}).json()["quiz"] == 0.9


def test_an_abandoned_upload_is_no_error_and_does_not_use_up_the_day(prize, http):
    contest = prize()
    token, app = contest.register("a")["token"], http(contest).app

    async def hanging_up(scope, _receive, send):
        async def gone():
            return {"type": "http.disconnect"}

        await app(scope, gone, send)

    answer = TestClient(hanging_up, "http://localhost").post(
        "/v1/submissions", content=b"user,item", headers={"Authorization": f"Bearer {token}"}
    )
    assert answer.status_code == 400
    assert contest.standings().next_turn("a") is None
