from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from penchant.cli.data_options import Reader, reads_data
from penchant.cli.options import Format, Output, Seed, Threads
from penchant.errors import DataError, SettingError
from penchant.reporting import remark

if TYPE_CHECKING:
    import polars as pl

    from penchant.arrays import Array
    from penchant.data.readers.matrices import Matrix

Part = Literal["components", "basis", "weights", "approximation"]

_USUAL_RANK = 20
_WHOLE_UP_TO = 100
_SHOWN_CELLS = 2000
_MOST_WRITTEN_CELLS = 1 << 26


@reads_data
def decompose(
    read: Reader,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A matrix, with or without labels, or a ratings file.")],
    rank: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many components. By default all, or {_USUAL_RANK} of a large matrix."),
    ] = None,
    show: Annotated[Part | None, typer.Option(help="Give just this part, whole, as one table.")] = None,
    project: Annotated[Path | None, typer.Option(metavar="FILE", help="Give the weights of these new rows.")] = None,
    method: Annotated[Literal["auto", "exact", "lanczos", "randomized"], typer.Option()] = "auto",
    seed: Seed = 0,
    threads: Threads = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Take a matrix apart into its singular values, basis vectors and row weights."""
    if show and project:
        raise SettingError("Give either --show or --project.")
    import numpy as np
    import polars as pl

    from penchant import decomposition
    from penchant.cli.output import emit, emit_facts, format_of
    from penchant.data.readers.matrices import read_any_matrix
    from penchant.threads import using_threads

    matrix = read_any_matrix(file, read.options)
    height, width = matrix.values.shape
    if rank is None and min(height, width) > _WHOLE_UP_TO and method != "exact":
        rank = _USUAL_RANK
        remark(f"Finding the first {rank} components. --rank asks for more.")
    with using_threads(threads):
        found = decomposition.decompose(matrix.values, rank, method=method, seed=seed)
    numbers = [str(component + 1) for component in range(found.rank)]
    factors = [f"factor_{number}" for number in numbers]
    if project:
        rows, new = _aligned(project, matrix)
        emit(_labelled("row", rows, factors, found.project(new)), format, output)
        return
    if show == "approximation" and height * width > _MOST_WRITTEN_CELLS:
        raise SettingError(f"The approximation would have {height * width:,} cells. Take the weights and the basis.")
    squares = found.singular_values**2
    errors = np.sqrt(found.error**2 + np.append(squares[:0:-1].cumsum()[::-1], 0))
    components = {"singular_value": found.singular_values, "explained": found.explained, "error": errors}
    parts: dict[str, Callable[[], pl.DataFrame]] = {
        "components": lambda: pl.DataFrame(components).with_row_index("factor", 1),
        "basis": lambda: _labelled("column", matrix.columns, factors, found.basis.T),
        "weights": lambda: _labelled("row", matrix.rows, factors, found.weights),
        "approximation": lambda: _labelled("row", matrix.rows, matrix.columns, found.approximation()),
    }
    format = format_of(format, output)
    if show or format == "csv":
        emit(parts[show or "components"](), format, output)
        return
    facts: dict[str, Any] = {"rows": height, "columns": width, "rank": found.rank, "error": found.error}
    facts |= {"relative_error": found.relative_error, "compression_ratio": found.compression_ratio}
    is_small = height * width <= _SHOWN_CELLS
    if format == "json":
        arrays = {"singular_values": found.singular_values, "basis": found.basis, "weights": found.weights}
        facts |= {name: array.tolist() for name, array in arrays.items()}
        facts |= {"approximation": found.approximation().tolist()} if is_small else {}
        facts |= {"row_labels": matrix.rows, "column_labels": matrix.columns}
    else:
        facts |= {name: make() for name, make in parts.items() if is_small or name == "components"}
    emit_facts(facts, format, output)


def _labelled(corner: str, rows: list[str], columns: list[str], values: Array) -> pl.DataFrame:
    import polars as pl

    from penchant.data.readers.parts import column_names

    corner, *columns = column_names([corner, *columns])
    return pl.DataFrame(values.round(12) + 0.0, columns, orient="row").insert_column(0, pl.Series(corner, rows))


def _aligned(path: Path, matrix: Matrix) -> tuple[list[str], Array]:
    """New rows, with their columns in the matrix's order if they are labelled. One that they lack is zero."""
    import numpy as np

    from penchant.data.readers.matrices import read_any_matrix

    new = read_any_matrix(path, {})
    if not (new.headed and matrix.headed):
        return new.rows, new.values
    places = {label: place for place, label in enumerate(matrix.columns)}
    if strays := [label for label in new.columns if label not in places]:
        raise DataError(f"{path} has a column {strays[0]!r}, which the matrix lacks. Leave it out.")
    values = np.zeros((len(new.rows), len(places)))
    values[:, [places[label] for label in new.columns]] = (
        new.values if isinstance(new.values, np.ndarray) else new.values.toarray()
    )
    return new.rows, values
