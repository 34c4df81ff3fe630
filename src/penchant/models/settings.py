"""A model's settings, each declared once. The command line, tuning, saving and the docs all derive from this."""

import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints

from penchant import registry
from penchant.errors import SettingError

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting:
    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    search: Sequence[Any] | None = None
    """What tuning tries: a tuple is a range (logarithmic if it starts above zero), and a list holds the choices."""
    name: str = ""
    annotation: Any = None

    @property
    def types(self) -> tuple[Any, ...]:
        return _alternatives(self.annotation)

    @property
    def accepts(self) -> str:
        """The allowed values, in words."""
        words = " or ".join(dict.fromkeys(_in_words(kind) for kind in self.types if kind is not NoneType))
        if self.low is not None and self.high is not None:
            return f"{words} from {self.low:g} to {self.high:g}"
        return f"{words} of at least {self.low:g}" if self.low is not None else words

    def checked(self, given: Any) -> Any:
        """The value in the setting's own type. Text is read as it would be typed."""
        if NoneType in self.types and (given is None or (isinstance(given, str) and given.lower() in ("none", "auto"))):
            return None
        try:
            value = _converted(given, self.annotation)
        except SettingError:
            raise
        except KeyError, TypeError, ValueError, OverflowError:
            value = None
        if value is None or (isinstance(value, int | float) and not self._in_bounds(value)):
            raise SettingError(f"{self.name} must be {self.accepts}, not {given!r}.")
        return value

    def _in_bounds(self, number: float) -> bool:
        return (self.low is None or number >= self.low) and (self.high is None or number <= self.high)


def setting(
    default: Any, help: str, *, low: float | None = None, high: float | None = None, search: Sequence[Any] | None = None
) -> Any:
    """Declare a field of a model. By convention a default of None means "chosen from the data"."""
    return field(default=default, metadata={"setting": Setting(default, help, low, high, search)})


def settings_of(model_class: type) -> dict[str, Setting]:
    return _declared(model_class)


@cache
def _declared(model_class: type) -> dict[str, Setting]:
    hints = get_type_hints(model_class)
    return {
        each.name: replace(
            each.metadata.get("setting", Setting(each.default, "")), name=each.name, annotation=hints[each.name]
        )
        for each in fields(model_class)
    }


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    if isinstance(annotation, TypeAliasType):
        return _alternatives(annotation.__value__)
    if isinstance(annotation, UnionType):
        return tuple(kind for part in get_args(annotation) for kind in _alternatives(part))
    return (annotation,)


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "fit")


def _converted(given: Any, annotation: Any) -> Any:
    """The first of a union's types decides, so `Model | str` takes a model or its name and holds a model."""
    kind = _alternatives(annotation)[0]
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}[str(given).lower()]
    if get_origin(kind) in (tuple, Sequence):
        parts = [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given
        return tuple(_converted(part, get_args(kind)[0]) for part in parts)
    if kind is bool:
        return _TRUTHS[str(given).lower()]
    if kind in (int, float) and isinstance(given, str | numbers.Real) and not isinstance(given, bool):
        number = float(given)
        if math.isfinite(number) and (kind is float or number.is_integer()):
            return kind(number)
    elif kind is str:
        return os.fspath(given)
    elif _is_model(kind) and isinstance(given, str):
        return registry.model(given)
    elif kind not in (int, float) and isinstance(given, get_origin(kind) or kind):
        return given
    raise TypeError(given)


def _in_words(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, get_args(kind)))
    if get_origin(kind) in (tuple, Sequence):
        return "a list, separated by commas"
    return {bool: "true or false", int: "a whole number", float: "a number", str: "text"}.get(
        kind, "a model" if _is_model(kind) else "a value"
    )
