"""Large data is mapped from a file and taken a piece at a time. Tiny pieces must give what a single one gives."""

import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from samples import tastes

import penchant
from penchant import registry
from penchant.threads import row_spans

TABLE = tastes(200, 60, 20)
NEW = pl.DataFrame({"user": [0, 1, 900, 900], "item": [900, 900, 0, 900], "rating": [5, 1, 4, 2]})


def in_tiny_spans(starts, entries=1 << 16):
    return row_spans(starts, min(entries, 450))


def answers(name, data):
    settings = {"epochs": 3} if "epochs" in penchant.model(name).settings else {}
    model = penchant.model(name, **settings).fit(data)
    ask = partial(penchant.Recommender.predict, pairs=pl.concat([TABLE["user", "item"], NEW["user", "item"]]))
    return np.array([ask(each).to_series(2) for each in (model, model.fold_in(data), model.update(NEW))])


@pytest.mark.parametrize("name", [name for name in registry.BUILT_IN if name not in ("auto", "blend")])
def test_the_size_of_a_piece_changes_only_the_rounding(name, tmp_path, monkeypatch):
    whole, mapped = answers(name, penchant.read(TABLE)), penchant.prepare(TABLE, tmp_path / "prepared")
    for module in [each for path, each in sys.modules.items() if path.startswith(("penchant.models", "penchant.data"))]:
        if vars(module).get("row_spans") is row_spans:
            monkeypatch.setattr(module, "row_spans", in_tiny_spans)
    np.testing.assert_allclose(answers(name, mapped), whole, atol=2e-3)
