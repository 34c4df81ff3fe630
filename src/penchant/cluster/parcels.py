"""Pickling tasks and results so that the data or model that they share travels once."""

import io
import pickle
from typing import Any

from ray import cloudpickle

from penchant.data.interactions import Interactions
from penchant.models.recommender import Recommender


def pack(value: Any, shared: list[Any], *, may_add: bool) -> tuple[bytes, list[int]]:
    """A pickle that names shared objects by their positions, and the positions that it names."""
    used: list[int] = []

    def position_of(part: Any) -> int | None:
        if not isinstance(part, Interactions | Recommender):
            return None
        position = next((position for position, known in enumerate(shared) if known is part), len(shared))
        if position == len(shared):
            if not may_add:
                return None
            shared.append(part)
        used.append(position)
        return position

    buffer = io.BytesIO()
    pickler = type("Packer", (cloudpickle.Pickler,), {"persistent_id": staticmethod(position_of)})
    pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue(), sorted(set(used))


def unpack(parcel: bytes, shared: list[Any]) -> Any:
    unpickler = type("Unpacker", (pickle.Unpickler,), {"persistent_load": staticmethod(shared.__getitem__)})
    return unpickler(io.BytesIO(parcel)).load()


def whole(value: Any) -> bytes:
    """Arrays come out of this writable, as kernels are compiled for. Out of Ray's own store they do not."""
    return cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL)  # type: ignore[no-any-return]
