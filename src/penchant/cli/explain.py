from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.options import Format, ModelFile, Output, load_model
from penchant.errors import SettingError


def explain(
    model: ModelFile,
    item: Annotated[str, typer.Option(metavar="ID|TITLE")],
    user: Annotated[str | None, typer.Option(metavar="ID")] = None,
    history: Annotated[Path | None, typer.Option(metavar="FILE", help="A new person's items and ratings.")] = None,
    n: Annotated[int, typer.Option("-n", min=1, help="How many of their items to list.")] = 10,
    format: Format = None,
    output: Output = None,
) -> None:
    """Take one score apart: the baseline, and what each of the user's items adds."""
    if (user is None) == (history is None):
        raise SettingError("Say whose score to explain, with either --user ID or --history FILE.")
    from penchant.cli.output import emit

    emit(load_model(model).explain(user, item, history=history, n=n), format, output)
