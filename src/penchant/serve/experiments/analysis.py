"""What an experiment's outcomes show: each arm's rates, its lift over the others, and whether to trust them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from penchant.errors import SettingError, did_you_mean
from penchant.serve.experiments.design import CONTROL, HOLDOUT
from penchant.serve.experiments.sequential import Sample, margin, ratio_p_value

LEAST_USERS = 100
LEAST_CONVERTED = 20
"""Below these, in each arm and in two together, estimated variances are too rough for an interval."""
RATIO_ALARM = 0.001

_LIFT_COLUMNS = {
    **dict.fromkeys(("arm", "against", "measure"), pl.String),
    **dict.fromkeys(("difference", "low", "high", "relative"), pl.Float64),
    "verdict": pl.String,
}


@dataclass(frozen=True)
class Findings:
    arms: pl.DataFrame
    lifts: pl.DataFrame
    ratio_p: float
    alpha: float

    @property
    def ratio_alarm(self) -> bool:
        return self.ratio_p < RATIO_ALARM

    def facts(self) -> dict[str, Any]:
        return {
            "users": int(self.arms["users"].sum()),
            "confidence": 1 - self.alpha,
            "sample_ratio_p": self.ratio_p,
            "sample_ratio_alarm": self.ratio_alarm,
            "arms": self.arms,
            "lifts": self.lifts,
        }


def analyse(
    users: pl.DataFrame, shares: dict[str, float], *, alpha: float = 0.05, against: str | None = None
) -> Findings:
    """`users` has one row for each: `arm`, `converted`, and `value`, which is null throughout if none was logged.

    All the intervals hold together, at all times, with probability `1 - alpha`.
    """
    check_chance("--alpha", alpha)
    measures = {"conversion": pl.col("converted").cast(pl.Float64)}
    if users["value"].is_not_null().any():
        measures["value"] = pl.col("value").fill_null(0.0)
    arms = {arm: users.filter(pl.col("arm") == arm).select(**measures) for arm in shares}
    samples = {arm: {name: _sample(table[name]) for name in measures} for arm, table in arms.items()}
    ratio_p = ratio_p_value([len(table) for table in arms.values()], list(shares.values()))
    pairs = comparisons(list(shares), against)
    each_alpha = alpha / (len(pairs) * len(measures))
    lifts = []
    for arm, reference in pairs:
        for name in measures:
            moved = sum(int((arms[side][name] != 0).sum()) for side in (arm, reference))
            lift = _lift(samples[arm][name], samples[reference][name], moved, each_alpha)
            doubt = {"verdict": "unreliable"} if ratio_p < RATIO_ALARM else {}
            lifts.append({"arm": arm, "against": reference, "measure": name} | lift | doubt)
    summary = [
        {"arm": arm, "planned": shares[arm], "users": len(arms[arm]), "converted": int(arms[arm]["conversion"].sum())}
        | {name: sample.mean for name, sample in samples[arm].items()}
        for arm in shares
    ]
    return Findings(pl.DataFrame(summary), pl.DataFrame(lifts, _LIFT_COLUMNS), ratio_p, alpha)


def comparisons(arms: list[str], against: str | None = None) -> list[tuple[str, str]]:
    """Every arm against the holdout, and every other model against the control. Without either, against the first."""
    if against is not None and against not in arms:
        raise SettingError(f"There is no arm {against!r}. {did_you_mean(against, arms)}")
    named = {arm.lower(): arm for arm in arms}
    references = [against] if against else [named[name] for name in (HOLDOUT, CONTROL) if name in named] or arms[:1]
    return [
        (arm, reference)
        for place, reference in enumerate(references)
        for arm in arms
        if arm not in references[: place + 1]
    ]


def check_chance(name: str, chance: float) -> None:
    if not 0 < chance < 1:
        raise SettingError(f"{name} must be between 0 and 1, such as 0.05 for 5%, not {chance:g}.")


def _sample(outcomes: pl.Series) -> Sample:
    values = outcomes.to_numpy()
    return Sample(len(values), float(values.mean()), float(values.var())) if len(values) else Sample(0, 0.0, 0.0)


def _lift(arm: Sample, reference: Sample, moved: int, alpha: float) -> dict[str, Any]:
    if not arm.users or not reference.users:
        return {"verdict": "too few users"}
    difference = arm.mean - reference.mean
    lift = {"difference": difference, "relative": difference / reference.mean if reference.mean > 0 else None}
    if min(arm.users, reference.users) < LEAST_USERS or moved < LEAST_CONVERTED:
        return lift | {"verdict": "too few users"}
    reach = margin(arm, reference, alpha)
    verdict = "higher" if difference > reach else "lower" if difference < -reach else "undecided"
    return lift | {"low": difference - reach, "high": difference + reach, "verdict": verdict}
