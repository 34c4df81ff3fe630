"""The container for everything Penchant saves: records in a safetensors file, checksummed, mapped on reading."""

import io
import json
import mmap
import os
import sys
from collections.abc import Iterator
from math import gcd
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash
from safetensors import SafetensorError, safe_open

from penchant import registry
from penchant.arrays import Array
from penchant.errors import DamagedFileError, PenchantError
from penchant.files import PathLike, replacing
from penchant.packing import MODEL_TAG, Packer, Unpacker
from penchant.records import MalformedRecordError, Record, expect
from penchant.threads import parallel_map

FORMAT_VERSION = 1
_KEY = "penchant"
_CHUNK_BYTES = 1 << 24
_CACHE_LINE = 64
_NO_RESERVE = 0x4000
"""Without this flag, Linux refuses a copy-on-write map that is larger than its memory."""
_DTYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{sign}{8 * size}": f"<{sign.lower()}{size}" for sign in "IU" for size in (1, 2, 4, 8)
}


def save(record: Record, path: PathLike, *, holds: str, elsewhere: dict[str, Any] | None = None) -> None:
    """Write a record, atomically. `holds` says what it is to a user: `model`, `prepared data`.

    The objects in `elsewhere` are stored by name only, and `load` must be given them again.
    """
    packer = Packer(elsewhere or {})
    manifest = {"root": packer.pack(record, "root"), "models": sorted(packer.models)}
    manifest["arrays"] = _described(packer.arrays)
    text = json.dumps(manifest)
    envelope = {"version": FORMAT_VERSION, "holds": holds, "manifest": text, "digest": _text_digest(text)}
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            _write(file, packer.arrays, {_KEY: json.dumps(envelope)})
    except OSError as error:
        raise PenchantError(f"Cannot write {path}: {error.strerror}.") from error


def load[R: Record](path: PathLike, kind: type[R], *, holds: str, elsewhere: dict[str, Any] | None = None) -> R:
    """Read what `save` wrote. Every byte is checksummed and every record checked first."""
    try:
        with Path(path).expanduser().open("rb") as file:
            header = _header(file)
            if header is None:
                raise DamagedFileError(f"{path} is not a Penchant {holds} file, or its start is damaged.")
            envelope = _envelope(header)
            if envelope["version"] > FORMAT_VERSION:
                raise DamagedFileError(
                    f"{path} has format version {envelope['version']}, and this Penchant reads up to "
                    f"{FORMAT_VERSION}. Upgrade Penchant to open it."
                )
            expect(envelope["version"] >= 1, "its version is not valid")
            if envelope["holds"] != holds:
                raise DamagedFileError(f"{path} is a {envelope['holds']} file, not a {holds} file.")
            expect(_text_digest(envelope["manifest"]) == envelope["digest"], "its description was altered")
            manifest = json.loads(envelope["manifest"])
            with safe_open(file.name, "numpy"):
                arrays = _map_arrays(file, header, manifest["arrays"])
        # A model's module defines the records that it saves, so find the models first.
        models = {MODEL_TAG + name: registry.model_class(name) for name in manifest["models"]}
        record = Unpacker(arrays, models, elsewhere or {}).unpack(manifest["root"])
        expect(isinstance(record, kind), f"it holds no {holds}")
    except OSError as error:
        raise PenchantError(f"Cannot open {path}: {error.strerror}.") from error
    except PenchantError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        cause = error if isinstance(error, MalformedRecordError) else "it is truncated or was altered"
        raise DamagedFileError(f"{path} is damaged: {cause}. Restore it from a copy, or make it again.") from error
    return record  # type: ignore[no-any-return]


_SIGNS_OF_DAMAGE = (
    MalformedRecordError,
    SafetensorError,
    pl.exceptions.PolarsError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def contents(path: PathLike) -> str | None:
    """What a file says it holds, or None if it is not one of ours."""
    source = Path(path).expanduser()
    if not source.is_file():
        return None
    with source.open("rb") as file:
        header = _header(file)
    try:
        return str(_envelope(header)["holds"]) if header else None
    except _SIGNS_OF_DAMAGE:
        return None


def release(array: Array) -> None:
    """Let go of the pages that reading a mapped array made resident. They come back from the file when next read.

    What was written to them is lost, so a page that the array's own part of the file does not fill is kept.
    """
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    owner = whole.base.obj if isinstance(whole.base, memoryview) else whole.base
    if isinstance(owner, mmap.mmap) and array.size and hasattr(mmap, "MADV_DONTNEED"):
        origin, page = np.frombuffer(owner, np.uint8).ctypes.data, mmap.PAGESIZE
        start, least = array.ctypes.data - origin, whole.ctypes.data - origin
        first, beyond = max(start // page, -(-least // page)), (least + whole.nbytes) // page
        if (pages := min(-(-(start + array.nbytes) // page), beyond) - first) > 0:
            owner.madvise(mmap.MADV_DONTNEED, first * page, pages * page)


def _header(file: io.BufferedReader) -> dict[str, Any] | None:
    length = int.from_bytes(file.read(8), "little")
    if length > os.fstat(file.fileno()).st_size:
        return None
    try:
        header = json.loads(file.read(length))
        return header if _KEY in header["__metadata__"] else None
    except _SIGNS_OF_DAMAGE:
        return None


def _envelope(header: dict[str, Any]) -> Any:
    return json.loads(header["__metadata__"][_KEY])


def _write(file: io.BufferedWriter, arrays: dict[str, Array], metadata: dict[str, str]) -> None:
    """As safetensors would, but a chunk at a time: its own writer makes all of a mapped array resident."""
    # The format allows no gaps, so the arrays of the roundest sizes go first, and start on cache lines.
    ordered = sorted(arrays.items(), key=lambda named: -gcd(named[1].nbytes, _CACHE_LINE))
    header: dict[str, Any] = {"__metadata__": metadata}
    offset, type_names = 0, {np.dtype(code): name for name, code in _DTYPES.items()}
    for name, array in ordered:
        if array.dtype not in type_names:
            raise PenchantError(f"Cannot save {name}: arrays of {array.dtype} are not stored.")
        extent = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": type_names[array.dtype], "shape": array.shape, "data_offsets": extent}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _CACHE_LINE)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, array in ordered:
        file.writelines(_chunks(array))


def _map_arrays(file: io.BufferedReader, header: dict[str, Any], described: dict[str, Any]) -> dict[str, Array]:
    start, content = file.tell(), _mapped(file)
    arrays = {}
    for name in described:
        first, last = header[name]["data_offsets"]
        raw = np.frombuffer(content, np.uint8, last - first, start + first)
        arrays[name] = raw.view(_DTYPES[header[name]["dtype"]]).reshape(header[name]["shape"])
    expect(_described(arrays) == described, "its contents do not match their checksum")
    return arrays


def _mapped(file: io.BufferedReader) -> mmap.mmap | bytearray:
    if sys.platform == "win32":
        # Windows cannot replace a file that is mapped.
        file.seek(0)
        return bytearray(file.read())
    # Copy-on-write gives writable arrays, so kernels compile once for fitted and loaded models.
    return mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE | (_NO_RESERVE if sys.platform == "linux" else 0))


def _described(arrays: dict[str, Array]) -> dict[str, list[Any]]:
    is_large = sum(array.nbytes for array in arrays.values()) > _CHUNK_BYTES
    digests = parallel_map(checksum, list(arrays.values())) if is_large else map(checksum, arrays.values())
    both = zip(arrays.items(), digests, strict=True)
    return {name: [array.dtype.name, list(array.shape), digest] for (name, array), digest in both}


def checksum(array: Array) -> str:
    digest = xxhash.xxh3_64()
    for chunk in _chunks(array):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(array: Array) -> Iterator[memoryview]:
    """An array's bytes. Reading them leaves no long column of the data resident."""
    raw = array.ravel().view(np.uint8)
    for first in range(0, len(raw), _CHUNK_BYTES):
        chunk = raw[first : first + _CHUNK_BYTES]
        yield chunk.data
        # What a model learned is float32. It stays, since its user may have changed it after loading.
        if len(raw) > _CHUNK_BYTES and array.dtype != np.float32:
            release(chunk)


def _text_digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())
