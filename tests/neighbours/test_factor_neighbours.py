import pytest
from samples import held_out, rmse, tastes

import penchant


@pytest.mark.parametrize("between", ["items", "users"])
def test_it_explains_itself_exactly_and_takes_new_users_without_training(between):
    train, test = held_out(tastes())
    model = penchant.FactorNeighbours(between=between).fit(train.filter(train["user"] >= 40))
    newcomers, asked = train.filter(train["user"] < 40), test.filter(test["user"] < 40)
    guests = model.fold_in(newcomers)
    assert rmse(guests, asked) < 0.65 * rmse(penchant.Baseline().fit(train), asked)
    for parts in (model.explain(50, 3), guests.explain(5, 3)):
        assert parts["exact"].all()
        assert abs(parts.filter(part="remainder")["contribution"].sum()) < 1e-3
