"""Errors that a user can mend, each with a message that says how."""

import difflib
import importlib.util
import shlex
import sys
from collections.abc import Iterable


class PenchantError(ValueError):
    """A mistake in the input or the options. The command line prints it without a traceback."""


class DataError(PenchantError):
    """Data that cannot be read, or that does not suit the job."""


class SettingError(PenchantError):
    """An unknown model, or a setting that is misspelt or out of bounds."""


class DivergenceError(PenchantError):
    """Training ran away to values that mean nothing."""


class DamagedFileError(PenchantError):
    """A saved file that is truncated, altered or of another kind."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one may be a misspelling of."""
    return next(iter(difflib.get_close_matches(word.lower(), known, n=1)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    words = list(known)
    if near := nearest(word, words):
        return f"Did you mean {near!r}?"
    return f"Choose from: {', '.join(words)}." if words else "There are none."


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise PenchantError(
            f"{purpose} needs {missing[0]}, which comes with the {extra!r} extra. "
            f'Add it with: {shlex.quote(sys.executable)} -m pip install "penchant[{extra}]"'
        )
