"""The container for everything Penchant saves: records in a safetensors file, checksummed, mapped on reading."""

import io
import json
import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from penchant import registry
from penchant.arrays import Array
from penchant.errors import DamagedFileError, PenchantError
from penchant.files import PathLike, replacing
from penchant.records import MalformedRecordError, Record, expect, stored_fields

R = TypeVar("R", bound=Record)

FORMAT_VERSION = 1
MODEL_TAG = "model:"
_KEY = "penchant"
_CHUNK_BYTES = 1 << 24
_DTYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{sign}{8 * size}": f"<{sign.lower()}{size}" for sign in "IU" for size in (1, 2, 4, 8)
}


def save(record: Record, path: PathLike, *, holds: str, elsewhere: dict[str, Any] | None = None) -> None:
    """Write a record, atomically. `holds` says what it is to a user: `model`, `prepared data`.

    The objects in `elsewhere` are stored by name only, and `load` must be given them again.
    """
    packer = _Packer(elsewhere or {})
    manifest = {"root": packer.pack(record, "root"), "models": sorted(packer.models)}
    manifest["arrays"] = {name: _describe(array) for name, array in packer.arrays.items()}
    text = json.dumps(manifest)
    envelope = {"version": FORMAT_VERSION, "holds": holds, "manifest": text, "digest": _text_digest(text)}
    with replacing(path) as draft:
        try:
            save_file(packer.arrays, draft, metadata={_KEY: json.dumps(envelope)})
        except SafetensorError as error:
            raise PenchantError(f"Cannot write {path}: {error}") from error


def load(path: PathLike, kind: type[R], *, holds: str, elsewhere: dict[str, Any] | None = None) -> R:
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
        record = _Unpacker(arrays, models, elsewhere or {}).unpack(manifest["root"])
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
    """Let go of the pages that reading a mapped array made resident. They come back when next read."""
    owner: Any = array
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if owner is not None and array.size and hasattr(mmap, "MADV_DONTNEED"):
        offset = array.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
        owner.madvise(mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, array.nbytes + offset % mmap.PAGESIZE)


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


def _map_arrays(file: io.BufferedReader, header: dict[str, Any], described: dict[str, Any]) -> dict[str, Array]:
    start = file.tell()
    # Copy-on-write gives writable arrays, so kernels compile once for fitted and loaded models.
    # Windows cannot replace a file that is mapped.
    content = bytearray(file.read()) if os.name == "nt" else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    skip = 0 if os.name == "nt" else start
    arrays = {}
    for name, description in described.items():
        first, last = header[name]["data_offsets"]
        raw = np.frombuffer(content, np.uint8, last - first, skip + first)
        arrays[name] = raw.view(_DTYPES[header[name]["dtype"]]).reshape(header[name]["shape"])
        expect(_describe(arrays[name]) == description, "its contents do not match their checksum")
    return arrays


def _describe(array: Array) -> list[Any]:
    return [array.dtype.name, list(array.shape), checksum(array)]


def checksum(array: Array) -> str:
    """A digest of an array's bytes. Taking it leaves no large mapped array resident."""
    digest = xxhash.xxh3_64()
    raw = array.ravel().view(np.uint8)
    for first in range(0, len(raw), _CHUNK_BYTES):
        chunk = raw[first : first + _CHUNK_BYTES]
        digest.update(chunk.data)
        if len(raw) > _CHUNK_BYTES:
            release(chunk)
    return digest.hexdigest()


def _text_digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


class _Packer:
    """Turns a record into a JSON tree and named arrays. What appears twice is stored once."""

    def __init__(self, elsewhere: dict[str, Any]) -> None:
        self.arrays: dict[str, Array] = {}
        self.models: set[str] = set()
        self._names = {id(value): name for name, value in elsewhere.items()}

    def pack(self, value: Any, name: str) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            return [self.pack(part, f"{name}.{position}") for position, part in enumerate(value)]
        if isinstance(value, dict):
            return {"dict": {key: self.pack(part, f"{name}.{key}") for key, part in value.items()}}
        if id(value) in self._names:
            return {"same": self._names[id(value)]}
        self._names[id(value)] = name
        if isinstance(value, Record):
            if value.tag().startswith(MODEL_TAG):
                self.models.add(value.tag().removeprefix(MODEL_TAG))
            parts = {key: self.pack(getattr(value, key), f"{name}.{key}") for key in stored_fields(type(value))}
            return {"name": name, "record": value.tag(), "fields": parts}
        if isinstance(value, np.ndarray):
            self.arrays[name] = np.require(value, requirements="C")
            return {"name": name, "as": "array"}
        if isinstance(value, pl.DataFrame | pl.Series):
            buffer = io.BytesIO()
            pl.DataFrame(value).write_ipc(buffer, compression="zstd", compat_level=pl.CompatLevel.oldest())
            self.arrays[name] = np.frombuffer(buffer.getvalue(), np.uint8)
            return {"name": name, "as": "series" if isinstance(value, pl.Series) else "frame"}
        raise PenchantError(f"Cannot save {name}: a {type(value).__name__} is not an array, a frame or a plain value.")


class _Unpacker:
    def __init__(self, arrays: dict[str, Array], models: dict[str, Any], elsewhere: dict[str, Any]) -> None:
        self._arrays = arrays
        self._classes: dict[str, Callable[..., Record]] = {
            tag: kind for tag, kind in Record.classes.items() if not tag.startswith(MODEL_TAG)
        } | models
        self._made = dict(elsewhere)

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self.unpack, node))
        if not isinstance(node, dict):
            return node
        if "dict" in node:
            return {key: self.unpack(part) for key, part in node["dict"].items()}
        if "same" in node:
            return self._made[node["same"]]
        made = self._made[node["name"]] = self._record(node) if "record" in node else self._array(node)
        return made

    def _record(self, node: dict[str, Any]) -> Record:
        record = self._classes[node["record"]](**{key: self.unpack(part) for key, part in node["fields"].items()})
        record.check()
        return record

    def _array(self, node: dict[str, Any]) -> Any:
        array = self._arrays[node["name"]]
        if node["as"] == "array":
            return array
        frame = pl.read_ipc(io.BytesIO(array.tobytes())).rechunk()
        return frame.to_series() if node["as"] == "series" else frame
