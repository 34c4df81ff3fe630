from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant import registry
from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import (
    ClusterAddress,
    Count,
    Format,
    Seed,
    Settings,
    Threads,
    executor_at,
    parse_settings,
)
from penchant.errors import SettingError
from penchant.reporting import remark


@reads_data
def tune(
    read: Reader,
    data: DataSource,
    model: Annotated[str, typer.Option("-m", "--model", help="See `penchant models`.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Save the best settings as JSON, for train --settings."),
    ] = None,
    search: Annotated[Literal["random", "grid", "optuna"], typer.Option(help="How to choose trials.")] = "random",
    trials: Annotated[int | None, typer.Option(min=1, help="By default 30, or a whole grid.")] = None,
    tries: Annotated[
        list[str] | None,
        typer.Option("--try", metavar="KEY=A,B|KEY=LOW..HIGH", help="Search only this setting. May be repeated."),
    ] = None,
    settings: Settings = None,
    metric: Annotated[str | None, typer.Option(help="By default rmse for ratings and ndcg for lists.")] = None,
    split: Annotated[
        Literal["random", "latest", "next", "time"] | None, typer.Option(help="By default, as in evaluate.")
    ] = None,
    n: Count = 10,
    prune: Annotated[bool, typer.Option(help="Cut short the trials that look poor.")] = True,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to keep results for resuming. By default, beside -o.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    cluster: ClusterAddress = None,
    format: Format = None,
) -> None:
    """Search for a model's best settings. Run the same command again to resume."""
    from penchant.cli.output import emit
    from penchant.evaluation.tune import tune as search_settings
    from penchant.models.model import setting_text

    fixed, space = parse_settings(settings), _space(tries)
    for name in fixed.keys() & space.keys():
        raise SettingError(f"{name} is in both --set and --try. Either fix it or search it.")
    start = registry.model(model, **fixed)
    if output and (not output.exists() or output.is_file()):
        journal = journal or output.with_name(f"{output.name}.journal")
    with executor_at(cluster) as executor:
        tuned = search_settings(
            start,
            read(data),
            search=search,
            trials=trials,
            space=space or None,
            fixed=fixed,
            metric=metric,
            split=split,
            n=n,
            prune=prune,
            journal=journal,
            seed=seed,
            threads=threads,
            executor=executor,
        )
    if output:
        tuned.save(output)
    emit(tuned.trials, format)
    before = "" if tuned.starting_score is None else f", against {tuned.starting_score:.4f} at the start"
    remark(f"Best: {tuned.model.label}, with {tuned.metric} {tuned.score:.4f} on the validation rows{before}.")
    defaults = type(start)().settings
    changed = (f"--set {name}={setting_text(v)}" for name, v in tuned.model.settings.items() if v != defaults[name])
    choice = f"--settings {output}" if output else " ".join([f"-m {start.name}", *changed])
    remark(f"To train it: penchant train DATA {choice} -o MODEL")


def _space(tries: list[str] | None) -> dict[str, Sequence[str]]:
    if wrong := [text for text in tries or () if "=" not in text or text.count("..") > 1]:
        raise SettingError(f"--try takes choices or a range, as in factors=16,32 or factors=8..64, not {wrong[0]!r}.")
    return {
        name: tuple(text.split("..")) if ".." in text else [choice.strip() for choice in text.split(",")]
        for name, text in parse_settings(tries).items()
    }
