from pathlib import Path
from typing import Annotated, Any

import typer

from penchant.cli.list_options import Allow, Deny, InStock, Repeats, Where, item_filters
from penchant.cli.options import ClusterAddress, Count, Format, ModelFile, Output, load_model
from penchant.errors import SettingError
from penchant.reporting import notice


def recommend(
    model: ModelFile,
    user: Annotated[list[str] | None, typer.Option(metavar="ID", help="May be repeated.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new person's items and ratings, or their export.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="A list for every user.")] = False,
    n: Count = 10,
    explain: Annotated[bool, typer.Option("--explain", help="Say which of their items led to each.")] = False,
    allow: Allow = None,
    deny: Deny = None,
    in_stock: InStock = None,
    where: Where = None,
    repeats: Repeats = False,
    diversity: Annotated[float, typer.Option(min=0, max=1, help="Trade score for variety, from 0 to 1.")] = 0.0,
    new_items: Annotated[
        int,
        typer.Option(min=0, metavar="K", help="Keep the last K places for described items that nobody has had yet."),
    ] = 0,
    cluster: ClusterAddress = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the best items for a user, a new person, or everyone."""
    if sum([bool(user), history is not None, everyone]) != 1:
        raise SettingError("Say who the list is for, with one of --user ID, --history FILE and --all.")
    if cluster and not everyone:
        raise SettingError("--cluster shares out the lists of --all. Leave it out for a few people.")
    from penchant.cli.output import emit

    recommender = load_model(model)
    rules: dict[str, Any] = item_filters(recommender.data, allow, deny, where, in_stock) | {
        "repeats": repeats,
        "diversity": diversity,
        "new_items": new_items,
        "explain": explain,
    }
    if cluster:
        from penchant.cluster import Cluster

        with Cluster(cluster) as workers:
            emit(workers.recommend_batches(recommender, n, **rules), format, output)
        return
    if everyone:
        emit(recommender.recommend_batches(None, n, **rules), format, output)
        return
    lists = recommender.recommend(user, n, history=history, **rules)
    for stranger in lists["user"].filter(lists["fallback"]).unique(maintain_order=True):
        notice(f"The model has no history for user {stranger}, so they get the most popular items.")
    if lists.is_empty():
        notice("No item is left to recommend: all are seen or filtered out.")
    emit(lists, format, output)
