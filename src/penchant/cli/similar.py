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
    from penchant.cli.output import emit

    if item is None:
        emit(load_model(model).similar_users(user, n), format, output)
    else:
        emit(load_model(model).similar(item, n, **item_filters(allow, deny, where, in_stock)), format, output)
