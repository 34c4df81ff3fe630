import time
from typing import Annotated

import typer

from penchant import registry
from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import ModelOutput, Seed, Settings, Threads, parse_settings
from penchant.files import check_writable
from penchant.reporting import remark


@reads_data
def train(
    read: Reader,
    data: DataSource,
    output: ModelOutput,
    model: Annotated[str, typer.Option("-m", "--model", help="See `penchant models`.")] = registry.DEFAULT_MODEL,
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fit a model and save it."""
    chosen = registry.model(model, **parse_settings(settings))
    check_writable(output)
    interactions = read(data)
    began = time.perf_counter()
    fitted = chosen.fit(interactions, seed=seed, threads=threads)
    seconds = time.perf_counter() - began
    fitted.save(output)
    remark(f"Trained {chosen.label} in {seconds:.1f} s and saved it as {output}.")
