"""Which members the ranking head has, for the data and the effort, and their training."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from penchant.blend.ranking import views
from penchant.blend.ranking.facts import Facts
from penchant.blend.ranking.panel import Member, Panel
from penchant.data.interactions import Interactions
from penchant.models.factors.als import ALS
from penchant.models.model import Model
from penchant.models.ranking.ease import EASE
from penchant.models.ranking.implicit_als import ImplicitALS
from penchant.models.ranking.preference import Preference
from penchant.models.ranking.sequence import Sequence
from penchant.models.run import Run
from penchant.models.shapes.weights import WeightScorer
from penchant.sparse import Sparse

Effort = Literal["fast", "normal", "best"]
REPEATS = "bought before"


@dataclass(frozen=True)
class Seat:
    model: Model | None
    """None stands for the user's own earlier purchases of the candidate."""
    vote: float = 0.0
    lead_view: int = views.LIKED

    @property
    def keeps_users(self) -> bool:
        return isinstance(self.model, ImplicitALS | ALS)


def seats_for(data: Interactions, effort: Effort) -> dict[str, Seat]:
    """Every member that suits the data. Recency is left to the ranker, which sees each history at several depths."""
    timed = data.time_span is not None and data.time_span[0] < data.time_span[1]
    at_once = {"fast": 1500, "normal": 4000, "best": 6000}[effort]
    ease = EASE(recency=0, neighbours=150 if effort == "fast" else 200, items_at_once=at_once)
    seats = {"ease": Seat(ease, 1.0, views.MILD if timed else views.LIKED)}
    if timed:
        seats["sequence"] = Seat(Sequence(recency=0, neighbours=150), 1.0, views.RECENT)
    if effort != "fast" or not timed:
        seats["implicit-als"] = Seat(ImplicitALS(recency=0), 0.5)
    if effort != "fast" and data.kind == "ratings":
        seats["als"] = Seat(ALS(factors=32, epochs=6))
    if data.log is not None:
        seats[REPEATS] = Seat(None, 1.0, views.MILD if timed else views.LIKED)
    return seats


def train_panel(data: Interactions, run: Run, seats: dict[str, Seat]) -> Panel:
    preference = Preference.of(data)
    return Panel(
        data=data,
        members=tuple(_trained(data, run.child(name), seat.model) for name, seat in seats.items()),
        names=tuple(seats),
        votes=tuple(seat.vote for seat in seats.values()),
        lead_views=tuple(seat.lead_view for seat in seats.values()),
        facts=Facts.of(data, preference),
    )


def _trained(data: Interactions, run: Run, model: Model | None) -> Member:
    if model is None:
        items = np.arange(len(data.items))
        themselves = Sparse.from_entries(items, items, np.ones(len(items)), (len(items), len(items)))
        return WeightScorer.of(data, themselves, Preference.of(data))
    member = model.trained(data, run)
    assert isinstance(member, Member)
    return member
