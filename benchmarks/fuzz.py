"""Feed damaged files and conditions to the parsers. Any failure but a PenchantError is a fault.

    python benchmarks/fuzz.py --seconds 600

A case depends on its number alone, so `--first N --seconds 0` runs case N again.
"""

import argparse
import logging
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

import polars as pl

import penchant
from penchant.data.filters import allowed_items
from penchant.data.histories import read_history
from penchant.data.item_lists import read_item_list
from penchant.data.read import read_pairs
from penchant.data.readers.catalogues import read_catalogue
from penchant.data.readers.matrices import read_matrix
from penchant.data.readers.numbers import parse_numbers
from penchant.data.readers.times import parse_times
from penchant.data.titles import find_item
from penchant.text.collection import read_collection
from penchant.text.judgements import read_judgements

TABLES = (
    "user,item,rating,date\n1,10,4.5,2024-01-31\n2,Zoë,3,2024-02-01\n2,10,1,2024-02-03\n",
    'Export\n\nUser ID;Movie;Stars;Date;Time\n1.000;"a; b";4,5;31.01.24;6:30 PM\n7;c;1;01.02.24;\nTotal;;5,5;;\n',
    "1::10::5::978300760\n1::20::3::978300761\n2::10::4::978300762\n",
    "1\t10\t5\n1\t20\t-1\n2\t10\t0\n",
    "1  10  5\n2  20  3\n",
    'Invoice,StockCode,Description,Quantity,InvoiceDate,CustomerID\n1,A,7" MUG,2,12/31/2010 8:26,7.0\nC2,A,,(1),,\n',
    ",10,20,Up\nann,5,?,0\nbob,,4,-\n",
    '{"user": 1, "item": "a", "rating": 4, "tags": ["x"]}\n{"user": 2, "item": "b", "rating": null}\n',
    '[{"user": 1, "item": 2, "value": 3},\n {"user": 2, "item": 2, "time": "2024-01-31"}]',
)
PRIZE = ("1:\n30,3,2005-09-06\n26,5,2005-05-13\n2:\n30,4,2005-10-19\n", "1:\n30\n26\n10:\n30\n", "1:\n30,2005-09-06\n")
CATALOGUES = (
    'id,title,genres,year,price\n1,Heat (1995),Crime|Drama,1995,$3.50\n2,"Matrix, The (1999)",Sci-Fi,,4\n',
    "1,2003,Up, Up, and Away\n2,NULL,Café\n",
    "1::Heat (1995)::Crime\n2::Up (2009)::\n",
    '{"id": 1, "title": "Heat", "genres": ["Crime"], "size": {"w": 1}}\n',
)
HISTORIES = (
    "Heat (1995), 4\nThe Matrix - 9/10\nHeat: ★★★½\n",
    "Date,Name,Year,Letterboxd URI,Rating\n2024-01-02,The Matrix,1999,x,4.5\n",
    "Const,Your Rating,Title,Title Type,Year\ntt0133093,8,Heat,Movie,1995\n",
    "item,Rating (1-10),date\n1,5,2024-01-31\n2,,\n",
    "me,1,5\nme,2,2\n",
)
TEXTS = (
    ".I 1\n.T\nCars\n.W\nThe car has wheels.\n.I 2\n.W\nBread is baked.\n",
    'id,title,text\n1,Cars,"The car, with its four wheels."\n2,Bread,Bread is baked in an oven.\n',
    "a\tThe car has wheels.\nb\tBread is baked.\n",
    "term,d1,d2\ncar,2,0\nbread,0,3\n",
)
TIMES = ("2024-01-31T18:30:00.25+05:30\n2024-02-01", "1/31/2024 6:30 PM\n1/2/2024 1:05 AM", "Wed, 31 Jan 24", "45322.5")
PIECES = (
    *",;\t|\"'\n\r :.-+/\\()[]{}#*?=<>^$%\0\ufeff\u00a0\u2212\uff11\u0663\u00b2½★é09eT",
    *("::", '""', "\n\n", "sep=;\n", "NaN", "inf", "1e400", "9" * 25, "1,234", "null", "user", "item", "rating", "id"),
    *("year", "title", "genres", "time", "2024-02-30", "31/01/2024", "\n.I 1\n", "17:\n", "\\ud800", "[[", "/0"),
)
DATA = penchant.read([(1, 1, 1), (1, 2, 5), (2, 1, 3)], items=CATALOGUES[0].encode())
OPTIONS = (
    *({}, {}, {}, {"kind": "implicit"}, {"kind": "ratings"}, {"zeros": "unrated"}, {"unrated": -1}, {"grid": True}),
    *({"decimal": "comma"}, {"date_order": "ymd"}, {"value_column": 2}, {"time_column": 3}, {"exclude_items": ["10"]}),
)

Parser = Callable[[Any, random.Random], object]
FILES: dict[str, tuple[tuple[str, ...], Parser]] = {
    "tables": (TABLES, lambda file, rng: penchant.read(file, **rng.choice(OPTIONS)).check()),
    "pairs": (TABLES + PRIZE, lambda file, _: read_pairs(file)),
    "prize": (PRIZE, lambda file, _: penchant.read(file).check()),
    "catalogues": (CATALOGUES, lambda file, rng: read_catalogue(file, rng.choice(["item", "user"]), [])),
    "histories": (HISTORIES, lambda file, _: read_history(file, DATA).check()),
    "item lists": (("sku,stock\n1,3\n2,no\n", "POST\n22423.0\n", "1, 2, 3\n"), lambda file, _: read_item_list(file)),
    "matrices": (("row,a,b\nx,1,2.5\ny,,4\n", "1 2\n3 4\n"), lambda file, _: read_matrix(file)),
    "collections": (TEXTS, lambda file, _: read_collection(file).numbered()),
    "judgements": (("1 0 13 1\n1\t0 14 0\n", "query,document,grade\n1,a,2\n"), lambda file, _: read_judgements(file)),
}
WORDS: dict[str, tuple[tuple[str, ...], Parser]] = {
    "times": (TIMES, lambda text, _: parse_times(pl.Series(text.split("\n")))),
    "numbers": (
        ("1,234.5\n(3)\n5-", "1.234,5\n2e3", "1 234"),
        lambda text, _: parse_numbers(pl.Series(text.split("\n"))),
    ),
    "conditions": (
        ("genre=Crime|Drama", "year>=1990", "title!=Up"),
        lambda text, _: allowed_items(DATA, None, None, text),
    ),
    "titles": (("The Matrix (1999)", "Heat, 1995", "tt0133093"), lambda text, _: find_item(DATA, text)),
}


def damaged(samples: tuple[str, ...], rng: random.Random) -> str:
    text = rng.choice(samples)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start, other = rng.randint(0, len(text)), rng.choice(samples)
        copied = other[rng.randrange(len(other)) :][: rng.randint(1, 30)]
        put = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", copied])
        if rng.random() < 0.1 and text:
            text = text.replace(rng.choice(text), put[:3])
        else:
            text = text[:start] + put + text[start + rng.choice([0, 0, 1, 2, 10, 1000]) :]
    return text


def case(number: int) -> tuple[str, Any, Callable[[], object]]:
    rng = random.Random(number)
    name = rng.choice([*FILES, *WORDS, "tables", "tables", "histories"])
    samples, parser = (FILES | WORDS)[name]
    text = damaged(samples, rng)
    given = text.encode(rng.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace") if name in FILES else text
    return name, given, lambda: parser(given, rng)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seconds", type=float, default=600, help="of processor time")
    options.add_argument("--first", type=int, default=0, help="the number of the first case")
    arguments = options.parse_args()
    logging.getLogger("penchant").setLevel(logging.ERROR)
    warnings.simplefilter("error")
    outcomes, places, began = Counter[str](), set(), time.process_time()
    for number in count(arguments.first):
        name, given, parse = case(number)
        try:
            parse()
            outcomes["read"] += 1
        except penchant.PenchantError:
            outcomes["refused"] += 1
        except (Exception, pl.exceptions.PanicException) as error:
            outcomes["faults"] += 1
            last = [frame for frame in traceback.extract_tb(error.__traceback__) if "penchant" in frame.filename][-1:]
            if (place := "".join(f"{frame.filename}:{frame.lineno}" for frame in last)) not in places:
                places.add(place)
                print(f"case {number}, {name}: {given!r}\n  {place}: {error!r:.200}", flush=True)
        if time.process_time() - began >= arguments.seconds:
            break
    print(f"cases {arguments.first} to {number}: {dict(outcomes)}")
    sys.exit(bool(outcomes["faults"]))


if __name__ == "__main__":
    main()
