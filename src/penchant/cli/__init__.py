"""The command line: it parses, calls the library and prints. Commands import the library only when they run."""

import atexit
import gc
import os
import sys
from importlib import import_module

import typer

from penchant import __version__
from penchant.cli.overwriting import GuardedCommand
from penchant.errors import PenchantError
from penchant.reporting import printable

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

# Each is a function or a Typer group of that name, in the module of that name.
COMMANDS = (
    "demo",
    "inspect",
    "train",
    "predict",
    "recommend",
    "explain",
    "similar",
    "together",
    "audience",
    "update",
    "export",
    "evaluate",
    "tune",
    "models",
    "decompose",
    "lesson",
    "simulate",
    "prepare",
    "report",
    "text",
    "serve",
    "experiment",
    "contest",
)


def build_app(wanted: str | None = None) -> typer.Typer:
    """The whole application, or just the wanted command, which starts faster."""
    app = typer.Typer(
        help="Turn ratings or purchases into recommendations that can be measured, explained and served.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_common_options)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        command = getattr(import_module(f"penchant.cli.{name}"), str(name))
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = GuardedCommand
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=GuardedCommand)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    from penchant.cli.terminal import reporting_to_terminal

    if arguments is None:
        arguments = sys.argv[1:]
        # Imports make many objects and no garbage. Searching them as they come, and at exit, takes a fifth of a second.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        with reporting_to_terminal():
            build_app(arguments[0] if arguments else None)(arguments, prog_name="penchant")
    except PenchantError as error:
        _fail(str(error))
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("There is not enough memory for this. Try a smaller model or less data.")
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(message: str) -> None:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"penchant {__version__}")
        raise typer.Exit


def _common_options(
    version: bool = typer.Option(False, "--version", help="Show the version.", callback=_show_version, is_eager=True),
) -> None:
    pass
