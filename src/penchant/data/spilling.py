"""Arrays kept on disk while a job is too large for memory. The files have no names, so a kill leaves nothing behind."""

import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from penchant.arrays import Array
from penchant.data.ids import Ids
from penchant.data.lines import Lines

_WHOLE = slice(None)


class _Place(NamedTuple):
    offset: int
    length: int
    stored_as: np.dtype[Any]
    dtype: np.dtype[Any]


Ticket = _Place | None


class Spill:
    def __init__(self, folder: Path | None) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._position_lock = Lock()

    def close(self) -> None:
        self._file.close()

    def put(self, array: Array | None) -> Ticket:
        if array is None:
            return None
        stored = np.ascontiguousarray(_shrunk(array))
        with self._position_lock:
            offset = self._file.seek(0, io.SEEK_END)
            self._file.write(stored.data)
        return _Place(offset, len(array), stored.dtype, array.dtype)

    def get(self, ticket: Ticket, rows: slice = _WHOLE) -> Any:
        if ticket is None:
            return None
        first, last, _ = rows.indices(ticket.length)
        stored = np.empty(last - first, ticket.stored_as)
        with self._position_lock:
            self._file.seek(ticket.offset + first * stored.itemsize)
            self._file.readinto(stored.data)
        return stored.astype(ticket.dtype, copy=False)

    def put_lines(self, lines: Lines) -> list[Ticket]:
        return [self.put(column) for column in lines.columns]

    def get_lines(self, tickets: Sequence[Ticket], rows: slice = _WHOLE) -> Lines:
        return Lines(*(self.get(ticket, rows) for ticket in tickets))

    def put_ids(self, ids: Ids) -> Ticket:
        return self.put(np.frombuffer(ids.values.to_frame().serialize(), np.uint8))

    def get_ids(self, ticket: Ticket) -> Ids:
        return Ids(pl.DataFrame.deserialize(io.BytesIO(self.get(ticket))).to_series())


def end_to_end(pieces: Iterable[Array], dtype: Any, folder: Path | None) -> Array:
    """One array, mapped from disk, of pieces that are each in memory only in turn."""
    return columns_end_to_end(([piece] for piece in pieces), [dtype], folder)[0]


def columns_end_to_end(pieces: Iterable[Sequence[Array]], dtypes: Sequence[Any], folder: Path | None) -> list[Array]:
    """`end_to_end` for pieces that each have several columns."""
    with ExitStack() as files:
        columns = [(files.enter_context(TemporaryFile(dir=folder)), dtype) for dtype in dtypes]
        for piece in pieces:
            for (file, dtype), part in zip(columns, piece, strict=True):
                file.write(np.ascontiguousarray(part, dtype).data)
        return [_mapped(file, dtype) for file, dtype in columns]


def _mapped(file: IO[bytes], dtype: Any) -> Array:
    file.flush()
    # Writable, as kernels are compiled for.
    return np.asarray(np.memmap(file, dtype, mode="r+")) if file.tell() else np.empty(0, dtype)


def _shrunk(array: Array) -> Array:
    """In a smaller type, where that loses nothing."""
    if array.itemsize <= 2 or not len(array):
        return array
    low, high = array.min(), array.max()
    for dtype in (np.int8, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            small = array.astype(dtype, copy=False)
            return small if array.dtype.kind != "f" or (small == array).all() else array
    return array
