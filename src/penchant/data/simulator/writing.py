"""Simulated ratings written as they are made, so that any number of them fits in memory."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from penchant.data.lines import DAY
from penchant.data.simulator.world import World
from penchant.errors import PenchantError
from penchant.files import replacing
from penchant.reporting import tracked

_ROWS_PER_SORT = 4_000_000
_PRIZE_FILES = 4
_LABEL = "These ratings, users and titles are simulated by Penchant. They are not the Netflix Prize's data.\n"


def table_rows(world: World) -> Iterator[pl.DataFrame]:
    """`user,item,rating,timestamp,simulated`, a batch at a time."""
    return (frame.with_columns(simulated=True) for frame in _frames(world))


def write_prize_folder(world: World, folder: Path) -> None:
    """The Prize's text layout: blocks of `user,rating,date` under `movie:`, and `movie_titles.csv`."""
    if folder.exists() and any(folder.iterdir()) and not (folder / "SIMULATED.txt").exists():
        raise PenchantError(f"{folder} holds other files. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SIMULATED.txt").write_text(_LABEL, encoding="utf-8")
    titles = world.catalogue().select("id", "year", pl.col("title").str.replace(r" \(\d+\)$", ""))
    titles.write_csv(folder / "movie_titles.csv", include_header=False)
    shelves = _PRIZE_FILES * -(-int(world.starts[-1]) // (_PRIZE_FILES * _ROWS_PER_SORT))
    with TemporaryDirectory(prefix=".", dir=folder) as scratch, ExitStack() as stack:
        # Ratings arrive by user and must leave by movie, so they wait on disk in ranges of movies.
        for batch, frame in enumerate(_frames(world)):
            shelf = (pl.col("item").cast(pl.Int64) - 1) * shelves // world.shape[1]
            for (number,), part in frame.group_by(shelf.alias("shelf")):
                part.write_ipc(Path(scratch, f"{number}-{batch}.arrow"), compression="lz4")
        paths = [folder / f"combined_data_{number + 1}.txt" for number in range(_PRIZE_FILES)]
        streams = [stack.enter_context(stack.enter_context(replacing(path)).open("wb")) for path in paths]
        for number in tracked(range(shelves), "writing"):
            if parts := list(Path(scratch).glob(f"{number}-*")):
                blocks = _blocks(pl.concat(pl.read_ipc(part) for part in parts))
                blocks.write_csv(streams[number * _PRIZE_FILES // shelves], include_header=False, quote_style="never")


def _frames(world: World) -> Iterator[pl.DataFrame]:
    for lines in world.batches():
        columns = {"user": lines.users + 1, "item": lines.items + 1, "rating": lines.values.astype("int8")}
        yield pl.DataFrame(columns | {"timestamp": lines.times})


def _blocks(ratings: pl.DataFrame) -> pl.DataFrame:
    heading = pl.when(pl.col("item").is_first_distinct()).then(pl.format("{}:\n", "item")).otherwise(pl.lit(""))
    date = pl.from_epoch(pl.col("timestamp") // DAY, "d")
    return ratings.sort("item", "user").select(heading + pl.col("user").cast(pl.String), "rating", date)
