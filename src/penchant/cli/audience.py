from typing import Annotated

import typer

from penchant.cli.list_options import Repeats
from penchant.cli.options import Count, Format, ModelFile, Output, load_model


def audience(
    model: ModelFile,
    item: Annotated[str, typer.Option(metavar="ID|TITLE")],
    n: Count = 10,
    repeats: Repeats = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the users likeliest to want an item."""
    from penchant.cli.output import emit

    emit(load_model(model).audience(item, n, repeats=repeats), format, output)
