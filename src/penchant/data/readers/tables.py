"""Any source of rows as a table. Every reader starts here."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from penchant import storage
from penchant.data.readers.databases import database_parts
from penchant.data.readers.delimited import delimited_parts
from penchant.data.readers.folders import SIMULATED_MARKER, Folder, partition_of
from penchant.data.readers.frames import framed_parts, memory_parts
from penchant.data.readers.json_lines import ARRAY_START, LINES_START, json_array_parts, json_lines_parts, longest_line
from penchant.data.readers.parts import PART_ROWS, Hints, Part, is_blank_row, joined
from penchant.data.readers.prize import Block, is_prize_format, prize_parts
from penchant.data.readers.public import PUBLIC_SETS, fetched
from penchant.data.readers.streams import PACKED_SUFFIXES, File, opened, text_blocks
from penchant.data.readers.workbooks import workbook_part
from penchant.errors import DataError, did_you_mean
from penchant.reporting import notice, progress

_URL = re.compile(r"[a-zA-Z][\w+]+://")
_OWN_FILE = re.compile(rb'\{"__metadata__": ?\{"penchant"')
_FENCE = re.compile(rb"^```\w*$", re.MULTILINE)
_ZIP, _OLD_WORKBOOK, _PARQUET, _ARROW, _SQLITE = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1", b"SQLite format 3"
_UNREADABLE = {b"7z\xbc\xaf": "a 7-Zip archive", b"Rar!": "a RAR archive"}


class EmptyTableError(DataError):
    """A source with no rows and no header."""


def read_table(source: Any, *, names: Collection[str] = ()) -> pl.DataFrame:
    """Any table, from its header down and without blank rows. A file's cells are stripped text, or null if empty.

    `names` are column names to know a header by, beyond the usual ones. With no header, the columns are named
    `column 1`, `column 2` and so on.
    """
    table = whole_table(source, Hints(names=names))
    for text in table.notices:
        notice(text)
    return table.frame


def whole_table(source: Any, hints: Hints | None = None) -> Part:
    """`read_table`, with where each row stands, whether there was a header, and the notices not yet given."""
    table = joined(list(table_parts(source, hints or Hints())))
    if not table.from_file:
        return table
    plain = [name for name, dtype in table.frame.schema.items() if not dtype.is_nested() and dtype != pl.Binary]
    frame = table.frame.with_columns(pl.col(plain).cast(pl.String).str.strip_chars().replace("", None))
    unused = [each.name for each in frame[:, 1:] if each.name.startswith("column ") and each.is_null().all()]
    frame = frame.drop(unused if table.headed else [name for name in unused if name == frame.columns[-1]])
    return replace(table, frame=frame).keep(~is_blank_row(frame))


def table_parts(source: Any, hints: Hints) -> Iterator[Part]:
    """A table in runs of rows, of which there is at least one."""
    source = resolved(source)
    if isinstance(source, File | Folder):
        files = source.rows if isinstance(source, Folder) else [source]
        parts, name = _file_parts(files, source.name, hints), source.name
    elif isinstance(source, str):
        parts, name = database_parts(source, hints.query), "The query's result"
    else:
        parts, name = memory_parts(source, hints), "The table"
    if hints.query and not isinstance(source, str):
        raise DataError("--query is for a database, such as sqlite:///shop.db or postgresql://user@host/name.")
    found = False
    for part in parts:
        if part.frame.width:
            found = True
            yield part.without_totals() if part.from_file else part
    if not found:
        raise EmptyTableError(f"{name} is empty.")


def resolved(source: Any) -> Any:
    """A path, name or open file as a `File`, a `Folder` or a database's URL. Anything else is left as it is."""
    if isinstance(source, bytes) or callable(getattr(source, "read", None)):
        content = source if isinstance(source, bytes) else source.read()
        return _unzipped(File.holding(content))
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    if text.startswith(("http://", "https://")):
        raise DataError("Penchant does not fetch web addresses. Download the file and give its path.")
    if _URL.match(text):
        return text
    if text == "-":
        return File.at(Path(text))
    path = Path(text).expanduser()
    if not text or not os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
        if text.lower() not in PUBLIC_SETS:
            advice = did_you_mean(text, PUBLIC_SETS) if text.lower().startswith("movielens") else ""
            raise DataError(f"There is no file {text[:300]}. {advice}".strip())
        path = fetched(text.lower())
    if path.is_dir():
        return Folder.at(path)
    file = File.at(path)
    if file.path and _start(file).startswith(_SQLITE):
        return f"sqlite:///{path}"
    if holds := storage.contents(path):
        raise DataError(f"{text} is a Penchant {holds} file, where a table is needed.")
    return _unzipped(file) if file.path else file


def _start(file: File) -> bytes:
    with opened(file) as stream:
        return stream.peek(16)


def _unzipped(file: File) -> File | Folder:
    if not _start(file).startswith(_ZIP):
        return file
    folder = Folder.zipped(file)
    return file if folder.is_workbook else folder


def _file_parts(files: list[File], source: str, hints: Hints) -> Iterator[Part]:
    waiting = iter(files)
    with progress(f"reading {Path(source).name}", sum(file.size for file in files) or None) as advance:
        for file in waiting:
            partition = partition_of(file, source)
            with opened(file, advance) as stream:
                start = stream.peek(512)
                parts = _binary_parts(file, stream, start, hints)
                for part in parts or _text_parts(file, stream, start, hints, source, _blocks_of(waiting, advance)):
                    added = {key: pl.lit(value, pl.String) for key, value in partition.items() if key not in part.frame}
                    yield replace(part, frame=part.frame.with_columns(**added)) if added else part


def _text_parts(
    file: File, stream: io.BufferedReader, start: bytes, hints: Hints, source: str, later_files: Iterator[Block]
) -> Iterator[Part]:
    """Only the Prize's format runs on into the later files."""
    blocks = text_blocks(stream, file.name, longest_line(file, start))
    if start.startswith(b"```"):
        blocks = (_FENCE.sub(b"", block) for block in blocks)
    first = next((block for block in blocks if not block.isspace()), b"")
    if is_prize_format(first):
        named = ((file.name, block) for block in chain([first], blocks))
        simulated = bool(file.path and file.path.with_name(SIMULATED_MARKER).exists())
        return (replace(part, simulated=simulated) for part in prize_parts(chain(named, later_files), source))
    if ARRAY_START.match(first):
        return json_array_parts(chain([first], blocks), file.name)
    if LINES_START.match(first):
        return json_lines_parts(chain([first], blocks), file.name, hints)
    return delimited_parts(first, blocks, file.name, hints) if first else iter(())


def _blocks_of(files: Iterator[File], advance: Callable[[float], None]) -> Iterator[Block]:
    for file in files:
        with opened(file, advance) as stream:
            yield from ((file.name, block) for block in text_blocks(stream, file.name))


def _binary_parts(file: File, stream: io.BufferedReader, start: bytes, hints: Hints) -> Iterator[Part] | None:
    if start.startswith((_ZIP, _OLD_WORKBOOK)):
        return iter([workbook_part(stream.read(), file.name, hints)])
    if start.startswith((_PARQUET, _ARROW)):
        is_plain = file.path and not file.base_name.endswith(PACKED_SUFFIXES)
        scan = pl.scan_parquet if start.startswith(_PARQUET) else pl.scan_ipc
        return framed_parts(_batches(scan, file.path if is_plain else stream.read(), file.name), file.name)
    if _OWN_FILE.match(start, 8):
        raise DataError(f"{file.name} is a Penchant file that is damaged, packed or piped. Give a whole copy's path.")
    kinds = (kind for mark, kind in _UNREADABLE.items() if start.startswith(mark))
    if kind := "a tar archive" if start[257:262] == b"ustar" else next(kinds, None):
        raise DataError(f"{file.name} is {kind}. Unpack it first.")
    return None


def _batches(scan: Callable[..., pl.LazyFrame], source: Any, name: str) -> Iterator[pl.DataFrame]:
    try:
        table = scan(source, glob=False, hive_partitioning=False)
        yield from table.collect_batches(chunk_size=PART_ROWS)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"{name} is damaged or cut short. Copy it again.") from error
