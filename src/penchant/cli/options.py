"""Arguments and options that several commands share."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from penchant.errors import SettingError

if TYPE_CHECKING:
    from penchant.models.recommender import Recommender
    from penchant.models.workers import Workers

FormatName = Literal["table", "csv", "json"]

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.", show_default=False)]
ModelOutput = Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
Format = Annotated[
    FormatName | None,
    typer.Option("--format", help="By default a table, or with -o what the file's name says.", show_default=False),
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to a .csv, .json or .parquet file.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, all cores. It never changes the result.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model. May be repeated.")
]
ClusterAddress = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS|local", help="Spread the work over a Ray cluster.")
]
Count = Annotated[int, typer.Option("-n", min=1, help="The length of a list.")]


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"--set takes KEY=VALUE, such as --set factors=32, not {assignment!r}.")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


def executor_at(address: str | None) -> AbstractContextManager[Workers]:
    if address is None:
        from penchant.models.workers import HERE

        return nullcontext(HERE)
    from penchant.cluster import Cluster

    return Cluster(address)


def load_model(path: Path) -> Recommender:
    from penchant.models.recommender import load

    return load(path)
