import numpy as np
import polars as pl

import penchant


def test_a_blend_keeps_what_one_member_knows_of_an_item_without_ratings():
    rng = np.random.default_rng(0)
    rows = [
        (user, int(item), 4.5 - 3 * (user % 2 != item % 2) + rng.choice([-0.5, 0.5]))
        for user in range(150)
        for item in rng.choice(60, 20, replace=False)
    ]
    items = pl.DataFrame({"item": range(62), "description": ["steel kitchen knife", "green garden hose"] * 31})
    data = penchant.read(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"), items=items)
    members = [penchant.model("bayes", epochs=32, factors=15), "autorec"]
    blend = penchant.Blend(members=members, blender="ridge", select=False).fit(data)
    alone, blended = (
        -np.diff(model.predict([(0, 60), (0, 61)])["prediction"])[0] for model in (members[0].fit(data), blend)
    )
    assert blended > 0.8 * alone > 0.4
