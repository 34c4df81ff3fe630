"""How results are scored."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from penchant.evaluation import metrics
from penchant.lessons.steps import Step, grid

_REFERENCE = {"quiz": 0.9514, "test": 0.9525}
_ENTRIES = (
    ("2009-06-26 18:42:37", "BellKor's Pragmatic Chaos", 0.8558, None),
    ("2009-07-26 18:18:28", "BellKor's Pragmatic Chaos", 0.8554, 0.8567),
    ("2009-07-26 18:38:22", "The Ensemble", 0.8553, 0.8567),
)


def ranking() -> Iterator[Step]:
    """Scoring a list: precision, recall and nDCG"""
    listed, relevant = "xayb", {"a", "b"}
    worths = 1 / np.log2(np.arange(len(listed)) + 2)
    yield Step(
        "A list offers x, a, y and b in that order, and the user wanted a and b. Lower places are seen less, so "
        "place p is worth 1 / log2(p + 1).",
        grid("item", listed, ["relevant", "worth"], np.column_stack([[item in relevant for item in listed], worths])),
    )
    names, lengths = ("precision", "recall", "ndcg"), (2, 4)
    yield Step(
        "Cut the list at n. Precision is the share of those places that hold a wanted item, and recall the share of "
        "the wanted items that are there. nDCG is the worth of their places over the most that it could be, "
        f"which is {worths[:2].sum():.4f}.",
        grid("n", lengths, names, [[metrics.of_list(listed, relevant, n)[name] for name in names] for n in lengths]),
    )


def prize() -> Iterator[Step]:
    """The end of the Netflix Prize: a public board, a hidden one, and a tie"""
    entries = pl.DataFrame(list(_ENTRIES), ["submitted", "team", "quiz", "test"], orient="row")

    def board(part: str) -> pl.DataFrame:
        gain = (100 * (1 - pl.col(part) / _REFERENCE[part])).round(2)
        rows = entries.drop_nulls(part).sort(pl.col(part).round(4), "submitted")
        return rows.select("submitted", "team", rmse=part, improvement=gain.map_elements("{:.2f}%".format, pl.String))

    quiz, test = board("quiz"), board("test")
    yield Step(
        f"The prize asked for an RMSE 10% below that of Netflix's own system, which scored {_REFERENCE['quiz']} on the "
        "public quiz set. The first entry to get there opened a last call of 30 days. When that closed, "
        f"{quiz['team'][0]} led the board. These are the published scores.",
        quiz,
    )
    yield Step(
        "But teams could tune their entries to a board that they could see, so a hidden test set decided. There the "
        f"reference scored {_REFERENCE['test']}. Scores were compared at four decimals, and a tie went to the earlier "
        f"entry: {test['team'][0]} won by twenty minutes.",
        test,
    )
