"""Which items a list may hold: allow and deny lists, and conditions on the catalogue."""

import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Mask
from penchant.data.ids import one_or_several
from penchant.data.interactions import Interactions
from penchant.errors import DataError, did_you_mean

Items = Iterable[Any] | str | int
Where = str | Iterable[str] | Mapping[str, Any]

_CONDITION = re.compile(r"(.+?)(>=|<=|!=|==|=|>|<)(.*)", re.DOTALL)
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def allowed_items(data: Interactions, allow: Items | None, deny: Items | None, where: Where | None) -> Mask:
    """Ids that the data lacks are ignored, so that a stock list may hold products that nobody has bought."""
    allowed = np.ones(len(data.items), bool) if allow is None else _listed(data, allow)
    if deny is not None:
        allowed &= ~_listed(data, deny)
    for attribute, relation, values in _conditions(where or ()):
        allowed &= _meets(data.item_details, attribute, relation, values)
    return allowed


def _listed(data: Interactions, items: Items) -> Mask:
    listed = np.zeros(len(data.items) + 1, bool)
    listed[data.items.find(one_or_several(items))] = True
    return listed[:-1]


def _conditions(where: Where) -> Iterable[tuple[str, str, list[str]]]:
    """`genre=Comedy|Drama` and `year>=1990`, or a mapping such as `{"genre": "Comedy", "year": range(1990, 2000)}`."""
    if isinstance(where, Mapping):
        for attribute, wanted in where.items():
            yield attribute, "=", [str(value) for value in one_or_several(wanted)]
        return
    for text in [where] if isinstance(where, str) else where:
        if not (match := _CONDITION.fullmatch(text)):
            raise DataError(f"Cannot read the condition {text!r}. Write it like genre=Comedy or year>=1990.")
        yield match[1].strip(), match[2], [value.strip() for value in match[3].split("|")]


def _meets(details: pl.DataFrame, attribute: str, relation: str, values: list[str]) -> Mask:
    names = {name.lower(): name for name in details.columns}
    name = names.get(attribute.lower()) or names.get(attribute.lower() + "s")
    if name is None:
        advice = did_you_mean(attribute, details.columns) if details.width > 1 else "Train with --items to add some."
        raise DataError(f"The items have no attribute {attribute!r}. {advice}")
    column = details[name]
    if relation in _ORDERINGS or column.dtype.is_numeric():
        wanted = pl.Series(values, dtype=pl.String).cast(pl.Float64, strict=False)
        if wanted.has_nulls() or column.dtype.is_nested() or (relation in _ORDERINGS and len(values) > 1):
            raise DataError(f"{name}{relation}{'|'.join(values)} must compare a number with a number.")
        numbers = column.cast(pl.Float64, strict=False)
        met = _ORDERINGS[relation](numbers, wanted[0]) if relation in _ORDERINGS else numbers.is_in(wanted.to_list())
    else:
        labels = (
            column.cast(pl.List(pl.String))
            if column.dtype.is_nested()
            else column.cast(pl.String).reshape((-1, 1)).arr.to_list()
        )
        lowered = [value.lower() for value in values]
        met = labels.list.eval(pl.element().str.to_lowercase().is_in(lowered)).list.any()
    found: Mask = met.fill_null(False).to_numpy()
    return ~found if relation == "!=" else found
