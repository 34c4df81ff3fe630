"""Arrays kept on disk while a job is too large for memory. The files have no names, so a kill leaves nothing behind."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Array
from penchant.data.ids import Ids
from penchant.data.lines import Lines

Ticket = tuple[int, np.dtype[Any]] | None
"""Where an array is, and the type that it had."""


class Spill:
    def __init__(self, folder: Path | None) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def put(self, array: Array | None) -> Ticket:
        if array is None:
            return None
        offset = self._file.seek(0, io.SEEK_END)
        np.save(self._file, _shrunk(array), allow_pickle=False)
        return offset, array.dtype

    def get(self, ticket: Ticket) -> Any:
        if ticket is None:
            return None
        self._file.seek(ticket[0])
        return np.load(self._file, allow_pickle=False).astype(ticket[1], copy=False)

    def put_lines(self, lines: Lines) -> list[Ticket]:
        return [self.put(column) for column in lines.columns]

    def get_lines(self, tickets: Sequence[Ticket]) -> Lines:
        return Lines(*map(self.get, tickets))

    def put_ids(self, ids: Ids) -> Ticket:
        return self.put(np.frombuffer(ids.values.to_frame().serialize(), np.uint8))

    def get_ids(self, ticket: Ticket) -> Ids:
        return Ids(pl.DataFrame.deserialize(io.BytesIO(self.get(ticket))).to_series())


def end_to_end(pieces: Iterable[Array], dtype: Any, folder: Path | None) -> Array:
    """One array, mapped from disk, of pieces that are each in memory only in turn."""
    with TemporaryFile(dir=folder) as file:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece, dtype).data)
        file.flush()
        return np.memmap(file, dtype, mode="r") if file.tell() else np.empty(0, dtype)


def _shrunk(array: Array) -> Array:
    """In a smaller type, where that loses nothing."""
    if array.itemsize <= 2 or not len(array):
        return array
    low, high = array.min(), array.max()
    for dtype in (np.int8, np.int16, np.int32):
        fits = np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max
        if fits and (array.dtype.kind != "f" or (array == np.floor(array)).all()):
            return array.astype(dtype, copy=False)
    return array
