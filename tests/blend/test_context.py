import numpy as np
import pytest
from samples import tastes

import penchant
from penchant.blend import panel
from penchant.blend.context import HABITS, TIMED, UNTIMED, Units, context_of
from penchant.blend.panel import RatingPanel
from penchant.data.pairs import Pairs

SIZES = {0: 1, 2: 2, 4: 4, 12: 30}


def slow_context(guide, lens, units, user, item, time, weightings):
    """The weight, residual and rating features of one pair."""
    data, rows = guide.data, guide.data.rows_of(user)
    times = data.times.seconds(rows) if units.end else np.zeros(data.user_counts[user], int)
    order = np.argsort(times, kind="stable")
    items, ratings, times = data.item_codes[rows][order].astype(np.int32), data.values.exact(rows)[order], times[order]
    missed = (ratings - guide.predict(Pairs(np.full_like(items, user), items))) / units.spread
    place, middle = np.arange(len(items)), ((times < time).sum() + (times <= time).sum()) // 2
    steps = np.select([times < time, times > time], [middle - place, place - middle + 1], 0)
    cosines = np.maximum(lens[items] @ lens[item], 0) * (item >= 0)
    weights = np.array(
        [
            SIZES[each.power]
            * cosines**each.power
            / (1 + ((times - time) / each.seconds) ** 2 + (steps / each.steps) ** 4)
            for each in weightings
        ]
    ) * (items != item)
    columns = [np.log1p(weights.sum(axis=1))]
    for signal in (missed, (ratings - units.mean) / units.spread):
        overall = weights[0] @ signal / (weights[0].sum() + 1)
        columns.append(np.append(overall, ((weights @ signal + overall) / (weights.sum(axis=1) + 1) - overall)[1:]))
    return np.concatenate(columns)


@pytest.mark.parametrize("timed", [True, False])
def test_the_kernel_agrees_with_numpy(timed):
    rng, table = np.random.default_rng(0), tastes(60, 40, 20)
    table = table.with_columns(time=table["time"] + rng.choice([0, 0, 10, 100, 3000], len(table)))
    guide = penchant.ALS(factors=8).fit(table if timed else table.drop("time")).scorer
    data = guide.data
    units = Units(data.mean, data.spread, data.time_span[1] if timed else None)
    (lens,) = RatingPanel.of([guide], [0], units)._lenses
    pairs = Pairs.of(data).take(rng.integers(len(data), size=50))
    pairs.items[10:] = rng.integers(-1, 40, size=40)
    if timed:
        pairs.times[::2] += 40
    found = context_of(guide, [lens], units, np.unique(pairs.users), pairs)[:, HABITS + 5 * timed :]
    asked = zip(pairs.users, pairs.items, pairs.times if timed else [0] * 50, strict=True)
    expected = [slow_context(guide, lens, units, *each, TIMED if timed else UNTIMED) for each in asked]
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_features_do_not_depend_on_what_else_is_asked(monkeypatch):
    guide = penchant.ALS(factors=8).fit(tastes(60, 40, 20)).scorer
    data = guide.data
    members = RatingPanel.of(
        [guide, penchant.PureSVD(recency=0).fit(data).scorer], [0, 1], Units(3, 1, data.time_span[1])
    )
    pairs = Pairs.of(data).take(np.random.default_rng(0).integers(len(data), size=40))
    pairs.users[:3] = pairs.items[2:5] = -1
    together = members.inputs(pairs).features
    alone = [members.inputs(pairs.take(slice(row, row + 1))).features[0] for row in range(40)]
    monkeypatch.setattr(panel, "_HISTORY_ROWS_AT_ONCE", 50)
    np.testing.assert_allclose(alone, together, atol=1e-5)
    np.testing.assert_allclose(members.inputs(pairs).features, together, atol=1e-5)
    assert together.shape[1] == len(members.feature_owners)
