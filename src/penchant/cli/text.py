from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from penchant.cli.options import Count, Format, Output, Seed, Threads
from penchant.errors import SettingError
from penchant.reporting import remark

if TYPE_CHECKING:
    import polars as pl

    from penchant.cli.options import FormatName
    from penchant.text import TextIndex

text = typer.Typer(help="Index documents, search them by meaning, and find their topics.", no_args_is_help=True)

SpaceName = Literal["mixed", "lsi", "tfidf", "nmf", "lda"]
Documents = Annotated[
    str, typer.Argument(metavar="DOCS", help="A folder of text files, a table, a SMART file or a matrix of counts.")
]
IndexFile = Annotated[Path, typer.Argument(metavar="INDEX", help="An index file.", show_default=False)]
IndexOutput = Annotated[Path, typer.Option("-o", "--output", metavar="INDEX", help="The index file to write.")]
TextColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of text.")]
IdColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of ids.")]
Space = Annotated[SpaceName, typer.Option(help="Where to compare. mixed is the latent space and the terms together.")]
Feedback = Annotated[
    int | None, typer.Option(min=0, help="Move each query towards this many of its best documents, and search again.")
]
_QUERIES = typer.Option(metavar="FILE", help="Queries: a SMART file, a table, or one on each line.")
_JUDGEMENTS = typer.Option("--judgements", "--judgments", "--qrels", metavar="FILE", help="The relevant documents.")


@text.command()
def index(
    documents: Documents,
    output: IndexOutput,
    factors: Annotated[
        int | None, typer.Option("--factors", "--rank", min=1, help="By default, it grows with the collection.")
    ] = None,
    weighting: Annotated[
        Literal["log-entropy", "tfidf", "binary", "counts"], typer.Option(help="counts leaves them raw.")
    ] = "log-entropy",
    language: Annotated[str, typer.Option(help="Whose stemmer to use, or none.")] = "english",
    topics: Annotated[int | None, typer.Option(min=1, help="Find this many topics now, and save them too.")] = None,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Build an index."""
    from penchant.text import index as build

    _check_apart(documents, output)
    built = build(
        documents,
        factors=factors,
        weighting=weighting,
        language=language,
        topics=topics,
        text_column=text_column,
        id_column=id_column,
        seed=seed,
        threads=threads,
    )
    _save(built, output)


@text.command()
def add(
    index: IndexFile,
    documents: Documents,
    output: IndexOutput,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
) -> None:
    """Add documents without building again."""
    _check_apart(documents, output)
    _save(_load(index).add(documents, text_column=text_column, id_column=id_column), output)


@text.command()
def search(
    index: IndexFile,
    query: Annotated[list[str] | None, typer.Argument(metavar="[QUERY]", show_default=False)] = None,
    queries: Annotated[Path | None, _QUERIES] = None,
    n: Count = 10,
    space: Space = "mixed",
    feedback: Feedback = None,
    judgements: Annotated[Path | None, _JUDGEMENTS] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the best documents for a query, or for each of a file of them."""
    if bool(query) == (queries is not None) or (judgements and not queries):
        raise SettingError("Give either a query, or --queries FILE. --judgements goes with --queries.")
    loaded = _load(index)
    _emit(loaded.search(queries or " ".join(query or ()), n, space=space, feedback=feedback), format, output)
    if judgements:
        marks = loaded.evaluate(queries, judgements, space=space, feedback=feedback)
        remark(
            f"MAP {marks['average_precision'].to_numpy().mean():.4f} over the whole ranking of {len(marks)} queries."
        )


@text.command()
def evaluate(
    index: IndexFile,
    queries: Annotated[Path, _QUERIES],
    judgements: Annotated[Path, _JUDGEMENTS],
    space: Annotated[list[str] | None, typer.Option(help="May be repeated. By default mixed, lsi and tfidf.")] = None,
    feedback: Feedback = None,
    by_query: Annotated[bool, typer.Option("--by-query", help="A row for each query.")] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Measure mean average precision (MAP) against judgements."""
    import polars as pl

    spaces = cast(list[SpaceName], space or ["mixed", "lsi", "tfidf"])
    marks = _load(index).evaluate(queries, judgements, space=spaces, feedback=feedback)
    means = marks.group_by("space", maintain_order=True).agg(
        queries=pl.len(), map=pl.mean("average_precision"), precision_at_10=pl.mean("precision_at_10")
    )
    _emit(marks if by_query else means, format, output)


@text.command()
def similar(
    index: IndexFile,
    document: Annotated[str | None, typer.Option(metavar="ID")] = None,
    term: Annotated[str | None, typer.Option(metavar="WORD")] = None,
    n: Count = 10,
    space: Space = "mixed",
    format: Format = None,
    output: Output = None,
) -> None:
    """List the documents most like a document, or the terms most like a term."""
    if (document is None) == (term is None):
        raise SettingError("Say what to compare with, by either --document ID or --term WORD.")
    if term is not None and space not in ("mixed", "lsi"):
        raise SettingError("Terms are compared in the latent space only. Leave out --space.")
    loaded = _load(index)
    _emit(loaded.similar(document, n, space=space) if term is None else loaded.similar_terms(term, n), format, output)


@text.command()
def topics(
    index: IndexFile,
    method: Annotated[Literal["nmf", "lda"], typer.Option()] = "nmf",
    topics: Annotated[int | None, typer.Option(min=1, help="By default, it grows with the collection.")] = None,
    words: Annotated[int, typer.Option("--words", "-n", min=1, help="How many to show of each topic.")] = 10,
    documents: Annotated[bool, typer.Option("--documents", help="Each document's share of each topic.")] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the topics and their top words."""
    loaded = _load(index)
    found = (
        loaded.document_topics(topics, method=method)
        if documents
        else loaded.topics(topics, method=method, words=words)
    )
    _emit(found, format, output)


@text.command()
def coordinates(index: IndexFile, format: Format = None, output: Output = None) -> None:
    """Give each document's place in the latent space: U times the singular values."""
    _emit(_load(index).coordinates(), format, output)


def _load(path: Path) -> TextIndex:
    from penchant.text import load

    return load(path)


def _check_apart(documents: str, output: Path) -> None:
    from penchant.storage import contents

    target = output.expanduser().resolve()
    if target.is_file() and not contents(target) and target.is_relative_to(Path(documents).expanduser().resolve()):
        raise SettingError(f"-o would replace one of the documents, {output}. Name another file.")


def _save(built: TextIndex, output: Path) -> None:
    built.save(output)
    remark(f"Wrote {output}: {repr(built).removeprefix('<TextIndex: ').removesuffix('>')}.")


def _emit(frame: pl.DataFrame, format: FormatName | None, output: Path | None) -> None:
    from penchant.cli.output import emit

    emit(frame, format, output)
