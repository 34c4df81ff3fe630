"""The Prize's blocks of rows under `17:`, written from frames, and its prediction file, read back."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from penchant.data.readers.delimited import locate_line
from penchant.data.readers.parts import Part

_START = re.compile(rb'[\s",;]*\d+:[ \t",;]*\n')
_PADDING = ' \t",;'
"""What a spreadsheet leaves around a line of one cell."""


def prize_text(rows: pl.DataFrame) -> bytes:
    """Every column but `item`, with a heading wherever the item changes."""
    item = pl.col("item").cast(pl.String)
    heading = pl.when(item.ne_missing(item.shift())).then(item + ":\n").otherwise(pl.lit(""))
    first, *others = rows.drop("item").columns
    lines = rows.select((heading + pl.col(first).cast(pl.String)).alias(first), *others)
    return lines.write_csv(include_header=False, quote_style="never").encode()


def is_prediction_file(start: bytes) -> bool:
    return bool(_START.match(start[:1000]))


def prediction_parts(blocks: Iterable[bytes], name: str) -> Iterator[Part]:
    """`item` and `prediction`, as text, from blocks of whole lines."""
    first_line, item = 1, None
    for block in blocks:
        lines = pl.Series("prediction", [block.decode()]).str.split("\n")[0].head(-1).str.strip_chars(_PADDING)
        is_heading = lines.str.ends_with(":")
        named = pl.concat([pl.Series([item], dtype=pl.String), lines.filter(is_heading).str.head(-1)])
        frame = pl.DataFrame({"item": named.gather(is_heading.cum_sum()), "prediction": lines})
        yield Part(frame, name, partial(locate_line, name, first_line, frame)).keep(~is_heading & (lines != ""))
        first_line, item = first_line + len(lines), named[-1]
