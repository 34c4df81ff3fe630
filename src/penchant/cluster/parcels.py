"""Sending tasks and fetching results, so that the data or model that they share travels once."""

import io
import pickle
from typing import Any

import ray
from ray import cloudpickle

from penchant.data.interactions import Interactions
from penchant.errors import PenchantError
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


def fetched(result: Any) -> Any:
    """A task's result. A user's mistake on a worker arrives as itself."""
    try:
        return ray.get(result)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, PenchantError) else error from None
    except ray.exceptions.RayError as error:
        reason = str(error).strip().partition("\n")[0]
        raise PenchantError(f"Ray gave up on a task. Check that its nodes are up and have memory: {reason}") from error


def serialised_size(value: Any) -> int:
    """The bytes that Ray makes of a value: a pickle, and beside it the arrays as they are."""
    arrays: list[pickle.PickleBuffer] = []
    return len(cloudpickle.dumps(value, 5, buffer_callback=arrays.append)) + sum(each.raw().nbytes for each in arrays)


def whole(value: Any) -> bytes:
    """Arrays come out of this writable, as kernels are compiled for. Out of Ray's own store they do not."""
    return cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL)  # type: ignore[no-any-return]
