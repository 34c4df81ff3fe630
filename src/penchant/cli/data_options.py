"""The options for reading data, declared once for every command that reads any."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

import typer

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions

DataSource = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, folder, database URL or public set's name.", show_default=False)
]

# Each is the keyword of the same name in `penchant.read`.
_OPTIONS: dict[str, Any] = {
    "kind": Annotated[
        Literal["ratings", "implicit"] | None, typer.Option(help="Whether values are ratings or counts.")
    ],
}


class Reader(Protocol):
    def __call__(self, source: str, /, **defaults: Any) -> "Interactions":
        """Read a source with the options that were typed, and these for any that were not."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the reading options. It receives them as its first parameter, a `Reader`."""

    @functools.wraps(command)
    def with_reader(**arguments: Any) -> None:
        typed = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}

        def read_source(source: str, /, **defaults: Any) -> "Interactions":
            from penchant.data.read import read

            return read(source, **(defaults | typed))

        command(read_source, **arguments)

    own = list(inspect.signature(command).parameters.values())[1:]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    with_reader.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_reader.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_reader
