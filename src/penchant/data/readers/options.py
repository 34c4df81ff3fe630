"""What a user can say about their data, where it cannot be told from the data."""

import re
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from penchant.data.lines import Kind
from penchant.data.readers.parts import DecimalMark, Hints
from penchant.data.readers.times import DateOrder
from penchant.errors import SettingError, did_you_mean

Zeros = Literal["rating", "unrated"]
Column = str | int | None
"""A column's name, or its position from 1. `"none"` says that there is no such column."""

_CHOICES = {"kind": Kind, "zeros": Zeros, "date_order": DateOrder, "decimal": DecimalMark}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read`. Each is also an option of the command line, and None means "tell from the data"."""

    items: Any = None
    users: Any = None
    kind: Kind | None = None
    zeros: Zeros | None = None
    unrated: float | str | None = None
    user_column: Column = None
    item_column: Column = None
    value_column: Column = None
    time_column: Column = None
    order_column: Column = None
    exclude_items: Any = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    grid: bool | None = None
    sheet: str | None = None
    query: str | None = None

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise SettingError(f"Reading has no option {name!r}. {did_you_mean(name, known)}")
            if name in _CHOICES and value not in (None, *(choices := get_args(_CHOICES[name]))):
                raise SettingError(f"{name} must be {' or '.join(choices)}, not {value!r}.")
        if str(mark := given.get("unrated")).lower() != "none" and not re.fullmatch(r"-?\d+(\.\d+)?", str(mark)):
            raise SettingError(f"unrated must be a number, such as -1, or none, not {mark!r}.")
        return cls(**given)

    @property
    def unrated_marks(self) -> tuple[float, ...]:
        """The values that stand for no rating."""
        marks = {0.0} if self.zeros == "unrated" else set()
        return tuple(sorted(marks if str(self.unrated).lower() == "none" else marks | {float(str(self.unrated))}))

    @property
    def named_columns(self) -> dict[str, str]:
        """The columns that were named, by role."""
        given = {role: getattr(self, f"{role}_column") for role in ("user", "item", "value", "time", "order")}
        return {role: str(column) for role, column in given.items() if column is not None}

    def hints(self) -> Hints:
        names = [name for name in self.named_columns.values() if not name.isdigit() and name.lower() != "none"]
        return Hints(names=names, query=self.query, sheet=self.sheet, grid=self.grid)
