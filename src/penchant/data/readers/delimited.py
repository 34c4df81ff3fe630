"""Delimited text: its separator and header are found here, and its rows are parsed by Polars."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
import polars as pl

from penchant.data.readers import limits
from penchant.data.readers.header import SAMPLE_ROWS, Header, Row, find_header, is_numeric, named_row, usual_width
from penchant.data.readers.parts import DecimalMark, Hints, Part
from penchant.errors import DataError
from penchant.threads import over_spans, spans

# Polars takes a separator of one byte, so this one stands in for MovieLens's `::`.
_COLONS = "\x1f"
_SEPARATORS = ("\t", ";", ",", "|")
_USUAL_DECIMALS: dict[str, DecimalMark] = {",": "point", ";": "comma"}
_SURPLUS = " surplus"
_SAMPLE_BYTES = 1 << 18
_LINES_IN_A_ROW = 10_000

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Layout:
    source: str
    separator: str
    header: Header
    padded: bool = False
    """Whether a space follows each separator."""
    spills: bool = False
    """Whether surplus cells belong to the last column."""


def delimited_parts(first: bytes, rest: Iterator[bytes], source: str, hints: Hints) -> Iterator[Part]:
    lines = _sample(first)
    if sum("\0" in line for line in lines) > len(lines) / 2 and first.count(b"\0", 0, 1000) > len(first[:1000]) / 5:
        raise DataError(f"{source} is not a text table, or is UTF-16 with no byte-order mark. Save it as CSV in UTF-8.")
    separator = _find_separator(lines, hints)
    rows, starts = _sample_rows(lines, separator)
    header = find_header(rows, hints, source)
    if len(header.names) > limits.COLUMNS:
        raise DataError(f"{source} has more than {limits.COLUMNS:,} columns, which is the limit.")
    padded = any(f"{separator} " in line for line in lines[: starts[header.first_row] + 1])
    layout = Layout(source, separator, header, padded, spills=hints.free_text_last and not header.present)
    *above, body = first.split(b"\n", starts[header.first_row])
    line, notices = len(above) + 1, header.notices
    for block in chain([body], rest):
        if len(header.names) > limits.CELLS_A_BYTE:
            limits.check_cells(source, block.count(b"\n"), len(header.names), len(block))
        frame = parse_block(block, layout, line, hints.numeric if separator != ";" else {})
        line_count = block.count(b"\n") if b'"' in block else len(frame)
        if len(frame) < line_count and _swallows_rows(frame, separator):
            frame = _parse_leniently(block.decode(), layout, line, longest=1)
        locate = partial(locate_line, source, line, frame)
        part = Part(frame, source, locate, header.present, True, _USUAL_DECIMALS.get(separator), notices)
        yield _without_repeated_headers(part) if header.present else part
        line, notices = line + line_count, ()


def parse_block(block: bytes, layout: Layout, first_line: int, numeric: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    """One row for each line or quoted run of lines, blank ones too."""
    names, separator = layout.header.names, layout.separator
    if separator == _COLONS:
        block = block.replace(b"::", _COLONS.encode())
    if pl.Int64 in numeric.values() and _may_pad_integers(block, separator):
        numeric = {name: dtype for name, dtype in numeric.items() if dtype != pl.Int64}
    if not (layout.padded and (separator == " " or f'{separator} "'.encode() in block)):
        for typed in [numeric, {}] if numeric else [numeric]:
            with suppress(pl.exceptions.PolarsError):
                return _parse_quickly(block, names, separator, typed)
        with suppress(pl.exceptions.PolarsError):
            # Perhaps the rows end with a separator, and the header does not.
            frame = _parse_quickly(block, [*names, _SURPLUS], separator, {})
            if frame[_SURPLUS].is_null().all():
                return frame.drop(_SURPLUS)
    return _parse_leniently(block.decode(), layout, first_line)


def locate_line(source: str, first_line: int, frame: pl.DataFrame, row: int) -> str:
    breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n", literal=True).sum())
    return f"{source}, line {first_line + row + sum(column.sum() for column in breaks):,}"


def _parse_quickly(
    block: bytes, names: list[str], separator: str, numeric: dict[str, type[pl.DataType]]
) -> pl.DataFrame:
    # Polars unpacks whatever starts like a packed file, as `x^` does, and skips blank lines at the start.
    lead = b"" if block[:1].isdigit() else separator.join("0" * len(names)).encode() + b"\n"
    # A quote that opens no field, as in `12" plate`, is text.
    is_quoted = b'"' in block and (block[:1] == b'"' or any(f'{mark}"'.encode() in block for mark in (separator, "\n")))
    frame = pl.read_csv(
        lead + block,
        has_header=False,
        separator=separator,
        quote_char='"' if is_quoted and separator != _COLONS else None,
        schema={name: numeric.get(name, pl.String) for name in names},
        missing_columns="insert",
    )
    return frame.slice(1) if lead else frame


def _may_pad_integers(block: bytes, separator: str) -> bool:
    """Whether any field could start with a plus, or with a zero that another digit follows."""
    if b"+" in block or re.match(rb"0\d", block):
        return True
    codes = np.frombuffer(block, np.uint8)

    def has_leading_zero(first: int, last: int) -> bool:
        before, zero, after = codes[first:last], codes[first + 1 : last + 1], codes[first + 2 : last + 2]
        starts_field = (before <= ord('"')) | (before == ord(separator))
        return bool((starts_field & (zero == ord("0")) & (after - ord("0") < 10)).any())

    return any(over_spans(has_leading_zero, spans(max(len(codes) - 2, 0), 1 << 18)))


def _swallows_rows(frame: pl.DataFrame, separator: str) -> bool:
    """Whether the values that span lines are mostly whole rows that lay between two stray quotes."""
    text = pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator=separator)
    lines = frame.select(text.filter(text.str.contains("\n")).str.split("\n")).to_series()
    is_row = lines.list.eval(pl.element().str.count_matches(separator, literal=True) == frame.width - 1)
    return (is_row.list.all() & (lines.list.len() > 2)).sum() > len(lines) / 2


def _parse_leniently(text: str, layout: Layout, first_line: int, longest: int = _LINES_IN_A_ROW) -> pl.DataFrame:
    """For what Polars refuses: stray quotes, padding before quotes, and surplus cells."""
    names, width = layout.header.names, len(layout.header.names)
    table: list[str] = []
    for line, cells in _records(text.split("\n")[:-1], layout.separator, longest, keep_spaces=layout.spills):
        if len(cells) > width and any(map(str.strip, cells[width:])):
            # A comma in an earlier cell pushes the rest of that cell, space and all, into the last column.
            if not layout.spills or (cells[width - 1].startswith(" ") and not cells[1].startswith(" ")):
                raise DataError(
                    f"{layout.source}, line {first_line + line:,} has {len(cells)} fields, where the table has "
                    f"{width}. Put quotes round any value that holds the separator, and close every quote."
                )
            cells[width - 1] = layout.separator.join(cells[width - 1 :]).rstrip(layout.separator)
        table += cells if len(cells) == width else (cells + [""] * width)[:width]
    in_turn = pl.Series(table, dtype=pl.String).replace("", None)
    return pl.DataFrame({name: in_turn.gather_every(width, position) for position, name in enumerate(names)})


def _records(
    lines: list[str], separator: str, longest: int = _LINES_IN_A_ROW, *, keep_spaces: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and its cells. Where a line's quotes make no sense, they are taken as written."""
    position = 0
    while position < len(lines):
        line, used = lines[position], 1
        cells = line.split() if separator == " " else line.split(separator)
        if '"' in line and separator != _COLONS:
            following = (lines[later] + "\n" for later in range(position, min(position + longest, len(lines))))
            reader = csv.reader(following, delimiter=separator, skipinitialspace=not keep_spaces, strict=True)
            try:
                cells, used = next(reader), reader.line_num
            except csv.Error:
                cells = [cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells]
        yield position, cells
        position += used


def _sample(block: bytes) -> list[str]:
    return block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None].decode().split("\n")[:-1]


def _sample_rows(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and the line on which each starts and the last ends."""
    if separator == _COLONS:
        lines = [line.replace("::", _COLONS) for line in lines[: SAMPLE_ROWS + 1]]
    records = list(islice(_records(lines, separator), SAMPLE_ROWS + 1))
    rows: list[Row] = [[cell.strip() for cell in cells] or [""] for _, cells in records[:SAMPLE_ROWS]]
    return rows, [*(line for line, _ in records), len(lines)]


def _find_separator(lines: list[str], hints: Hints) -> str:
    """The one that gives a known header, or else the most even rows. A single column gets one that never occurs."""
    if lines and lines[0].strip('"').startswith("sep=") and (stated := lines[0].strip('"')[4:5]) in _SEPARATORS:
        return stated
    best, chosen = (False, 0.6, 0), _COLONS
    for separator in (_COLONS, *_SEPARATORS, " "):
        rows = [row for row in _sample_rows(lines, separator)[0] if any(row)]
        body = rows[len(rows) // 3 :]
        named = named_row(rows, hints)
        width = usual_width(body) if named is None else len(rows[named])
        evenness = sum(len(row) == width for row in body) / max(len(body), 1)
        if separator == " " and (best[2] or evenness < 1 or not all(is_numeric(row[-1]) for row in body)):
            break
        merit = (named is not None, evenness, width * (100 if separator == _COLONS else 1))
        if width > 1 and merit > best:
            best, chosen = merit, separator
    return chosen


def _without_repeated_headers(part: Part) -> Part:
    """Files that were joined end to end bring their headers with them."""
    texts = [name for name, dtype in part.frame.schema.items() if dtype == pl.String and not name.startswith("column ")]
    if len(texts) < 2 or not (part.frame[texts[0]] == texts[0]).any():
        return part
    return part.keep(~part.frame.select(pl.all_horizontal(pl.col(name).eq_missing(name) for name in texts)).to_series())
