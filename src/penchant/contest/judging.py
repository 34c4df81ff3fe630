"""The secret half of the qualifying file: each row's rating, and whether it is in the quiz or the test."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from penchant.arrays import Array
from penchant.errors import DamagedFileError
from penchant.evaluation.metrics import rmse

_FILE = "judging.csv"
_SCHEMA = pl.Schema({"user": pl.Int64(), "item": pl.Int64(), "rating": pl.Float64(), "set": pl.Enum(["quiz", "test"])})


@dataclass(frozen=True)
class Judging:
    rows: pl.DataFrame
    """`user`, `item`, `rating` and `set`, in the order of the qualifying file."""

    @classmethod
    def load(cls, private: Path) -> Self:
        try:
            with (private / _FILE).open("rb") as stream:
                rows = pl.read_csv(stream, schema=_SCHEMA)
        except OSError, pl.exceptions.PolarsError:
            rows = pl.DataFrame(schema=_SCHEMA)
        if rows["set"].n_unique() < 2 or any(column.has_nulls() for column in rows):
            raise DamagedFileError(f"The contest's {_FILE} is missing or damaged. Restore it from a copy.")
        return cls(rows)

    def save(self, private: Path) -> None:
        self.rows.select(_SCHEMA.names()).write_csv(private / _FILE)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def pairs(self) -> pl.DataFrame:
        """The public part."""
        return self.rows.select("user", "item")

    def scores(self, predictions: Array, scale: Sequence[float]) -> tuple[float, float]:
        """The quiz and test RMSE. Without clipping, one huge prediction would spell out its row's rating and set."""
        clipped = np.clip(predictions, min(scale), max(scale))
        ratings, in_quiz = self.rows["rating"].to_numpy(), (self.rows["set"] == "quiz").to_numpy()
        return rmse(ratings[in_quiz], clipped[in_quiz]), rmse(ratings[~in_quiz], clipped[~in_quiz])
