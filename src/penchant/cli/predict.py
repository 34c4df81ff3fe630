import gzip
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from penchant.cli.data_options import Reader, reads_pairs
from penchant.cli.options import Format, ModelFile, Output, load_model
from penchant.errors import DataError, SettingError
from penchant.files import replacing
from penchant.reporting import counted, notice

if TYPE_CHECKING:
    import polars as pl


@reads_pairs
def predict(
    read: Reader,
    model: ModelFile,
    pairs: Annotated[str, typer.Argument(metavar="PAIRS", help="A file of users and items, and perhaps times.")],
    interval: Annotated[float | None, typer.Option(help="Add bounds that hold this share of ratings: 0.9.")] = None,
    layout: Annotated[
        Literal["table", "prize"],
        typer.Option(help="prize is the Netflix Prize's prediction file: a line such as 17: and one number a row."),
    ] = "table",
    format: Format = None,
    output: Output = None,
) -> None:
    """Predict a rating or score for each pair, in the order given."""
    from penchant.cli.output import emit
    from penchant.data.read import read_pairs

    if layout == "prize" and (format or interval is not None):
        raise SettingError("--layout prize writes one number a row. Leave out --format and --interval.")
    predictions = load_model(model).predict(
        read_pairs(pairs, **read.options) if read.options else pairs, interval=interval
    )
    if fallbacks := int(predictions["fallback"].sum()):
        notice(f"{counted(fallbacks, 'pair')} of {len(predictions):,} got a fallback, for an unknown user or item.")
    if layout == "prize":
        _write_prize_file(predictions, output)
    else:
        emit(predictions, format, output)


def _write_prize_file(predictions: pl.DataFrame, output: Path | None) -> None:
    from penchant.contest.prize_text import prize_text

    if not predictions["item"].cast(str).str.contains("^[0-9]+$").fill_null(False).all():
        raise DataError("The Prize's format needs items whose ids are whole numbers. Leave out --layout prize.")
    text = prize_text(predictions.select("item", "prediction" if "prediction" in predictions else "score"))
    if output is None:
        sys.stdout.write(text.decode())
        return
    with replacing(output) as draft:
        draft.write_bytes(gzip.compress(text, 1, mtime=0) if output.suffix.lower() == ".gz" else text)
