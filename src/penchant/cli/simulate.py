from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant.cli.options import Seed
from penchant.cli.overwriting import check_output
from penchant.errors import SettingError
from penchant.reporting import counted, remark


def simulate(
    target: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv, .json or .parquet file.")],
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
    from penchant.data.simulator.writing import table_rows, write_prize_folder

    # The Prize's layout is a folder, so this command checks its own outputs.
    if layout == "table":
        check_output(target)
    if titles:
        check_output(titles)
        if titles.resolve() == target.resolve():
            raise SettingError("--titles and -o name the same file. Give each its own.")
    world = World.create(ratings, users, items, seed)
    if titles:
        emit(world.catalogue().rename({"id": "item"}), None, titles)
    if layout == "prize":
        write_prize_folder(world, target.expanduser())
    else:
        emit(table_rows(world), None, target)
    remark(f"Wrote {counted(ratings, 'simulated rating')} by {counted(world.shape[0], 'user')} to {target}.")
