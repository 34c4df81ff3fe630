from typing import Annotated

import typer

from penchant.cli.options import Format, ModelFile, Output, load_model
from penchant.reporting import counted, notice


def predict(
    model: ModelFile,
    pairs: Annotated[str, typer.Argument(metavar="PAIRS", help="A file of users and items, and perhaps times.")],
    interval: Annotated[float | None, typer.Option(help="Add bounds that hold this share of ratings: 0.9.")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Predict a rating or score for each pair, in the order given."""
    from penchant.cli.output import emit

    predictions = load_model(model).predict(pairs, interval=interval)
    if fallbacks := int(predictions["fallback"].sum()):
        notice(f"{counted(fallbacks, 'pair')} of {len(predictions):,} got a fallback, for an unknown user or item.")
    emit(predictions, format, output)
