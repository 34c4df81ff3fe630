"""Stacking: train the members without the probe, fit a blender on the probe, and train the members again on all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import numpy as np
import polars as pl

from penchant.arrays import Codes, Floats, Mask
from penchant.blend.blenders import Blender, Design, Fitter, Kind
from penchant.blend.context import Units
from penchant.blend.intervals import Intervals
from penchant.blend.panel import Inputs, Panel
from penchant.blend.probes import draw_probes
from penchant.blend.scorer import BlendScorer
from penchant.blend.selection import Trial, clearly_less, earners, greedy_order
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.errors import SettingError
from penchant.evaluation.split import Split, default_kind
from penchant.models.biases import Biases
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.records import stored_fields
from penchant.reporting import notice, progress, tracked


@dataclass(frozen=True, kw_only=True)
class Plan:
    members: tuple[Model, ...]
    blenders: tuple[Kind, ...]
    """One is used whatever it scores. Of several the best is, unless the best member or the plain mean does as well."""
    probe: str | None
    probe_rows: int
    least_gain: float | None
    """The share of the RMSE that a member must save to be kept. None keeps them all."""

    def like(self, old: Scorer | None) -> "Plan":
        """With the choices that an earlier blend made, if it had the rows to make any."""
        if not isinstance(old, BlendScorer) or old.blender.kind not in get_args(Kind):
            return self
        members = tuple(old.models[each] for each in dict.fromkeys([*old.guides, *range(len(old.models))]))
        return replace(self, members=members, blenders=(cast(Kind, old.blender.kind),), least_gain=None)


@dataclass(frozen=True)
class Answers:
    """What the members said of held-out rows, and the truth, in standard deviations of the ratings."""

    inputs: Inputs
    targets: Floats
    baseline: Floats
    users: Codes
    raters: Mask
    guides: list[int]


@dataclass(frozen=True)
class Verdict:
    kept: list[int]
    blender: Blender
    calibration: Intervals
    findings: dict[str, Any]


def stack(plan: Plan, data: Interactions, run: Run) -> BlendScorer:
    for member in plan.members:
        member.check_suits(data)
    if not any(member.rates for member in plan.members):
        raise SettingError("A blend needs a member that predicts ratings, such as svd. To blend rankers, use auto.")
    units = Units(data.mean, data.spread, data.time_span[1] if data.time_span else None)
    kind, probes = draw_probes(data, plan.probe or default_kind(data), plan.probe_rows, run.seed)
    answers = answer_probes(plan.members, probes, units, run)
    if answers is None:
        return _averaged(plan.members, data, units, run)
    if plan.probe not in (None, kind):
        notice(f"Too few rows can be held out as the {plan.probe} ones, so the ratings were blended on random rows.")
    verdict = judge(plan, answers, units, data.scale, run.seed)
    models = tuple(plan.members[member] for member in verdict.kept)
    guides = [verdict.kept.index(guide) for guide in answers.guides]
    panel = Panel.of(train_members(models, data, run, "all rows"), guides, units)
    findings = {"probe": kind} | verdict.findings
    return _scorer(panel, models, verdict.blender, verdict.calibration, findings)


def train_members(models: Sequence[Model], data: Interactions, run: Run, stage: str) -> list[Scorer]:
    """Every member of every blend is trained here. Each stage and member has a run of its own name."""
    names = _labels(models)
    return [
        models[member].trained(data, run.child(f"{names[member]} on {stage}"))
        for member in tracked(range(len(models)), f"members on {stage}")
    ]


def answer_probes(models: Sequence[Model], probes: Iterator[Split], units: Units, run: Run) -> Answers | None:
    inputs, columns = [], []
    for number, (rest, probe) in enumerate(probes, 1):
        members = train_members(models, rest, run, f"all but probe {number}")
        raters, guides = np.array([member.rates for member in members]), _guides(members)
        panel, pairs = Panel.of(members, guides, units), Pairs.of(probe)
        with progress(f"predicting probe {number}"):
            inputs.append(panel.inputs(panel.masked(pairs)))
        baseline = Biases.fit(rest, sweeps=10).predict(pairs)
        columns.append((units.standard(probe.values.floats()), units.standard(baseline), pairs.users))
        del members, panel, rest
    if not inputs:
        return None
    targets, baseline, users = (np.concatenate(parts) for parts in zip(*columns, strict=True))
    return Answers(Inputs.joined(inputs), targets, baseline, users, raters, guides)


def judge(plan: Plan, answers: Answers, units: Units, scale: tuple[float, float], seed: int) -> Verdict:
    """Choose the members and the blender. Every error here is on rows that its predictor was not fitted to."""
    low, high = units.standard(np.array(scale, np.float32))
    alone = np.square(np.clip(answers.inputs.predictions, low, high) - answers.targets[:, None]).mean(axis=0)
    first = list(dict.fromkeys([int(np.where(answers.raters, alone, np.inf).argmin()), *answers.guides]))
    order = greedy_order(answers.inputs, answers.targets, first)
    kept = list(order) if plan.least_gain is None else earners(order, len(first), len(answers.users), plan.least_gain)
    inputs, raters = answers.inputs.of_members(kept), answers.raters[kept]
    trial = Trial.run(plan.blenders, inputs, answers.targets, raters, answers.users, seed)
    judged, truth = inputs.take(trial.rows), answers.targets[trial.rows]

    def errors(predictions: Floats) -> Floats:
        return np.clip(predictions, low, high) - truth  # type: ignore[no-any-return]

    def rmse(predictions: Floats) -> float:
        return units.spread * float(np.sqrt(np.mean(np.square(errors(predictions), dtype=np.float64))))

    candidates: dict[str, Floats] = {"mean": 0 * truth, "best member": judged.predictions[:, 0]}
    candidates |= {str(kind): predictions for kind, predictions in trial.predictions.items()}
    winner = min(plan.blenders, key=lambda kind: rmse(candidates[kind]))
    chosen: str = winner
    if len(plan.blenders) > 1:
        chosen = min((winner, "best member"), key=lambda kind: rmse(candidates[kind]))
        chosen = chosen if clearly_less(errors(candidates[chosen]), errors(candidates["mean"])) else "mean"
    if chosen == winner:
        with progress("fitting the blender"):
            blender = Fitter(inputs, answers.targets, raters, seed).fit(winner)
    else:
        shares = np.eye(len(kept))[0] * (chosen == "best member")
        blender = Blender.fixed(chosen, shares, Design.fit(inputs, raters))
    predictions = np.clip(candidates[chosen], low, high)
    calibration = Intervals.calibrated(blender.design.rows(judged), predictions, predictions - truth)
    solo = answers.inputs.predictions[trial.rows]
    left = units.spread * np.sqrt(np.maximum(list(order.values()), 0))
    members = {
        "member": [_labels(plan.members)[member] for member in order],
        "rmse_alone": [rmse(solo[:, member]) if answers.raters[member] else None for member in order],
        "gain": [None, *(left[:-1] - left[1:]).tolist()],
        "weight": [*blender.shares.tolist(), *[None] * (len(order) - len(kept))],
        "kept": [member in kept for member in order],
    }
    findings = {
        "held_out_ratings": len(truth),
        "held_out_rmse": rmse(predictions),
        "baseline_rmse": rmse(answers.baseline[trial.rows]),
        "mean_rmse": rmse(candidates["mean"]),
        "blender": chosen,
        "members": pl.DataFrame(members, schema_overrides={"gain": pl.Float64}),
        "blenders": pl.DataFrame({"blender": list(candidates), "rmse": [rmse(each) for each in candidates.values()]}),
    }
    return Verdict(kept, blender, calibration, findings)


def _averaged(models: Sequence[Model], data: Interactions, units: Units, run: Run) -> BlendScorer:
    raters = tuple(model for model in models if model.rates)
    members = train_members(raters, data, run, "all rows")
    panel, count = Panel.of(members, _guides(members), units), len(members)
    blender = Blender.fixed("average", np.full(count, 1 / count), Design.plain(count, panel.feature_count))
    findings = {
        "probe": "none: too few ratings to hold any out",
        "blender": blender.kind,
        "members": pl.DataFrame({"member": _labels(raters), "weight": blender.shares, "kept": [True] * count}),
    }
    return _scorer(panel, raters, blender, Intervals.assumed(len(blender.design.scales)), findings)


def _scorer(
    panel: Panel, models: tuple[Model, ...], blender: Blender, calibration: Intervals, findings: dict[str, Any]
) -> BlendScorer:
    parts = {name: getattr(panel, name) for name in stored_fields(Panel)}
    return BlendScorer(**parts, models=models, blender=blender, calibration=calibration, findings=findings)


def _guides(members: Sequence[Scorer]) -> list[int]:
    """The first member that predicts ratings, of those with item vectors if any, and each ranker with item vectors."""
    with_vectors = [position for position, member in enumerate(members) if member.vectors() is not None]
    first = next(position for position in (*with_vectors, *range(len(members))) if members[position].rates)
    return [first, *(position for position in with_vectors if not members[position].rates)]


def _labels(models: Sequence[Model]) -> list[str]:
    """Plain names, with settings only where two members share a name."""
    names = [model.name for model in models]
    return [model.name if names.count(model.name) == 1 else model.label for model in models]
