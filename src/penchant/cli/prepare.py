from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.reporting import remark


@reads_data
def prepare(
    read: Reader,
    data: DataSource,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="PREPARED", help="The file to write.")],
) -> None:
    """Write data as one compact file, which every command opens at once."""
    from penchant.data import prepared

    prepared.prepare(data, output, **read.options)
    remark(f"Saved it as {output} ({output.expanduser().stat().st_size / 1e6:,.1f} MB).")
