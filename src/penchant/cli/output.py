"""Results on standard output or in a file: a table for people, or CSV, JSON and Parquet for programs."""

import gzip
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

import polars as pl

from penchant.cli.options import FormatName
from penchant.files import replacing
from penchant.reporting import fact_text, notice, printable
from penchant.tables import changed_ids, spreadsheet_safe, text_table, write_parquet_batches

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")


def format_of(format: FormatName | None, output: Path | None, *, otherwise: FormatName = "csv") -> FormatName:
    """The format asked for, or else what the file's ending says. CSV stands for any file of rows, Parquet too."""
    suffix = _suffix(output)
    if suffix == ".parquet":
        return "csv"
    named: FormatName = "json" if suffix in (".json", *_JSON_LINES) else "csv" if suffix in _DELIMITED else otherwise
    return format or (named if output else "table")


def emit(results: pl.DataFrame | Iterable[pl.DataFrame], format: FormatName | None, output: Path | None = None) -> None:
    """Write one frame, or the batches of one as they come."""
    batches = iter([results] if isinstance(results, pl.DataFrame) else results)
    suffix = _suffix(output)
    if output and suffix == ".parquet":
        write_parquet_batches(batches, output)
        return
    writers: dict[str, Callable[[Iterator[pl.DataFrame], BinaryIO], None]] = {
        "table": _write_table,
        "csv": partial(_write_csv, separator="\t" if suffix == ".tsv" else ","),
        "json": _write_json_lines if suffix in _JSON_LINES else _write_json,
    }
    # Take the first batch before writing, so that a refusal comes with no output.
    batches = chain([next(batches)], batches)
    with _destination(output) as stream:
        writers[format_of(format, output)](batches, stream)


def emit_facts(facts: Mapping[str, Any], format: FormatName | None, output: Path | None = None) -> None:
    """Write named findings: plain values, lists of them, mappings and frames."""
    format = format_of(format, output, otherwise="table")
    if format == "csv":
        plain = {
            name: fact_text(fact) if isinstance(fact, list | tuple | dict) else fact for name, fact in facts.items()
        }
        emit(
            pl.DataFrame([{name: fact for name, fact in plain.items() if not isinstance(fact, pl.DataFrame)}]),
            format,
            output,
        )
    elif format == "json":
        indent = None if _suffix(output) in _JSON_LINES else 2
        emit_text(json.dumps(facts, indent=indent, default=lambda fact: json.loads(fact.write_json())), output)
    else:
        emit_text(describe(facts), output)


def emit_text(text: str, output: Path | None) -> None:
    with _destination(output) as stream:
        stream.write(text.encode() + b"\n")


def describe(facts: Mapping[str, Any]) -> str:
    """Findings as aligned lines, followed by their frames as tables."""
    shown = {name.replace("_", " "): fact for name, fact in facts.items()}
    frames = {name: fact for name, fact in shown.items() if isinstance(fact, pl.DataFrame)}
    plain = {name: fact_text(fact) for name, fact in shown.items() if name not in frames}
    width = max(map(len, plain), default=0)
    lines = "\n".join(f"{name:<{width}}  {printable(words)}" for name, words in plain.items() if words)
    tables = (f"{name}\n{text_table(frame)}" for name, frame in frames.items() if len(frame))
    return "\n\n".join(filter(None, [lines, *tables]))


def _suffix(output: Path | None) -> str | None:
    return Path(output.name.lower().removesuffix(".gz")).suffix if output else None


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as draft, draft.open("wb") as stream:
            is_packed = output.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) if is_packed else nullcontext(stream) as written:
                yield cast(BinaryIO, written)


def _write_table(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    for batch in batches:
        quiet = "fallback" in batch.columns and not batch["fallback"].any()
        stream.write(text_table(batch.drop("fallback") if quiet else batch).encode() + b"\n")


def _write_csv(batches: Iterator[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    told = False
    for position, batch in enumerate(batches):
        if not told and (told := changed_ids(batch)):
            notice("Ids that a spreadsheet would run start with an apostrophe here. JSON and Parquet keep them exact.")
        safe = spreadsheet_safe(batch)
        if stream.isatty():
            safe = safe.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
        stream.write(safe.write_csv(include_header=position == 0, separator=separator).encode())


def _write_json_lines(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    for batch in batches:
        stream.write(batch.write_ndjson().encode())


def _write_json(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    stream.write(b"[")
    for position, batch in enumerate(batch for batch in batches if len(batch)):
        rows = batch.write_ndjson().removesuffix("\n").replace("\n", ",\n")
        stream.write(f"{',' if position else ''}\n{rows}".encode())
    stream.write(b"\n]\n")
