"""Results on standard output or in a file: a table for people, or CSV, JSON and Parquet for programs."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from penchant.cli.options import FormatName
from penchant.files import replacing
from penchant.reporting import printable
from penchant.tables import spreadsheet_safe, text_table, write_parquet_batches


def emit(results: pl.DataFrame | Iterable[pl.DataFrame], format: FormatName | None, output: Path | None = None) -> None:
    """Write one frame, or the batches of one as they come."""
    batches = iter([results] if isinstance(results, pl.DataFrame) else results)
    suffix = output.suffix.lower() if output else None
    if output and suffix == ".parquet":
        write_parquet_batches(batches, output)
        return
    format = format or ("table" if suffix is None else "json" if suffix == ".json" else "csv")
    # Take the first batch before writing, so that a refusal comes with no output.
    batches = chain([next(batches)], batches)
    with _destination(output) as stream:
        {"table": _write_table, "csv": _write_csv, "json": _write_json}[format](batches, stream)


def emit_facts(facts: Mapping[str, Any], format: FormatName | None, output: Path | None = None) -> None:
    """Write named findings: plain values, lists of them, mappings and frames."""
    if format == "csv":
        plain = {
            name: _in_words(fact) if isinstance(fact, list | tuple | dict) else fact for name, fact in facts.items()
        }
        emit(
            pl.DataFrame([{name: fact for name, fact in plain.items() if not isinstance(fact, pl.DataFrame)}]),
            format,
            output,
        )
        return
    if format == "json" or (format is None and output and output.suffix.lower() == ".json"):
        text = json.dumps(facts, indent=2, default=lambda fact: json.loads(fact.write_json()))
    else:
        text = describe(facts)
    with _destination(output) as stream:
        stream.write(text.encode() + b"\n")


def describe(facts: Mapping[str, Any]) -> str:
    """Findings as aligned lines, followed by their frames as tables."""
    shown = {name.replace("_", " "): fact for name, fact in facts.items()}
    frames = {name: fact for name, fact in shown.items() if isinstance(fact, pl.DataFrame)}
    plain = {name: _in_words(fact) for name, fact in shown.items() if name not in frames}
    width = max(map(len, plain), default=0)
    lines = "\n".join(f"{name:<{width}}  {printable(words)}" for name, words in plain.items() if words)
    tables = (f"{name}\n{text_table(frame)}" for name, frame in frames.items() if len(frame))
    return "\n\n".join(filter(None, [lines, *tables]))


def _in_words(fact: Any) -> str:
    if isinstance(fact, dict):
        return ", ".join(f"{name}={_in_words(part)}" for name, part in fact.items())
    if isinstance(fact, list | tuple):
        return ", ".join(map(_in_words, fact))
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return (
        ""
        if fact is None
        else f"{fact:,}"
        if isinstance(fact, int)
        else f"{fact:.5g}"
        if isinstance(fact, float)
        else str(fact)
    )


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as draft, draft.open("wb") as stream:
            yield stream


def _write_table(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    for batch in batches:
        quiet = "fallback" in batch.columns and not batch["fallback"].any()
        stream.write(text_table(batch.drop("fallback") if quiet else batch).encode() + b"\n")


def _write_csv(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    for position, batch in enumerate(batches):
        safe = spreadsheet_safe(batch)
        if stream.isatty():
            safe = safe.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
        stream.write(safe.write_csv(include_header=position == 0).encode())


def _write_json(batches: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    stream.write(b"[")
    for position, batch in enumerate(batch for batch in batches if len(batch)):
        rows = batch.write_ndjson().removesuffix("\n").replace("\n", ",\n")
        stream.write(f"{',' if position else ''}\n{rows}".encode())
    stream.write(b"\n]\n")
