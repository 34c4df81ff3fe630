from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant import registry
from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import (
    ClusterAddress,
    Count,
    Format,
    Output,
    Seed,
    Settings,
    Threads,
    executor_at,
    parse_settings,
)
from penchant.errors import SettingError, did_you_mean

if TYPE_CHECKING:
    from penchant.models.model import Model
    from penchant.models.recommender import Recommender

_SPLITS = (
    "random, latest, next, time, k-fold, prize, leave-one-out, given-5 (any number) or given-k (1, 5 and 20). "
    "By default next for purchases, latest for ratings, and random without times."
)


@reads_data
def evaluate(
    read: Reader,
    data: DataSource,
    models: Annotated[
        list[str] | None,
        typer.Option("-m", "--model", help="A name, a file from tune, or with --test a model file. May be repeated."),
    ] = None,
    settings: Settings = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Train on all of DATA and test on this.")] = None,
    split: Annotated[str | None, typer.Option(metavar="KIND", help=_SPLITS)] = None,
    share: Annotated[
        float | None, typer.Option(help="The share of rows, or of users, to hold out. By default 0.1.")
    ] = None,
    folds: Annotated[int | None, typer.Option(min=2, help="For --split k-fold. By default 5.")] = None,
    cut: Annotated[str | None, typer.Option(metavar="DATE", help="Test on everything from this moment on.")] = None,
    n: Count = 10,
    liked: Annotated[
        float | None, typer.Option(help="The least value that makes an item relevant. By default, 4 stars of 5.")
    ] = None,
    lists: Annotated[bool, typer.Option(help="Measure lists as well as ratings.")] = True,
    max_users: Annotated[int | None, typer.Option(min=1, help="Make lists for only this many users.")] = None,
    references: Annotated[
        bool | None, typer.Option(help="Add rows for the baseline and popularity. By default, in the table only.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    cluster: ClusterAddress = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Measure models on rows that they have not seen."""
    from penchant.cli.output import emit, emit_text, format_of
    from penchant.data.read import options_like
    from penchant.evaluation.evaluate import evaluate as measure
    from penchant.evaluation.summary import summary

    chosen = _with_settings([_named(name) for name in models or [registry.DEFAULT_MODEL]], parse_settings(settings))
    for_people = format_of(format, output) == "table"
    interactions = read(data)
    with executor_at(cluster) as executor:
        results = measure(
            chosen,
            interactions,
            test=None if test is None else read(test, **options_like(interactions)),
            split=split,
            n=n,
            share=share,
            folds=folds,
            cut=cut,
            liked=liked,
            lists=lists,
            max_users=max_users,
            references=for_people if references is None else references,
            seed=seed,
            threads=threads,
            executor=executor,
        )
    if for_people:
        emit_text(summary(results, n), output)
    else:
        emit(results, format, output)


def _named(name: str) -> Model | Recommender:
    from penchant import storage
    from penchant.evaluation.settings_file import read_settings
    from penchant.models.recommender import load

    if name in registry.model_names() or not (name.endswith((".json", ".penchant")) or Path(name).is_file()):
        return registry.model(name)
    return load(name) if name.endswith(".penchant") or storage.contents(name) else read_settings(name)


def _with_settings(models: list[Model | Recommender], settings: dict[str, str]) -> list[Model | Recommender]:
    """Each setting goes to the models that have it."""
    from penchant.models.model import Model

    known = dict.fromkeys(name for each in models if isinstance(each, Model) for name in each.settings)
    for name in settings.keys() - known.keys():
        raise SettingError(f"None of the models to train has a setting {name!r}. {did_you_mean(name, known)}")
    return [
        each.with_settings(**{name: settings[name] for name in settings if name in each.settings})
        if isinstance(each, Model)
        else each
        for each in models
    ]
