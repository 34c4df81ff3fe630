import inspect
from dataclasses import dataclass
from typing import Literal

import pytest

import penchant
from penchant.errors import SettingError

type Pace = Literal["slow", "quick"]
type Amount = int | None


@pytest.mark.parametrize("name", dir(penchant))
def test_every_public_signature_can_be_inspected(name):
    found = getattr(penchant, name)
    members = [getattr(found, each, None) for each in dir(found) if not each.startswith("_")]
    for function in filter(inspect.isfunction, [found, *members]):
        assert isinstance(inspect.signature(function), inspect.Signature)


def test_a_setting_may_be_typed_through_an_alias():
    @dataclass(frozen=True)
    class Own(penchant.Mean):
        pace: Pace | None = penchant.setting(None, "How fast.")
        amount: Amount = penchant.setting(3, "How much.")

    assert Own(pace="Quick", amount="7") == Own(pace="quick", amount=7)
    assert Own(amount="none").amount is None
    with pytest.raises(SettingError, match="one of slow, quick"):
        Own(pace="idle")
