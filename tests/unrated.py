"""Data in which some items were seen but not rated."""

from dataclasses import replace

import numpy as np

import penchant


def only_seen(table, condition):
    """The table's ratings, with those rows that meet a Polars condition left unrated."""
    data = penchant.read(table, kind="ratings")
    lines, blank = data.lines(), data.to_frame().select(condition).to_series().to_numpy()
    return data.with_lines(replace(lines, values=np.where(blank, np.nan, lines.values)))
