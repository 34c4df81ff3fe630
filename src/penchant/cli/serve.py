import os
from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.experiment import Shares, named_values, planned_shares
from penchant.cli.list_options import InStock
from penchant.cli.options import ModelFile
from penchant.errors import PenchantError, SettingError


def serve(
    model: ModelFile,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="PENCHANT_TOKEN", help="A secret that every request must carry.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes, which share the model's memory.")] = 1,
    feedback: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|URL",
            envvar="PENCHANT_FEEDBACK",
            help="The store: a SQLite file or a postgresql:// URL. By default, NAME.feedback.db beside the model.",
        ),
    ] = None,
    no_feedback: Annotated[bool, typer.Option("--no-feedback", help="Use no store, and so no erasures.")] = False,
    in_stock: InStock = None,
    arm: Annotated[
        list[str] | None, typer.Option(metavar="NAME=MODEL", help="Try another model on some users. May be repeated.")
    ] = None,
    holdout: Annotated[float, typer.Option(min=0, max=1, help="The share of users who are shown nothing.")] = 0.0,
    share: Shares = None,
    experiment: Annotated[str | None, typer.Option(metavar="NAME", help="A new name draws the arms anew.")] = None,
) -> None:
    """Answer over HTTP, take feedback, and run experiments."""
    from penchant.serve import require_server

    require_server()
    from penchant.serve import run
    from penchant.serve.experiments.design import Design
    from penchant.serve.settings import Settings

    arms = {name: Path(path).expanduser() for name, path in named_values(arm, "--arm", "new=new.penchant").items()}
    design = None
    if arms or holdout or share or experiment:
        if no_feedback:
            raise SettingError("An experiment needs the store for its log, so leave out --no-feedback.")
        design = Design.of(experiment, list(arms), holdout, planned_shares(share))
    model = model.expanduser()
    if not model.is_file():
        raise PenchantError(f"There is no model file {model}.")
    store = None if no_feedback else feedback or str(model.with_suffix(".feedback.db"))
    if store and not feedback and not os.access(model.parent, os.W_OK):
        raise PenchantError(f"Cannot write {store}. Name another store with --feedback, or use --no-feedback.")
    settings = Settings(model=model, store=store, in_stock=in_stock, token=token, arms=arms, experiment=design)
    run.serve(settings, host=host, port=port, workers=workers)
