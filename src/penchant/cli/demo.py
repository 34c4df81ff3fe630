from typing import TYPE_CHECKING, Annotated

import typer

from penchant import registry
from penchant.cli.options import Seed, Threads
from penchant.reporting import progress, tracked

if TYPE_CHECKING:
    import polars as pl

    from penchant.data.interactions import Interactions
    from penchant.models.recommender import Recommender

_SIZE = {"ratings": 300_000, "users": 3_000, "items": 800}
_LADDER = {
    "item-mean": "what everyone thinks of the film",
    "baseline": "and how generous the viewer is",
    "item-knn": "and what the viewer made of similar films",
    "svd": "or the viewer's taste, as a few dozen numbers",
    "auto": "a blend that also follows the viewer's moods",
}
_ORDINARY_LENGTH, _ORDINARY_MEAN = 40, 4.0


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Then serve the model, to try in a browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for --serve.")] = 8000,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """See the whole job done on simulated ratings: train, compare, recommend and explain."""
    if serve:
        from penchant.serve import require_server

        require_server()
    _say(
        "This demo runs on simulated data: {ratings:,} ratings of {items:,} films by {users:,} viewers.".format(**_SIZE)
    )
    _say("The first run also compiles Penchant's numerical code, which is kept for later runs.")
    with progress("simulating"):
        from penchant.data.simulator import simulate
        from penchant.evaluation import split
        from penchant.tables import text_table

        train, test = split.latest(simulate(**_SIZE, seed=seed), seed=seed)
    _say(f"\n1. Each viewer's latest ratings, {len(test):,} in all, are hidden. Each model predicts them.")
    ladder, model = _climb(train, test, seed, threads)
    _say(f"\n{text_table(ladder)}\n\nRMSE is the typical miss, in stars. Lower is better.")
    with progress("recommending"):
        viewer, loved, picks = _one_viewer(model)
    _say(f"\n2. Viewer {viewer} gave their best ratings to these:\n\n{text_table(loved)}")
    _say("\n3. So auto recommends:")
    for pick in picks.iter_rows(named=True):
        genres = ", ".join(pick["genres"])
        _say(f"\n   {pick['rank']}. {pick['title']} [{genres}]: {pick['prediction']:.1f} stars expected")
        _say(f"      because {pick['because']}")
    _say("\nNow try your own data:\n\n   penchant train ratings.csv -o my.penchant")
    _say("   penchant recommend my.penchant --user ID --explain")
    if serve:
        from penchant.serve.demo import serve_demo

        serve_demo(model, port=port)


def _climb(train: Interactions, test: Interactions, seed: int, threads: int | None) -> tuple[pl.DataFrame, Recommender]:
    """A row for each rung of the ladder, and the model at the top."""
    import polars as pl

    truth, rungs = pl.Series(test.values.exact()), []
    for name in tracked(_LADDER, "training"):
        fitted = registry.model(name, **{"effort": "fast"} if name == "auto" else {}).fit(
            train, seed=seed, threads=threads
        )
        misses = (fitted.predict(test)["prediction"] - truth).to_numpy()
        rungs.append({"model": name, "rmse": float((misses**2).mean() ** 0.5), "knows": _LADDER[name]})
    return pl.DataFrame(rungs), fitted


def _one_viewer(model: Recommender) -> tuple[object, pl.DataFrame, pl.DataFrame]:
    """Someone with a history of ordinary length who likes most of it, their favourites, and their list."""
    import numpy as np
    import polars as pl

    data = model.data
    means = np.bincount(data.user_codes, data.values.exact(), len(data.users)) / data.user_counts.clip(1)
    user = int((abs(data.user_counts / _ORDINARY_LENGTH - 1) + abs(means - _ORDINARY_MEAN)).argmin())
    rated, ratings = data.chunk(user, user + 1).row(0)
    loved = data.item_details[rated].select("title", "genres", rating=pl.Series(ratings))
    viewer = data.users.values[user]
    best = loved.sort("rating", descending=True, maintain_order=True).head(5)
    picks = model.recommend(viewer, 5, explain=True)
    return (
        viewer,
        best,
        picks.join(data.item_details.select("genres", item=data.items.values), "item", maintain_order="left"),
    )


def _say(text: str) -> None:
    print(text, flush=True)
