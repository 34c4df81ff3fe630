"""Asking a model what it needs without training it, so that no member refuses after others have taken minutes."""

import math
from collections.abc import Iterator, Sequence

from penchant.arrays import Array
from penchant.data.interactions import Interactions
from penchant.errors import PenchantError
from penchant.models.model import Model
from penchant.models.run import Run, memory_budget
from penchant.reporting import remark


class _Answer(Exception):
    """Carries the bytes that a model asked for."""


class _Enquiry(Run):
    """A run that ends where the model states its need, or at its first epoch if it states none."""

    def reserve(self, size: float, instead: str) -> None:
        if size > memory_budget():
            super().reserve(size, instead)
        raise _Answer(size)

    def epochs(self, count: int, state: Sequence[Array] = ()) -> Iterator[int]:
        raise _Answer(0)

    def child(self, name: str) -> Run:
        return self


def bytes_needed(model: Model, data: Interactions) -> float:
    """What a model reserves for this data. If it would refuse the data, its own error is raised.

    Only built-in models are sure to state their need before any long step, so others are taken to need nothing.
    """
    model.check_suits(data)
    try:
        if is_built_in(model):
            model.train(data, _Enquiry(model.name))
    except _Answer as answer:
        return float(answer.args[0])
    return 0.0


def fits(member: Model, data: Interactions, most: float = math.inf) -> bool:
    """Whether it needs at most this many bytes. One that would refuse the data is left out with a remark."""
    try:
        return bytes_needed(member, data) <= most
    except PenchantError as refusal:
        remark(f"Leaving out a member: {str(refusal).partition('. ')[0].removesuffix('.')}.")
        return False


def is_built_in(model: Model) -> bool:
    return type(model).__module__.startswith("penchant.")
