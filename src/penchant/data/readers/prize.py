"""The Netflix Prize's files, in which a line such as `17:` names the movie of the lines below it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from penchant.data.readers.delimited import Layout, parse_block
from penchant.data.readers.header import Header
from penchant.data.readers.parts import Part
from penchant.data.readers.streams import BLOCK_BYTES
from penchant.errors import DataError

_START = re.compile(rb"(?:\s*\d+: *\n)+\s*(\d[^\n]*)?")
_COLUMNS = {1: ["user"], 2: ["user", "date"], 3: ["user", "rating", "date"]}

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
        frame = parse_block(text, replace(layout, source=name), lines_before.get(name, 0) + 1, set())
        origins, row = [], 0
        for name, block in group:
            count = len(frame) if len(group) == 1 else block.count(b"\n")
            origins.append((row, name, lines_before.get(name, 0) + 1))
            row, lines_before = row + count, {name: lines_before.get(name, 0) + count}
        frame, movie = _with_movies(frame, movie)
        yield Part(frame, source, partial(_locate, origins), usual_decimal="point").keep(frame["item"].is_not_null())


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
    return Layout(source, ",", Header(_COLUMNS[width], 0, True, ()))


def _with_movies(frame: pl.DataFrame, movie: str | None) -> tuple[pl.DataFrame, str | None]:
    """The rows with an `item` column, which is null on the lines that name a movie, and the last movie named."""
    users = frame["user"]
    names_movie = users.str.strip_chars_end().str.ends_with(":").fill_null(False)
    movies = pl.concat([pl.Series([movie], dtype=pl.String), users.filter(names_movie).str.strip_chars(" \t:")])
    items = movies.gather(names_movie.cum_sum().set(names_movie, None))  # type: ignore[arg-type]
    return frame.insert_column(1, items.rename("item")), movies[-1]


def _locate(origins: list[tuple[int, str, int]], row: int) -> str:
    first_row, name, first_line = origins[bisect_right(origins, row, key=lambda origin: origin[0]) - 1]
    return f"{name}, line {first_line + row - first_row:,}"
