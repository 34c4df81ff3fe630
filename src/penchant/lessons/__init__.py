"""Textbook examples, worked step by step. Every figure comes from the real models as the lesson runs."""

import polars as pl

from penchant.errors import SettingError, did_you_mean
from penchant.lessons import matrices, measures, neighbours
from penchant.lessons.steps import Lesson

_LESSONS = {
    "baseline": neighbours.baseline,
    "neighbours": neighbours.signed_items,
    "user-neighbours": neighbours.similar_users,
    "svd": matrices.svd,
    "lsi": matrices.indexing,
    "ranking": measures.ranking,
    "prize": measures.prize,
}


def contents() -> pl.DataFrame:
    return pl.DataFrame({"lesson": list(_LESSONS), "subject": [steps.__doc__ for steps in _LESSONS.values()]})


def lesson(name: str) -> Lesson:
    """Run a lesson. Print the result to read it."""
    if (steps := _LESSONS.get(name.lower())) is None:
        raise SettingError(f"There is no lesson {name!r}. {did_you_mean(name, _LESSONS)}")
    return Lesson(name.lower(), steps.__doc__ or name, tuple(steps()))
