import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant import registry
from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import (
    ClusterAddress,
    Format,
    ModelOutput,
    Seed,
    Settings,
    Threads,
    executor_at,
    load_model,
    parse_settings,
)
from penchant.cli.update import Feedback, with_feedback
from penchant.errors import SettingError
from penchant.reporting import remark

if TYPE_CHECKING:
    from penchant.models.model import Model

ModelName = Annotated[
    str | None, typer.Option("-m", "--model", help=f"By default {registry.DEFAULT_MODEL}. See `penchant models`.")
]
SettingsFile = Annotated[
    Path | None, typer.Option("--settings", metavar="FILE", help="The model and settings that `tune` wrote.")
]
Like = Annotated[
    Path | None,
    typer.Option(metavar="OLD", help="Reuse this model's choices. Fail if the data or the score has collapsed."),
]


@reads_data
def train(
    read: Reader,
    data: DataSource,
    output: ModelOutput,
    model: ModelName = None,
    settings: Settings = None,
    settings_file: SettingsFile = None,
    like: Like = None,
    feedback: Feedback = None,
    cluster: ClusterAddress = None,
    seed: Seed = 0,
    threads: Threads = None,
    format: Format = None,
) -> None:
    """Fit a model, save it, and show what training found."""
    from penchant.cli.output import emit_facts
    from penchant.data.read import options_like

    if like and (model or settings or settings_file):
        raise SettingError("--like takes the model and its settings from OLD. Leave out -m, --set and --settings.")
    old = load_model(like) if like else None
    chosen = old.model if old else _chosen(model, parse_settings(settings), settings_file)
    as_before = options_like(old.data) | {"exclude_items": list(old.data.excluded) or None} if old else {}
    options: dict[str, Any] = {"seed": seed, "threads": threads, "checkpoints": f"{output}.checkpoints"}
    with executor_at(cluster) as executor:
        interactions, marks = with_feedback(executor.read(data, **(as_before | read.options)), feedback)
        began = time.perf_counter()
        if old:
            from penchant.blend.like import train_like

            fitted = train_like(old, interactions, executor=executor, **options)
        else:
            fitted = chosen.fit(interactions, executor=executor, **options)
        seconds = time.perf_counter() - began
    replace(fitted, marks=fitted.marks | marks).save(output)
    if fitted.details or format == "json":
        emit_facts(fitted.details, format)
    remark(f"Trained {chosen.label} in {seconds:.1f} s and saved it as {output}.")


def _chosen(name: str | None, settings: dict[str, str], file: Path | None) -> Model:
    if file is None:
        return registry.model(name or registry.DEFAULT_MODEL, **settings)
    from penchant.evaluation.settings_file import read_settings

    tuned = read_settings(file)
    if name not in (None, tuned.name):
        raise SettingError(f"{file} holds settings for {tuned.name}, not {name}. Leave out -m.")
    return registry.model(tuned, **settings)
