from typing import Annotated

import typer

from penchant.cli.list_options import Allow, Deny, InStock, Where, item_filters
from penchant.cli.options import Count, Format, ModelFile, Output, load_model


def similar(
    model: ModelFile,
    item: Annotated[str, typer.Option(metavar="ID|TITLE")],
    n: Count = 10,
    allow: Allow = None,
    deny: Deny = None,
    in_stock: InStock = None,
    where: Where = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the items most like one item."""
    from penchant.cli.output import emit

    emit(load_model(model).similar(item, n, **item_filters(allow, deny, where, in_stock)), format, output)
