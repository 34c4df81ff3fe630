"""Which members the ranking head has, for the data and the effort, and their training."""

from dataclasses import dataclass

from penchant.blend.plan import Effort
from penchant.blend.ranking import views
from penchant.blend.ranking.facts import Facts
from penchant.blend.ranking.panel import Panel
from penchant.blend.ranking.specialists import JointSequence, Repeats
from penchant.data.interactions import Interactions
from penchant.models.factors.als import ALS
from penchant.models.model import Model
from penchant.models.ranking.bpr import BPR
from penchant.models.ranking.ease import EASE
from penchant.models.ranking.implicit_als import ImplicitALS, usual_penalty
from penchant.models.ranking.preference import Preference
from penchant.models.ranking.sequence import Sequence
from penchant.models.run import Run

_MOST_WEIGHTS = {"fast": 600_000, "normal": 1_000_000, "best": 2_000_000}
_PAIRWISE_STEPS = {"normal": 6_000_000, "best": 30_000_000}


@dataclass(frozen=True)
class Seat:
    model: Model
    vote: float = 0.0
    """Its share in retrieval."""
    lead_view: int = views.LIKED

    @property
    def keeps_users(self) -> bool:
        return isinstance(self.model, ImplicitALS | BPR | ALS)


def seats_for(data: Interactions, effort: Effort) -> dict[str, Seat]:
    """Every member that suits the data. Recency is left to the ranker, which sees each history at several depths."""
    timed = data.time_span is not None and data.time_span[0] < data.time_span[1]
    whole = views.MILD if timed else views.LIKED
    kept = min(max(_MOST_WEIGHTS[effort] // len(data.items), 50), 200)
    at_once = {"fast": 1_500, "normal": 3_000, "best": 6_000}[effort]
    seats = {"ease": Seat(EASE(recency=0, neighbours=kept, items_at_once=at_once), 1.0, whole)}
    if timed:
        seats["sequence"] = Seat(Sequence(recency=0, neighbours=min(kept, 150)), 1.0, views.RECENT)
    if data.log is not None:
        seats[Repeats.name] = Seat(Repeats(), 1.0, whole)
    if effort != "fast" or not timed:
        plain = ImplicitALS(recency=0, factors=64, penalty=usual_penalty(data))
        seats["implicit-als"] = Seat(plain, 0.5 if timed else 1.0)
    if effort == "fast":
        return seats
    if timed:
        seats["short sequence"] = Seat(Sequence(recency=0, reach=3, neighbours=min(kept, 80)))
        seats["joint sequence"] = Seat(JointSequence(items=4_000 if effort == "best" else 2_000))
    if data.kind == "ratings":
        seats["als"] = Seat(ALS(factors=32, epochs=6))
    if effort == "best" or not timed:
        epochs = min(max(_PAIRWISE_STEPS[effort] // len(data), 8), 100)
        seats["bpr"] = Seat(BPR(recency=0, epochs=epochs))
        wide = ImplicitALS(recency=0, factors=128, confidence=12, penalty=0.75 * usual_penalty(data))
        seats["wide implicit-als"] = Seat(wide)
    return seats


def train_panel(data: Interactions, run: Run, seats: dict[str, Seat]) -> Panel:
    return Panel(
        data=data,
        members=tuple(seat.model.trained(data, run.child(name)) for name, seat in seats.items()),  # type: ignore[misc]
        names=tuple(seats),
        votes=tuple(seat.vote for seat in seats.values()),
        lead_views=tuple(seat.lead_view for seat in seats.values()),
        vector_models=tuple(seat.model for seat in seats.values() if seat.keeps_users),
        facts=Facts.of(data, Preference.of(data)),
    )
