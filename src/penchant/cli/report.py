import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from penchant import registry
from penchant.cli.data_options import Reader, reads_data
from penchant.cli.options import Seed, Settings, Threads, load_model, parse_settings
from penchant.errors import SettingError, did_you_mean
from penchant.reporting import remark


@reads_data
def report(
    read: Reader,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="By default, the model file's own.", show_default=False)
    ] = None,
    model: Annotated[
        str | None, typer.Option("-m", "--model", metavar="MODEL", help="A model file, or the name of one to train.")
    ] = None,
    settings: Settings = None,
    split: Annotated[
        Literal["random", "latest", "next", "time"] | None,
        typer.Option(help="Which rows to hide when measuring the model. By default, as in evaluate."),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Measure on these rows, without training a model file again.")
    ] = None,
    max_rows: Annotated[
        int | None, typer.Option(min=1, help="Measure on a sample of users above this size. By default, two million.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading. By default, the file's name.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Write one HTML page of plots about the data, and about a model if one is given."""
    if data is None and (model is None or model in registry.model_names()):
        raise SettingError("Say what to report on: DATA, a model file with --model, or both.")
    from penchant.data.read import options_like
    from penchant.report import write

    chosen: Any = None
    like: dict[str, Any] = {}
    if model in registry.model_names():
        chosen = registry.model(str(model), **parse_settings(settings))
    elif settings:
        raise SettingError("--set changes a model that is to be trained. Name one, as in --model svd.")
    elif model is not None:
        if not Path(model).exists():
            hint = did_you_mean(model, registry.model_names())
            raise SettingError(f"There is no model file or model named {model!r}. {hint}")
        chosen = load_model(Path(model))
        like = options_like(chosen.data) | {"exclude_items": list(chosen.data.excluded) or None}
    interactions = read(chosen.data) if data is None else read(data, **like)
    source = Path(data or str(model))
    write(
        interactions,
        output,
        chosen,
        # A database's URL may hold a password, so only a file gives its name.
        title=title or (source.resolve().name if os.path.exists(source) else None),  # noqa: PTH110
        split=split,
        test=None if test is None else read(test, **options_like(interactions)),
        seed=seed,
        threads=threads,
        **{"max_rows": max_rows} if max_rows else {},
    )
    remark(f"Wrote {output}.")
