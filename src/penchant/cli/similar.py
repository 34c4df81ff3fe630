from typing import Annotated

import typer

from penchant.cli.list_options import Allow, Deny, InStock, Where, item_filters
from penchant.cli.options import Count, Format, ModelFile, Output, load_model
from penchant.errors import SettingError


def similar(
    model: ModelFile,
    item: Annotated[str | None, typer.Option(metavar="ID|TITLE")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID")] = None,
    n: Count = 10,
    allow: Allow = None,
    deny: Deny = None,
    in_stock: InStock = None,
    where: Where = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the items most like one item, or the users most like one user."""
    if (item is None) == (user is None):
        raise SettingError("Say what to compare with, by either --item ID or --user ID.")
    if item is None and (allow or deny or in_stock or where):
        raise SettingError("--allow, --deny, --in-stock and --where choose among items. Leave them out with --user.")
    from penchant.cli.output import emit

    recommender = load_model(model)
    if item is None:
        emit(recommender.similar_users(user, n), format, output)
    else:
        filters = item_filters(recommender.data, allow, deny, where, in_stock)
        emit(recommender.similar(item, n, **filters), format, output)
