import logging

import numpy as np
import polars as pl
import pytest

import penchant
from penchant.data.histories import read_history
from penchant.data.titles import find_item, match_item, search_titles

TITLES = {
    "1": "Matrix, The (1999)",
    "2": "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "3": "Heat (1995)",
    "4": "Heat (1972)",
    "5": "Seven (a.k.a. Se7en) (1995)",
    "6": "300 (2007)",
    "7": "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "8": "Kill Bill: Vol. 1 (2003)",
    "9": "Godfather: Part II, The (1974)",
    "10": "Blade Runner 2049 (2017)",
    "11": "Good, the Bad and the Ugly, The (1966)",
    "12": "Ørnens øje (1997)",
    "13": "(500) Days of Summer (2009)",
    "14": "Avventura, L' (1960)",
    "300": "Quiz Show (1994)",
}
LINKS = pl.DataFrame({"item": ["1", "3"], "imdbId": ["0133093", "0113277"]})


def films(low=1, high=5, **options):
    rows = [(user, item, rating) for user, rating in (("a", low), ("b", high)) for item in TITLES]
    catalogue = pl.DataFrame({"item": [*TITLES, "99"], "title": [*TITLES.values(), "Unseen (2020)"]})
    frame = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    return penchant.read(frame, items=catalogue.join(LINKS, on="item", how="left"), **options)


DATA = films()


def history(source, data=DATA):
    return {item: value for _, item, value, *_ in read_history(source, data).to_frame().rows()}


@pytest.mark.parametrize(
    ("typed", "item"),
    [
        ("The Matrix", "1"),
        ("matrix", "1"),
        ("The Matrix 1999", "1"),
        ("The Matrix (2000)", "1"),
        ("tt0133093", "1"),
        ("Amélie", "2"),
        ("Le Fabuleux Destin d'Amelie Poulain (2001)", "2"),
        ("Heat (1996)", "3"),
        ("Heat, 1972", "4"),
        ("Se7en", "5"),
        ("300 (2006)", "6"),
        ("The Empire Strikes Back (1980)", "7"),
        ("Star Wars: The Empire Strikes Back (1980)", "7"),
        ("Kill Bill: Volume 1 (2003)", "8"),
        ("The Godfather Part II", "9"),
        ("Godfather 2", "9"),
        ("Blade Runner 2049", "10"),
        ("The Good, the Bad & the Ugly", "11"),
        ("Ornens oje", "12"),
        ("500 Days of Summer", "13"),
        ("L'Avventura", "14"),
    ],
)
def test_titles_are_found_however_they_are_written(typed, item):
    assert DATA.items.text[find_item(DATA, typed)] == item
    assert match_item(DATA, typed) == find_item(DATA, typed)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("The Matrix (2001)", r"Did you mean 'Matrix, The \(1999\)'"),
        ("The Matirx", r"Did you mean 'Matrix, The \(1999\)'"),
        ("Heat", "Several items.*1995.*1972|Several items.*1972.*1995"),
        ("Kill Bill: Vol. 2 (2003)", "knows no item"),
        ("Unseen", "Nobody has rated"),
        ("zq", "knows no item"),
        (77, "knows no item '77'.$"),
    ],
)
def test_doubtful_titles_are_refused(typed, message):
    with pytest.raises(penchant.PenchantError, match=message):
        find_item(DATA, typed)
    assert match_item(DATA, typed) == -1


def test_an_id_that_is_also_a_title_is_pointed_out(caplog):
    assert DATA.items.text[find_item(DATA, "300")] == "300"
    assert "both an id and a title" in caplog.text
    assert "300 (2007)" in caplog.text


def test_search_takes_the_starts_of_words():
    assert [DATA.items.text[at] for at in search_titles(DATA, "poul AMÉ")] == ["2"]


def test_letterboxd(caplog):
    export = (
        "Date,Name,Year,Letterboxd URI,Rating\n2024-01-02,The Matrix,1999,https://boxd.it/a,4.5\n"
        "2024-01-02,300,2006,https://boxd.it/b,0.5\n2024-01-03,Heat,1986,https://boxd.it/c,3\n"
    )
    assert history(export.encode()) == {"1": 4.5, "6": 1}
    assert "Not matched: Heat (1986)" in caplog.text
    assert history(export.encode(), films(0, 10)) == {"1": 9, "6": 1}
    assert history(export.encode(), films(-10, 10)) == pytest.approx({"1": 70 / 9, "6": -10})
    guest = read_history(export.encode(), films(kind="implicit"))
    assert (guest.to_frame()["item"].to_list(), len(guest.unrated.columns)) == (["1"], 1)


def test_imdb():
    export = (
        "Const,Your Rating,Date Rated,Title,Original Title,Title Type,IMDb Rating,Year\n"
        "tt0133093,8,2024-01-02,Matriks,Matriks,Movie,8.7,1999\n"
        "tt0114369,10,2024-01-02,Sieben,Se7en,Movie,8.6,1995\n"
        "tt0000009,2,2024-01-02,Quiz Show,Quiz Show,TV Episode,7,1994\n"
    )
    assert history(export.encode()) == {"1": 4, "5": 5}


@pytest.mark.parametrize(
    "source",
    [
        {1: 5, "3": 2},
        {"The Matrix": 5, "Heat (1995)": "2"},
        [("The Matrix", 5), ("Heat (1995)", 2)],
        [("The Matrix", 1999, 5), ("Heat", 1995, 2)],
        pl.DataFrame({"user": [7, 7], "item": [1, 3], "rating": [5, 2]}),
        b"item,rating\n1,5\n3,2\n",
        b"1,5\n3,2\n",
        b"1.0,5.0\n3.0,2.0\n",
        b"1,5,1700000000\n3,2,1700000001\n",
        b"me,1,5\nme,3,2\n",
        b"7\t1\t5\t881250949\n7\t3\t2\t881250950\n",
        b"title,rating\nMatrix, The (1999),5\nHeat (1995),2\n",
        b'"Matrix, The (1999)",5\n"Heat (1995)",2\n',
        b"Matrix, The (1999),5\nHeat (1995),2\n",
        b"The Matrix;1999;5,0\r\nHeat;1995;2,0\r\n",
        b"The Matrix 5\nHeat (1995) 2\n",
        b"The Matrix,5,2024-01-01\nHeat (1995),2,2024-01-02\n",
        b"film;note\nThe Matrix;5\nHeat (1995);2\n",
        b"The Matrix (5/5)\nHeat (1995) [2]\n",
        b"1. The Matrix 5 stars\n2. Heat (1995) - 2\n",
        b"The Matrix: 5,0\nHeat (1995), 2,0\n",
        "The Matrix ★★★★★\nHeat (1995) ★★☆☆☆\n".encode(),
        ("The Matrix " + "\u2b50\ufe0f" * 5 + "\nHeat (1995) " + "\u2b50\ufe0f" * 2).encode(),
        "title,stars\nThe Matrix,★★★★★\nHeat (1995),★★☆☆☆\n".encode(),
        b"movie_id,imdb_id,rating,average_rating,title\n1,0133093,5.0,4.2,The Matrix\n3,0113277,2.0,3.9,Heat\n",
        b"Title,Rating,Your Rating\nThe Matrix,4.2,5\nHeat (1995),3.9,2\n",
        b"Movie Id,Title,My Rating\n2,The Matrix,5\n5,Heat (1995),2\n",
        b"The Matrix - 10/10\nHeat (1995) 4/10\n",
        "The Matrix: ★★★★★\nHeat (1995): ★★\n".encode("utf-16"),
        b"Film,Year,Rating (1-10)\nThe Matrix,1999,10\nHeat,1995,4\n",
        b"title,rating,date\nThe Matrix,5,2024-02-01\nThe Matrix,1,2020-01-01\nHeat (1995),2,2024-02-01\n",
    ],
)
def test_every_form_gives_the_same_history(source):
    assert history(source) == {"1": 5, "3": 2}


@pytest.mark.parametrize(
    "source",
    [[1, 6], b"[1, 6]", b'["The Matrix", "300"]', ["The Matrix", "300"], b"1\n6\n", b"Matrix, The (1999)\n300\n"],
)
def test_an_item_that_is_merely_named_is_liked(source):
    assert history(source) == {"1": 5, "6": 5}


def test_the_numbers_of_sequels_are_no_ratings():
    assert history(b"The Godfather 2\nKill Bill Vol 1\n") == {"9": 5, "8": 5}


def test_opinions_in_words_are_pointed_out(caplog):
    assert history(b"Title,Opinion\nThe Matrix,hated\n") == {"1": 5}
    assert "every item counts as liked" in caplog.text


def test_ratings_out_of_ten_are_converted_with_a_notice(caplog):
    with caplog.at_level(logging.WARNING):
        assert history({1: 10, 3: 8, 5: 4}) == {"1": 5, "3": 4, "5": 2}
    assert "out of 10" in caplog.text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({1: 45, 3: 4, 5: 4}, "45 is outside"),
        ({1: np.inf}, "not a finite number"),
        (b"title,rating\nHeat (1995),4\nThe Matrix,five\n", "line 3.*five"),
        (b"title,rating\nNo Such Film,4\n", "Nothing in .* matches"),
        (b"user,item,rating\na,1,4\nb,3,4\n", "2 users"),
        (b"title,rating\n", "no rows"),
        (b"item,rating,date\n1,4,01/02/2024\n", "line 2.*day or the month first. Write dates like"),
        ({}, "empty"),
        ("Heat (1995): 9/\uff110\n".encode(), "not a number"),
        (b"# to do\n", "no rows"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(penchant.PenchantError, match=message):
        read_history(source, DATA)


def test_movielens_titles_in_their_everyday_form(real_data):
    data = penchant.read(real_data / "ml-latest-small")
    wanted = {"The Matrix (1999)": "2571", "Star Wars (1977)": "260", "Léon: The Professional (1994)": "293"}
    wanted |= {"WALL·E (2008)": "60069", "12 Monkeys (1995)": "32", "Spirited Away (2001)": "5618"}
    assert {title: data.items.text[find_item(data, title)] for title in wanted} == wanted


def test_among_ids_a_number_is_never_a_title(caplog):
    assert history({300: 5, 777: 4, 778: 4}) == {"300": 5}
    without_quiz_show = penchant.read(DATA, exclude_items=["300"])
    assert history({1: 5, 300: 4}, without_quiz_show) == {"1": 5}
    assert "Not matched: 300" in caplog.text
    assert match_item(without_quiz_show, "300") == -1
