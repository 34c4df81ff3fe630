"""Stacking: train the members without the probe, fit a blender on the probe, and give the members the probe too."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from penchant.blend.blenders import BlendDesign, Blender
from penchant.blend.context import Units
from penchant.blend.intervals import Intervals
from penchant.blend.needs import bytes_needed, is_built_in
from penchant.blend.panel import Inputs, RatingPanel
from penchant.blend.plan import Plan, short_labels
from penchant.blend.probes import draw_probes
from penchant.blend.scorer import BlendScorer
from penchant.blend.understudies import Rehearsal
from penchant.blend.verdict import Answers, Verdict, judge
from penchant.data.interactions import Interactions
from penchant.data.pairs import Pairs
from penchant.errors import DivergenceError, SettingError
from penchant.evaluation.split import Split, default_kind
from penchant.models.biases import Biases
from penchant.models.model import Model, train_each
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.records import all_finite, stored_fields
from penchant.reporting import notice, progress

_MANY_ROWS = 2_000_000
_FEW_HISTORIES = 0.2


def stack(plan: Plan, data: Interactions, run: Run) -> BlendScorer:
    for member in plan.members:
        bytes_needed(member, data)
    first, last = data.time_span or (0, 0)
    units = Units(data.mean, data.spread, last if last > first else None)
    kind, probes = draw_probes(data, plan.probe or default_kind(data), plan.probe_rows, run.seed)
    answers, nearly_whole = _answer(plan.members, probes, data, units, run)
    if answers is None:
        return _averaged(plan.members, data, units, run)
    if plan.probe not in (None, kind):
        notice(f"Too few rows can be held out as the {plan.probe} ones, so the ratings were blended on random rows.")
    verdict = judge(plan, answers, run.seed)
    models = tuple(plan.members[member] for member in verdict.kept)
    guides = [verdict.kept.index(guide) for guide in answers.guides if guide in verdict.kept]
    if nearly_whole:
        with progress("adding the probe"):
            members = [completed(nearly_whole[member], data) for member in verdict.kept]
    else:
        members = train_members(models, data, run, "all rows")
    return _scorer(RatingPanel.of(members, guides, units), models, verdict, kind)


def train_members(models: tuple[Model, ...], data: Interactions, run: Run, stage: str) -> list[Scorer]:
    """Every member of every blend is trained here."""
    members = []
    with progress(f"members on {stage}", len(models)) as advance:
        for member in train_each(models, short_labels(models), data, run):
            members.append(member)
            advance(1)
    return members


def completed[S: Scorer](scorer: S, data: Interactions) -> S:
    """A scorer that was trained without a few of the data's rows, updated with them."""
    touched = np.flatnonzero(data.user_counts != scorer.data.user_counts)
    new_items = np.flatnonzero((data.item_counts > 0) & (scorer.data.item_counts == 0))
    return scorer.updated(data, touched.astype(np.int32), new_items.astype(np.int32))


def _answer(
    models: tuple[Model, ...], probes: Iterator[Split], data: Interactions, units: Units, run: Run
) -> tuple[Answers | None, list[Scorer]]:
    """What the members say of each probe, and the last members themselves if they need not be trained again."""
    inputs, columns, as_newcomers, undated = [], [], [], []
    members: list[Scorer] = []
    for number, (rest, probe) in enumerate(probes, 1):
        members = train_members(models, rest, run, f"all but probe {number}")
        panel, pairs = RatingPanel.of(members, _guides(members), units), Pairs.of(probe)
        with progress(f"predicting probe {number}"):
            inputs.append(panel.inputs(panel.masked(pairs)))
            baseline = Biases.fit(rest, sweeps=10).predict(pairs)
        for name, column in zip(short_labels(models), inputs[-1].predictions.T, strict=True):
            if not all_finite(column):
                raise DivergenceError(
                    f"The member {name} predicts values that are not finite. Mend it or leave it out."
                )
        columns.append((units.standard(probe.values.floats()), units.standard(baseline), pairs.users))
        with progress(f"rehearsing probe {number}"):
            as_newcomers.append(Rehearsal.as_newcomers(panel, pairs, columns[-1][0], run.rng(number)))
            if units.end is not None:
                undated.append(Rehearsal.undated(panel, pairs, columns[-1][0]))
        raters, guides = np.array([each.rates for each in members]), panel.guides
        owners, undated_owners = panel.feature_owners, panel.without_times.feature_owners
        low, high = units.standard(np.array(rest.scale, np.float32)).tolist()
        if not _is_quicker_to_update(models, data, probe):
            # Two sets of members need never be in memory together.
            members = []
        del panel, rest
    if not inputs:
        return None, []
    targets, baseline, users = (np.concatenate(parts) for parts in zip(*columns, strict=True))
    answers = Answers(
        inputs=Inputs.joined(inputs),
        targets=targets,
        baseline=baseline,
        users=users,
        raters=raters,
        guides=guides,
        feature_owners=owners,
        units=units,
        bounds=(low, high),
        as_newcomers=Rehearsal.joined(as_newcomers),
        undated=Rehearsal.joined(undated) if undated else None,
        undated_owners=undated_owners,
    )
    return answers, members


def _is_quicker_to_update(models: tuple[Model, ...], data: Interactions, probe: Interactions) -> bool:
    """On large data the probe touches few histories. A user's own model may have no way to solve those again."""
    touched_rows = int(data.user_counts[probe.user_counts > 0].sum())
    return all(map(is_built_in, models)) and len(data) >= _MANY_ROWS and touched_rows <= _FEW_HISTORIES * len(data)


def _averaged(models: tuple[Model, ...], data: Interactions, units: Units, run: Run) -> BlendScorer:
    """With nothing to learn a blend from, the members that predict ratings count alike."""
    trained = train_members(models, data, run, "all rows")
    kept = tuple(model for model, member in zip(models, trained, strict=True) if member.rates)
    members, count = [member for member in trained if member.rates], len(kept)
    panel = RatingPanel.of(members, _guides(members), units)
    blender = Blender.fixed("average", np.full(count, 1 / count), BlendDesign.plain(count, len(panel.feature_owners)))
    findings = {
        "blender": blender.kind,
        "members": pl.DataFrame({"member": short_labels(kept), "weight": blender.shares, "kept": [True] * count}),
    }
    return _scorer(
        panel, kept, Verdict([], blender, Intervals.assumed(), findings), "none: too few ratings to hold any out"
    )


def _scorer(panel: RatingPanel, models: tuple[Model, ...], verdict: Verdict, probe: str) -> BlendScorer:
    return BlendScorer(
        **{name: getattr(panel, name) for name in stored_fields(RatingPanel)},
        models=models,
        blender=verdict.blender,
        calibration=verdict.calibration,
        newcomers=verdict.newcomers,
        undated=verdict.undated,
        findings={"probe": probe} | verdict.findings,
    )


def _guides(members: Sequence[Scorer]) -> list[int]:
    """The first member that predicts ratings, of those with item vectors if any, and each ranker with item vectors."""
    with_vectors = [position for position, member in enumerate(members) if member.vectors() is not None]
    raters = [position for position in (*with_vectors, *range(len(members))) if members[position].rates]
    if not raters:
        raise SettingError("A blend needs a member that predicts ratings, such as svd. To blend rankers, use auto.")
    return [raters[0], *(position for position in with_vectors if not members[position].rates)]
