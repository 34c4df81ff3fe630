"""Notices and progress. The library reports here; the command line decides how that looks."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

logger = logging.getLogger("penchant")
_display: ContextVar[Display | None] = ContextVar("display", default=None)

_CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def printable(text: str) -> str:
    """Text with its control codes spelt out, so that no terminal obeys them."""
    return text.translate(_CONTROL_CODES)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def fact_text(fact: Any) -> str:
    """A value for people to read. Nothing, and an empty collection, give no text."""
    match fact:
        case None:
            return ""
        case bool():
            return "yes" if fact else "no"
        case int():
            return f"{fact:,}"
        case float():
            return f"{fact:,.0f}" if abs(fact) >= 10_000 else f"{fact:.5g}"
        case list() | tuple():
            return ", ".join(map(fact_text, fact))
        case dict():
            return ", ".join(f"{name}={fact_text(value)}" for name, value in fact.items())
    return str(fact)


def notice(text: str) -> None:
    """Tell the user something that affects the result. Reaches standard error unless logging says otherwise."""
    logger.warning(printable(text))


def remark(text: str) -> None:
    """Tell the user something of interest. The command line shows it; Python logs it at INFO."""
    logger.info(printable(text))


def progress(label: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """A bar for the length of a `with` block, which yields a function that advances it."""
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda _amount: None)


def tracked[T](steps: Collection[T], label: str) -> Iterator[T]:
    """The steps, with a bar that advances after each."""
    with progress(label, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)


@contextmanager
def showing_progress(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
