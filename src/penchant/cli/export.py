from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.options import ModelFile, load_model
from penchant.reporting import remark


def export(
    model: ModelFile,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")],
    neighbours: Annotated[int, typer.Option(min=1, help="How many to list for each item.")] = 20,
) -> None:
    """Write a model's vectors and each item's neighbours as Parquet."""
    for path in load_model(model).export(folder, neighbours=neighbours):
        remark(f"Wrote {path}.")
