import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

from penchant import PenchantError, read

ROWS = pl.DataFrame({"user": [1, 1], "item": [1, 2], "rating": [5, 3]})
FLAGS = "|0|1" + "|0" * 6 + "|1" + "|0" * 10
HEAT = {"id": "1", "title": "Heat, The (1995)", "year": 1995, "genres": ["Action", "Drama"]}


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,"Heat, The (1995)",Action|Drama\n2,Up,(no genres listed)\n',
        "tconst\tprimaryTitle\tgenres\n1\tHeat, The (1995)\tAction,Drama\n2\tUp\t\\N\n",
        "id;title;genres\n1;Heat, The (1995);[{'id': 2, 'name': 'Action'}, {'name': 'Drama', 'id': 8}]\n2;Up;[]\n",
        "1::Heat, The (1995)::Action|Drama\n2::Up::\n",
        f"1|Heat, The (1995)|01-Jan-1995||http://x{FLAGS}\n2|Up||||1{'|0' * 18}\n",
        "Name\tID\tURL\tGenre\nHeat, The (1995)\t1.0\thttp://x\tAction, Drama\nUp\t2.0\thttp://y\t\n",
        '{"id": 1, "title": "Heat, The (1995)", "genres": ["Action", "Drama"]}\n{"id": 2, "title": "Up"}\n',
    ],
)
def test_layouts_of_a_catalogue(saved, text):
    first, second = read(ROWS, items=saved(text)).item_details.to_dicts()
    assert first == HEAT
    assert (second["title"], second["year"], second["genres"] or []) == ("Up", None, [])


def test_attributes_keep_their_names_and_numbers_become_numbers(saved):
    details = read(ROWS, items=saved("sku;description;price;ean\n1;Mug;2,50;0012\n2;Pot;10;9\n")).item_details
    assert details.to_dicts()[0] == {"id": "1", "title": "Mug", "price": 2.5, "ean": "0012"}


@pytest.mark.parametrize("text", ["1::F::25::10::01001\n", "1|25|F|10|01001\n"])
def test_movielens_users(saved, text):
    attributes = read(ROWS, users=saved(text)).user_attributes.table
    assert attributes.to_dicts() == [{"id": "1", "gender": "F", "age": 25, "occupation": "10", "zip": "01001"}]


def test_a_catalogue_that_lacks_items_says_so():
    assert read(ROWS, items={1: "Heat"}).titles.to_list() == ["Heat", None]
    assert "lacks 2 of the 2 items" in read(ROWS, items=pl.DataFrame({"id": ["tt1"], "title": ["Heat"]})).notices[0]


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A stand-in on loopback that serves one whole set and one that is cut short. Gives the paths asked for."""
    buffer, asked = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("set/README.txt", "Terms.")
        archive.writestr("set/tags.csv", "userId,movieId,tag\n1,1,long\n")
        archive.writestr("set/ratings.csv", "userId,movieId,rating,timestamp\n1,1,4.0,964982703\n")
        archive.writestr("set/movies.csv", 'movieId,title,genres\n1,"Heat, The (1995)",Action|Drama\n')
        archive.writestr("set/links.csv", "movieId,imdbId\n1,0113277\n")
    contents = {"/ml-latest-small.zip": buffer.getvalue(), "/ml-1m.zip": buffer.getvalue()[:100]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in contents else 404)
            self.end_headers()
            self.wfile.write(contents.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PENCHANT_MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PENCHANT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        yield asked
        server.shutdown()


def test_a_public_set_is_fetched_once_with_its_terms_and_catalogue(publisher, caplog):
    for _ in range(2):
        assert read("movielens-small").item_details.to_dicts() == [HEAT | {"imdbId": "0113277"}]
    assert publisher == ["/ml-latest-small.zip"]
    assert "commercial use" in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [("movielens-1m", "not a whole zip"), ("movielens-10m", "Not Found"), ("movielens-smal", "Did you mean")],
)
def test_a_failed_download_leaves_nothing_in_the_cache(publisher, tmp_path, name, message):
    with pytest.raises(PenchantError, match=message):
        read(name)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("folder", "kind", "users", "items", "rows", "titled"),
    [
        ("ml-100k", "ratings", 943, 1682, 100_000, 1682),
        ("ml-1m", "ratings", 6040, 3706, 1_000_209, 3706),
        ("ml-latest-small", "ratings", 610, 9724, 100_836, 9724),
        ("movietweetings", "ratings", 16_554, 10_506, 100_000, 10_506),
        ("lastfm", "implicit", 1892, 17_632, 92_834, 17_632),
        ("online-retail", "implicit", 4372, 4070, 265_220, 3958),
        ("netflix-format", "ratings", 38_152, 20, 42_813, 20),
    ],
)
def test_public_data_loads_with_no_options(real_data, folder, kind, users, items, rows, titled):
    data = read(real_data / folder)
    assert (data.kind, *data.shape, len(data), data.titles.count()) == (kind, users, items, rows, titled)


def test_book_crossing_needs_to_be_told_what_zero_means(real_data):
    with pytest.raises(PenchantError, match="62% of the ratings are 0"):
        read(real_data / "book-crossing")
    data = read(real_data / "book-crossing", zeros="unrated")
    assert (len(data.users), len(data) + len(data.unrated.columns)) == (4287, 39_268)


@pytest.mark.parametrize("last", ["Drama", "1995"])
def test_an_unquoted_comma_in_a_title_is_refused_where_no_header_shows_it(saved, last):
    text = "".join(f"{item},Film {item} (1995),{last}\n" for item in range(2, 9)) + f"1,Heat, The (1995),{last}\n"
    with pytest.raises(PenchantError, match=r"line 8.*quotes"):
        read(ROWS, items=saved(text))
    assert read(ROWS, items=saved(text.replace("Heat, The (1995)", '"Heat, The (1995)"'))).titles[0] == HEAT["title"]
