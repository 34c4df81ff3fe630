"""Choosing a blend's members and blender from their answers to the probe, and saying how well each did."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from penchant.arrays import Array, Codes, Floats, Mask
from penchant.blend.blenders import BlendDesign, Blender, Fitter, Kind
from penchant.blend.context import Units
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs
from penchant.blend.plan import Plan, short_labels
from penchant.blend.selection import Trial, clearly_less, earners, greedy_order
from penchant.blend.understudies import Newcomers, Rehearsal, Understudy
from penchant.reporting import progress


@dataclass(frozen=True, kw_only=True)
class Answers:
    """What the members said of held-out rows, and the truth, in standard deviations of the ratings."""

    inputs: Inputs
    targets: Floats
    baseline: Floats
    users: Codes
    raters: Mask
    guides: tuple[int, ...]
    feature_owners: Array
    units: Units
    bounds: tuple[float, float]
    as_newcomers: Rehearsal
    undated: Rehearsal | None
    """None if the data has no times."""
    undated_owners: Array

    def errors(self, predictions: Floats, rows: Array | slice) -> Floats:
        return np.clip(predictions, *self.bounds) - self.targets[rows]

    def rmse(self, predictions: Floats, rows: Array | slice) -> float:
        """On the scale of the ratings."""
        return self.units.spread * float(np.sqrt(np.mean(np.square(self.errors(predictions, rows), dtype=np.float64))))


@dataclass(frozen=True)
class Verdict:
    kept: list[int]
    blender: Blender
    calibration: Intervals
    findings: dict[str, Any]
    newcomers: Newcomers | None = None
    undated: Understudy | None = None


def judge(plan: Plan, answers: Answers, seed: int) -> Verdict:
    """Every RMSE that is reported is on the same rows, to which neither the members nor the blenders were fitted."""
    order, kept = _members(plan, answers)
    inputs, raters = answers.inputs.of_members(kept, answers.feature_owners), answers.raters[kept]
    trial = Trial.run(plan.blenders, inputs, answers.targets, raters, answers.users, seed)
    rows, judged = trial.rows, inputs.take(trial.rows)
    candidates = {"mean": np.zeros(len(rows), np.float32), "best member": judged.predictions[:, 0]}
    candidates |= {str(kind): predictions for kind, predictions in trial.predictions.items()}
    scores = {name: answers.rmse(predictions, rows) for name, predictions in candidates.items()}
    winner = min(plan.blenders, key=scores.__getitem__)
    chosen: str = winner
    if len(plan.blenders) > 1:
        chosen = min((winner, "best member"), key=scores.__getitem__)
        if not clearly_less(*(answers.errors(candidates[name], rows) for name in (chosen, "mean"))):
            chosen = "mean"
    if chosen == winner:
        with progress("fitting the blender"):
            blender = Fitter(inputs, answers.targets, raters, seed).fit(winner)
    else:
        blender = Blender.fixed(
            chosen, np.eye(len(kept))[0] * (chosen == "best member"), BlendDesign.fit(inputs, raters)
        )
    predictions = np.clip(candidates[chosen], *answers.bounds)
    calibration = Intervals.calibrated(judged.features, predictions, answers.errors(predictions, rows))
    findings = {
        "held_out_ratings": len(rows),
        "held_out_rmse": scores[chosen],
        "baseline_rmse": answers.rmse(answers.baseline[rows], rows),
        "mean_rmse": scores["mean"],
        "blender": chosen,
        "members": _contributions(plan, answers, rows, order, dict(zip(kept, blender.shares.tolist(), strict=True))),
        "blenders": pl.DataFrame({"blender": list(scores), "rmse": list(scores.values())}),
    }
    if chosen == "mean":
        return Verdict(kept, blender, calibration, findings)
    return Verdict(kept, blender, calibration, findings, *_understudies(plan, answers, kept, seed))


def _understudies(plan: Plan, answers: Answers, kept: list[int], seed: int) -> tuple[Newcomers, Understudy | None]:
    kind: Kind = "bins" if set(plan.blenders) <= {"ridge", "bins"} else "network"
    how, owners = (answers.raters[kept], kind, seed), answers.undated_owners
    newcomers = Newcomers.beside(answers.inputs, answers.as_newcomers.of_members(kept, owners), *how)
    return newcomers, Understudy.of(answers.undated.of_members(kept, owners), *how) if answers.undated else None


def _members(plan: Plan, answers: Answers) -> tuple[dict[int, float], list[int]]:
    """Their greedy order, and those that are kept. The best alone and the guide always are."""
    alone = [answers.rmse(column, slice(None)) for column in answers.inputs.predictions.T]
    first = list(dict.fromkeys([int(np.where(answers.raters, alone, np.inf).argmin()), answers.guides[0]]))
    order = greedy_order(answers.inputs, answers.targets, answers.feature_owners, first)
    if plan.least_gain is None:
        return order, list(order)
    return order, earners(order, len(first), len(answers.targets), plan.least_gain)


def _contributions(
    plan: Plan, answers: Answers, rows: Array, order: dict[int, float], shares: dict[int, float]
) -> pl.DataFrame:
    labels, solo = short_labels(plan.members), answers.inputs.predictions[rows]
    left = answers.units.spread * np.sqrt(np.maximum(list(order.values()), 0))
    members = {
        "member": [labels[member] for member in order],
        "rmse_alone": [answers.rmse(solo[:, member], rows) if answers.raters[member] else None for member in order],
        "gain": [None, *(left[:-1] - left[1:]).round(5).tolist()],
        "weight": [shares.get(member) if answers.raters[member] else None for member in order],
        "kept": [member in shares for member in order],
    }
    return pl.DataFrame(members, schema_overrides={"gain": pl.Float64})
