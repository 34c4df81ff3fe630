from typing import Annotated

import typer

from penchant.cli.list_options import Allow, Deny, InStock, Where, item_filters
from penchant.cli.options import Count, Format, ModelFile, Output, load_model


def together(
    model: ModelFile,
    item: Annotated[list[str], typer.Option(metavar="ID|TITLE", help="An item in the basket. May be repeated.")],
    n: Count = 10,
    allow: Allow = None,
    deny: Deny = None,
    in_stock: InStock = None,
    where: Where = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List what is bought together with a basket."""
    from penchant.cli.output import emit

    recommender = load_model(model)
    filters = item_filters(recommender.data, allow, deny, where, in_stock)
    emit(recommender.bought_together(item, n, **filters), format, output)
