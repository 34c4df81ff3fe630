"""What `auto` tries for its ratings, given the data's size and shape and the effort asked for."""

import numpy as np

from penchant import registry
from penchant.blend.blenders import Kind
from penchant.blend.needs import fits
from penchant.blend.plan import Effort, Plan
from penchant.blend.probes import has_rows_to_spare
from penchant.data.interactions import Interactions
from penchant.models.model import Model
from penchant.reporting import remark

_BLENDERS: dict[Effort, tuple[Kind, ...]] = {
    "fast": ("ridge", "bins"),
    "normal": ("ridge", "bins", "network", "trees", "committee"),
    "best": ("ridge", "bins", "network", "ensemble", "trees", "committee"),
}
# Each further probe costs a further fit of every member, so only small data gets many.
_PROBE_ROWS = {"fast": 4000, "normal": 16_000, "best": 180_000}
_PROBE_SHARE = {"fast": 0.3, "normal": 0.3, "best": 1.0}
_LEAST_GAIN = {"fast": 5e-4, "normal": 2e-4, "best": 5e-5}
_ROWS_FOR_NONLINEAR_BLENDERS = 25_000
_FAST_MEMORY = 2 << 30
_ROWS_THAT_TAKE_MINUTES = 5_000_000
_LONGEST_HISTORY_FOR_NEIGHBOURS = 5000


def plan_for(data: Interactions, effort: Effort, probe: str | None) -> Plan:
    return Plan(
        members=_members(data, effort),
        blenders=_BLENDERS["fast" if effort == "normal" and len(data) < _ROWS_FOR_NONLINEAR_BLENDERS else effort],
        probe=probe,
        probe_rows=int(min(_PROBE_ROWS[effort], _PROBE_SHARE[effort] * len(data))),
        least_gain=_LEAST_GAIN[effort],
    )


def _members(data: Interactions, effort: Effort) -> tuple[Model, ...]:
    """The first is the guide. One that knows nothing of time leaves the most in its residuals."""
    if not has_rows_to_spare(data):
        return (registry.model("baseline"),)
    guide, *others = _wanted(data, effort)
    most = _FAST_MEMORY if effort == "fast" else np.inf
    # If the plainest guide will not fit either, its refusal ends the fit.
    members = [guide if fits(guide, data) else registry.model("svd++")]
    members += [member for member in others if fits(member, data, most)]
    lacks_bayes = effort == "normal" and all(member.name != "bayes" for member in members)
    if lacks_bayes and fits(_drifting(data), data):
        members.append(_drifting(data))
    if effort != "fast" and len(data) >= _ROWS_THAT_TAKE_MINUTES:
        names = ", ".join(dict.fromkeys(member.name for member in members))
        remark(f"Training {names} on {len(data):,} ratings takes a while. effort=fast is several times quicker.")
    return tuple(dict.fromkeys(members))


def _drifting(data: Interactions) -> Model:
    """The nearest thing to `bayes`, in a tenth of its memory."""
    return registry.model("svd++" if data.times is None else "time-svd++")


def _wanted(data: Interactions, effort: Effort) -> list[Model]:
    model = registry.model
    users, items = (int(np.count_nonzero(counts)) for counts in (data.user_counts, data.item_counts))
    # Who rated what finds other items alike than how they rated does: broadly at a low rank, and closely at a high one.
    rows_each = len(data) / (users + items)
    rank = int(np.clip(min(min(users, items) // 16, 16 + 1.25 * rows_each), 1, 48 if effort == "fast" else 128))
    close, broad = (model("pure-svd", factors=factors, recency=0) for factors in (rank, max(rank // 5, 1)))
    if effort == "fast":
        return [model("svd++"), close]
    epochs = int(np.clip(min(len(data) / 300, 90 * (1e6 / len(data)) ** 0.5), 32, 120))
    bayes = model("bayes", factors=31 if rows_each >= 48 else 15, epochs=epochs)
    if effort == "normal":
        return [model("autorec"), bayes, close]
    members = [model("autorec"), model("bayes"), close, broad, _drifting(data), model("rbm")]
    if data.times is not None:
        members.append(bayes.with_settings(drift=False))
    if np.square(data.user_counts, dtype=np.float64).sum() / len(data) <= _LONGEST_HISTORY_FOR_NEIGHBOURS:
        members.append(model("item-knn"))
    return members
