from typing import Annotated

import typer

from penchant import registry
from penchant.cli.options import Format, Output


def models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this model's settings.")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the models, or the settings of one."""
    from penchant.cli.output import emit
    from penchant.models.reference import models_table, settings_table

    emit(models_table() if name is None else settings_table(registry.model_class(name)), format, output)
