import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from penchant.cli.data_options import Reader, reads_data
from penchant.cli.options import Format, Output, load_model
from penchant.reporting import notice, remark

if TYPE_CHECKING:
    from penchant.models.recommender import Recommender

_ADVICE = (
    "To leave out what is not a product, pass --exclude-items to train; for what is no longer sold, pass --in-stock "
    "to recommend. `--list non-products` and `--list dormant` give the whole lists."
)


@reads_data
def inspect(
    read: Reader,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Data of any kind, or a model.", show_default=False)],
    listed: Annotated[
        Literal["dormant", "non-products"] | None, typer.Option("--list", help="List these items, and nothing else.")
    ] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show what was understood of a data file or a model file."""
    from penchant import storage
    from penchant.cli.output import emit, emit_facts, format_of
    from penchant.data.summary import dormant_items, likely_non_products, summarise

    holds = storage.contents(file) if len(file) < 4096 else None
    recommender = load_model(Path(file)) if holds == "model" else None
    data = recommender.data if recommender else read(file)
    if listed:
        emit(dormant_items(data) if listed == "dormant" else likely_non_products(data), format, output)
        return
    facts = (_model_facts(recommender) if recommender else {}) | summarise(data)
    if format_of(format, output, otherwise="table") == "table":
        # Reading has just shown them, unless they were stored.
        for text in facts.pop("notices") * (holds is not None):
            notice(text)
    emit_facts(facts, format, output)
    if not recommender and (facts.get("dormant_items") or len(facts.get("likely_non_products", ()))):
        remark(_ADVICE)


def _model_facts(recommender: Recommender) -> dict[str, Any]:
    from penchant.models.settings import settings_of

    model = recommender.model
    given = {name: getattr(model, name) for name in settings_of(type(model))}
    settings = {name: "auto" if value is None else value for name, value in given.items()}
    facts = {
        "model": model.name,
        # A setting may itself be a model.
        "settings": json.loads(json.dumps(settings, default=lambda inner: inner.label)),
        "seed": recommender.seed,
        "predicts": "ratings" if recommender.rates else "scores",
        "updates": len(recommender.absorbed),
    }
    return facts | recommender.details | {"learning_curve": recommender.learning_curve}
