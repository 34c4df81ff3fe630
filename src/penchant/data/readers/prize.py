"""The Netflix Prize's files, in which a line such as `17:` names the movie of the lines below it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from penchant.data.ids import as_integers
from penchant.data.readers.delimited import Layout, parse_block
from penchant.data.readers.header import Header
from penchant.data.readers.parts import Part, is_blank_row
from penchant.data.readers.streams import BLOCK_BYTES
from penchant.errors import DataError

_START = re.compile(rb"(?:\s*\d+: *\n)+\s*(\d[^\n]*)?")
_COLUMNS = {1: ["user"], 2: ["user", "date"], 3: ["user", "rating", "date"]}
_NUMERIC: dict[str, type[pl.DataType]] = {"user": pl.Int64, "rating": pl.Float64}
_MARK = "mark"
_LINE_END = re.compile(rb" *\n")

Block = tuple[str, bytes]
"""The name of a file, and some of its lines."""


def is_prize_format(block: bytes) -> bool:
    return bool(_START.match(block[:1000]))


def prize_parts(blocks: Iterable[Block], source: str) -> Iterator[Part]:
    """Training, qualifying or probe rows. The training set's thousands of small files are parsed many at a time."""
    layout, movie = None, None
    lines_before: dict[str, int] = {}
    for group in _grouped(blocks):
        text = b"".join(block for _, block in group)
        layout = layout or _layout(text, source)
        name = group[0][0]
        first_line = lines_before.get(name, 0) + 1
        frame = parse_block(_marked(text, layout), replace(layout, source=name), first_line, _NUMERIC)
        origins, row = [], 0
        for name, block in group:
            count = len(frame) if len(group) == 1 else block.count(b"\n")
            origins.append((row, name, lines_before.get(name, 0) + 1))
            row, lines_before = row + count, {name: lines_before.get(name, 0) + count}
        part, movie = _with_movies(Part(frame, source, partial(_locate, origins), usual_decimal="point"), movie)
        yield part


def _grouped(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    group, size = [], 0
    for block in blocks:
        group.append(block)
        size += len(block[1])
        if size >= BLOCK_BYTES // 2:
            yield group
            group, size = [], 0
    if group:
        yield group


def _layout(text: bytes, source: str) -> Layout:
    start = _START.match(text)
    width = start[1].count(b",") + 1 if start and start[1] else 3
    if not start or width not in _COLUMNS:
        raise DataError(f"{source} is not in the Prize's format: a line such as 17: and then user,rating,date lines.")
    return Layout(source, ",", Header([*_COLUMNS[width], _MARK], 0, True, ()))


def _marked(text: bytes, layout: Layout) -> bytes:
    """With each movie's colon moved to a column of its own, so that the first column holds only numbers."""
    first, *pieces = text.split(b":")
    padding = b"," * (len(layout.header.names) - 1)
    colons = (padding + b":" if _LINE_END.match(piece) else b":" for piece in pieces)
    return b"".join([first, *chain.from_iterable(zip(colons, pieces, strict=True))])


def _with_movies(part: Part, movie: str | None) -> tuple[Part, str | None]:
    """The rows under the movies' lines, with an `item` column, and the last movie named."""
    marks = part.frame[_MARK]
    names_movie = marks.is_not_null()
    if not marks.drop_nulls().str.starts_with(":").all():
        row = (~marks.str.starts_with(":")).arg_true()[0]
        raise DataError(f"{part.locate(row)} has more fields than the Prize's format has.")
    named = part.frame["user"].filter(names_movie).cast(pl.String)
    movies = pl.concat([pl.Series([movie], dtype=pl.String), named])
    integers = as_integers(movies)
    items = (movies if integers is None else integers).gather(names_movie.cum_sum())
    frame = part.frame.drop(_MARK).insert_column(1, items.rename("item"))
    is_row = ~names_movie
    if frame["user"].has_nulls() or frame["user"].dtype == pl.String:
        is_row &= ~is_blank_row(frame.drop("item"))
    return replace(part, frame=frame).keep(is_row), movies[-1]


def _locate(origins: list[tuple[int, str, int]], row: int) -> str:
    first_row, name, first_line = origins[bisect_right(origins, row, key=lambda origin: origin[0]) - 1]
    return f"{name}, line {first_line + row - first_row:,}"
