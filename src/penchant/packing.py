"""Records as a JSON tree and named arrays, and back."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Array
from penchant.errors import PenchantError
from penchant.records import Record, stored_fields

MODEL_TAG = "model:"


class Packer:
    """What appears twice is stored once."""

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


class Unpacker:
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
