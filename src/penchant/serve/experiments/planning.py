"""How many users an experiment needs."""

import math
from typing import Any

from penchant.errors import SettingError
from penchant.serve.experiments.analysis import LEAST_CONVERTED, LEAST_USERS, check_chance
from penchant.serve.experiments.sequential import users_needed

_SMALLEST = 1e-6


def plan(
    rate: float,
    lift: float,
    *,
    holdout: float = 0.5,
    alpha: float = 0.05,
    power: float = 0.8,
    intervals: int = 1,
    users_per_day: int | None = None,
) -> dict[str, Any]:
    """For a conversion `rate` that rises by the fraction `lift`, in an experiment with this many `intervals`."""
    for name, chance in {"--rate": rate, "--holdout": holdout, "--alpha": alpha, "--power": power}.items():
        check_chance(name, chance)
    new_rate = rate * (1 + lift)
    if not 0 < new_rate < 1 or min(abs(lift), rate, holdout) < _SMALLEST:
        raise SettingError("--lift is a fraction of the rate, such as 0.1 for a tenth more, and must keep it below 1.")
    users = max(
        users_needed(rate, new_rate, (holdout, 1 - holdout), alpha / intervals, power),
        math.ceil(LEAST_USERS / min(holdout, 1 - holdout)),
        math.ceil(LEAST_CONVERTED / (holdout * rate + (1 - holdout) * new_rate)),
    )
    in_reference = round(users * holdout)
    facts = {"rate": rate, "new_rate": new_rate, "users": users}
    facts |= {"in_reference": in_reference, "in_other_arm": users - in_reference}
    return facts | ({"days": math.ceil(users / users_per_day)} if users_per_day else {})
