from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant.cli.options import Seed
from penchant.reporting import counted, remark


def simulate(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv, .csv.gz or .parquet file.")],
    ratings: Annotated[int, typer.Option(min=1, help="How many ratings to make.")] = 100_000,
    users: Annotated[int | None, typer.Option(min=1, help="By default, in proportion to the ratings.")] = None,
    items: Annotated[int | None, typer.Option(min=1, help="By default, in proportion to the ratings.")] = None,
    titles: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the catalogue, for --items.")] = None,
    layout: Annotated[
        Literal["table", "prize"], typer.Option(help="prize makes a folder in the Netflix Prize's text format.")
    ] = "table",
    seed: Seed = 0,
) -> None:
    """Make up ratings with the shape of the Netflix Prize's."""
    from penchant.cli.output import emit
    from penchant.data.simulator.world import World
    from penchant.data.simulator.writing import write_prize_folder, write_table

    world = World.create(ratings, users, items, seed)
    if titles:
        emit(world.catalogue().rename({"id": "item"}), None, titles)
    (write_prize_folder if layout == "prize" else write_table)(world, output)
    remark(f"Wrote {counted(ratings, 'simulated rating')} by {counted(world.shape[0], 'user')} to {output}.")
