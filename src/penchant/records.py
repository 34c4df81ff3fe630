"""Dataclasses that declare their arrays, so that saving, checking and growing them is written once."""

from dataclasses import Field, dataclass, field, fields
from functools import cache, partial
from typing import Any, ClassVar, cast

import numpy as np

from penchant.arrays import Array
from penchant.threads import over_spans, spans

_CACHED_VALUES = 1 << 20

Axis = str | int
"""A length, or a name that stands for the same length throughout a record."""


class MalformedRecordError(Exception):
    """A record whose arrays do not fit together."""


class NotFiniteError(MalformedRecordError):
    """A record that holds NaN or infinity."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise MalformedRecordError(problem)


@dataclass(frozen=True)
class Layout:
    """What an array field must look like."""

    dtype: type[np.generic]
    axes: tuple[Axis, ...]
    fill: float = 0
    below: str | None = None


def floats(*axes: Axis, fill: float = 0) -> Any:
    """A field of finite float32. `fill` is what a user or item gets before anything is learned about it."""
    return field(repr=False, metadata={"layout": Layout(np.float32, axes, fill)})


def doubles(*axes: Axis, fill: float = 0) -> Any:
    return field(repr=False, metadata={"layout": Layout(np.float64, axes, fill)})


def longs(*axes: Axis, fill: int = 0) -> Any:
    """A field of int64 that no kernel indexes with: counts, times."""
    return field(repr=False, metadata={"layout": Layout(np.int64, axes, fill)})


def indices(*axes: Axis, below: str) -> Any:
    """A field of uint32 positions along the axis named by `below`."""
    return field(repr=False, metadata={"layout": Layout(np.uint32, axes, below=below)})


def sparse(rows: Axis, columns: Axis) -> Any:
    """A field that holds a `Sparse` matrix."""
    return field(repr=False, metadata={"layout": Layout(np.float32, (rows, columns))})


class Record:
    """A frozen dataclass that can be saved. Its fields hold plain values, arrays, Polars data or other records."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    classes: ClassVar[dict[str, type[Record]]] = {}

    def __init_subclass__(cls) -> None:
        taken = Record.classes.get(cls.tag(), cls)
        if cls.tag() == cls.__name__ and taken.__module__ != cls.__module__:
            raise TypeError(f"{taken.__module__} already saves a record named {cls.__name__}")
        Record.classes[cls.tag()] = cls

    @classmethod
    def tag(cls) -> str:
        """The name that a saved file knows this class by. Renaming a class therefore changes the format."""
        return cls.__name__ if cls.__module__.startswith("penchant.") else f"custom:{cls.__name__}"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles, which only a cluster uses, leave out what was cached.
        return partial(type(self), **{name: getattr(self, name) for name in stored_fields(type(self))}), ()

    def sizes(self) -> dict[str, int]:
        """Axis lengths that are fixed from outside the arrays."""
        return {}

    def check(self) -> None:
        """Make sure that no kernel can be led outside an array. Extend it for rules that layouts cannot state."""
        sizes = self.sizes()
        declared = [(name, layout, getattr(self, name)) for name, layout in layouts(type(self))]
        for name, layout, value in declared:
            expect(value.dtype == layout.dtype and len(value.shape) == len(layout.axes), f"{name} has the wrong type")
            for axis, length in zip(layout.axes, value.shape, strict=True):
                wanted = sizes.setdefault(axis, length) if isinstance(axis, str) else axis
                expect(length == wanted, f"{name} has the wrong size")
        for name, layout, value in declared:
            array = value if isinstance(value, np.ndarray) else value.values
            expect(array.flags.c_contiguous, f"{name} is not contiguous")
            if layout.below and array.size:
                expect(array.max() < sizes[layout.below], f"{name} points out of range")
            if array.dtype.kind == "f" and not all_finite(array):
                raise NotFiniteError(f"{name} is not finite")


def all_finite(values: Array) -> bool:
    def is_finite(first: int, last: int) -> bool:
        # The extremes carry any NaN or infinity, and need no array of flags.
        return bool(np.isfinite(flat[first:last].min()) and np.isfinite(flat[first:last].max()))

    flat = values.ravel(order="K")
    return all(over_spans(is_finite, spans(len(flat), _CACHED_VALUES)))


def layouts(record: type[Record]) -> tuple[tuple[str, Layout], ...]:
    return _declarations(cast(type, record))[0]


def stored_fields(record: type[Record]) -> tuple[str, ...]:
    return _declarations(cast(type, record))[1]


@cache
def _declarations(record: type) -> tuple[tuple[tuple[str, Layout], ...], tuple[str, ...]]:
    declared = tuple((each.name, each.metadata["layout"]) for each in fields(record) if "layout" in each.metadata)
    return declared, tuple(each.name for each in fields(record) if each.init)
