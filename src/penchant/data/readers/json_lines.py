"""JSON Lines, and JSON that is one array of objects."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from penchant.data.readers import limits
from penchant.data.readers.frames import frame_of, framed_parts
from penchant.data.readers.names import USUAL, plain
from penchant.data.readers.parts import Hints, Part
from penchant.data.readers.streams import File
from penchant.errors import DataError

LINES_START = re.compile(rb'\s*(//.*\s*)?\{\s*["}]')
ARRAY_START = re.compile(rb"\s*(//.*\s*)?\[\s*([{\[\"]|\d+\s*,|\d*\s*\]\s*$)")
_SAMPLE_LINES = 2000
# Numbers stay as they are written, so that long ids keep their digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def json_lines_parts(blocks: Iterator[bytes], source: str, hints: Hints) -> Iterator[Part]:
    line = 1
    keys: dict[str, None] = {}
    for block in blocks:
        sample = _objects(list(islice(io.BytesIO(block), _SAMPLE_LINES)), source, line)
        keys |= {key: None for row in sample for key in row}
        line_count = block.count(b"\n")
        limits.check_cells(source, line_count, len(keys), len(block))
        frame = None
        nested = {key for row in sample for key, cell in row.items() if isinstance(cell, (list, dict))}
        # Polars gives lists and objects as text, which will do for a column that is not wanted.
        if not any(hints.free_text_last or plain(key) in USUAL or key in hints.names for key in nested):
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_ndjson(block, schema=dict.fromkeys(keys, pl.String))
        if frame is None:
            frame = frame_of(_objects(block.split(b"\n"), source, line))
        yield Part(frame, source, partial(_locate, source, line, block), usual_decimal="point")
        line += line_count


def json_array_parts(blocks: Iterator[bytes], source: str) -> Iterator[Part]:
    text = bytearray()
    for block in blocks:
        text += block
        _check_array_size(len(text), source)
    return framed_parts([frame_of(_decoded(bytes(text), source, 1))], source)


def longest_line(file: File, start: bytes) -> int:
    """The limit for a file that starts so. A JSON array may be one line, and has a limit for the whole."""
    if not ARRAY_START.match(start.removeprefix(BOM_UTF8)):
        return limits.LINE_BYTES
    _check_array_size(file.size, file.name)
    return limits.DOCUMENT_BYTES


def _check_array_size(size: int, source: str) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise DataError(
            f"{source} is one JSON array of more than {limits.DOCUMENT_BYTES // limits.MIB} MiB, "
            "which is the limit. Write it as JSON Lines, with one object a line."
        )


def _objects(lines: list[bytes], source: str, first_line: int) -> list[dict[str, Any]]:
    objects = []
    for number, line in enumerate(lines, first_line):
        if line.strip():
            objects.append(_decoded(line.rstrip(), source, number))
            if not isinstance(objects[-1], dict):
                raise DataError(f"{source}, line {number:,} is not a JSON object, as each line must be.")
    return objects


def _decoded(text: bytes, source: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text.decode())
    except json.JSONDecodeError as error:
        raise DataError(
            f"{source}, line {first_line + error.lineno - 1:,} is not valid JSON: {error.msg.lower()} at column "
            f"{error.colno}. Write one object a line, or one array of objects."
        ) from None
    except RecursionError:
        raise DataError(f"{source}, line {first_line:,} is nested too deeply to be a row of a table.") from None


def _locate(source: str, first_line: int, block: bytes, row: int) -> str:
    filled = [number for number, line in enumerate(block.split(b"\n"), first_line) if line.strip()]
    return f"{source}, line {filled[row]:,}"
