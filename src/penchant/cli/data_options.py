"""The options for reading data, declared once for every command that reads any."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from penchant.cli.list_options import item_ids

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions

DataSource = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, folder, database URL or public set's name.", show_default=False)
]


def _option(kind: Any, help: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(help=help, metavar=metavar, show_default=False)]


# Each is the keyword of the same name in `penchant.read`.
_OPTIONS: dict[str, Any] = {
    "items": _option(list[str], "A table of items' titles, genres and so on. May be repeated.", "FILE"),
    "users": _option(list[str], "A table of users' attributes.", "FILE"),
    "kind": _option(Literal["ratings", "implicit"], "Whether values are ratings or counts."),
    "zeros": _option(Literal["rating", "unrated"], "Whether 0 is a rating, or means seen but not rated."),
    "unrated": _option(str, "Another value that means seen but not rated, such as -1, or none.", "VALUE"),
    "user_column": _option(str, "The users' column, by name or position from 1.", "COLUMN"),
    "item_column": _option(str, "The items' column.", "COLUMN"),
    "value_column": _option(str, "The column of ratings or counts, or none.", "COLUMN"),
    "time_column": _option(str, "The column of times, or none.", "COLUMN"),
    "order_column": _option(str, "The column of order numbers, or none.", "COLUMN"),
    "exclude_items": _option(list[str], "Items to leave out for good: ids with commas between, or a file.", "IDS|FILE"),
    "date_order": _option(Literal["dmy", "mdy", "ymd"], "How to read a date such as 01/02/24."),
    "decimal": _option(Literal["point", "comma"], "The decimal mark, for a number such as 1,234."),
    "grid": _option(bool, "Whether the table has a row per user and a column per item."),
    "sheet": _option(str, "The sheet of a workbook.", "NAME"),
    "query": _option(str, "A query, or a table's name, to read from a database.", "SQL"),
}


@dataclass(frozen=True)
class Reader:
    options: dict[str, Any]
    """The options that were typed, as keywords for `penchant.read`."""

    def __call__(self, source: str, /, **defaults: Any) -> Interactions:
        """Read a source with the options that were typed, and these for any that were not."""
        from penchant.data.read import read

        return read(source, **(defaults | self.options))


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the reading options. It receives them as its first parameter, a `Reader`."""
    return _with_options(command, tuple(_OPTIONS))


def reads_pairs(command: Callable[..., None]) -> Callable[..., None]:
    """`reads_data`, with only the options that bear on a table of users, items and times."""
    return _with_options(command, ("user_column", "item_column", "time_column", "date_order", "grid", "sheet", "query"))


def _with_options(command: Callable[..., None], names: tuple[str, ...]) -> Callable[..., None]:
    @functools.wraps(command)
    def with_reader(**arguments: Any) -> None:
        typed = {name: value for name in names if (value := arguments.pop(name)) is not None}
        if "exclude_items" in typed:
            typed["exclude_items"] = item_ids(typed["exclude_items"])
        command(Reader(typed), **arguments)

    own = list(inspect.signature(command).parameters.values())[1:]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_OPTIONS[name])
        for name in names
    ]
    with_reader.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_reader.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_reader
