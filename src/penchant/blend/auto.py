"""The default model: it chooses its own members and blenders."""

from dataclasses import dataclass

from penchant import registry
from penchant.blend.blend import Stacked
from penchant.blend.heads import TwoHeads
from penchant.blend.plans import Effort, plan_for
from penchant.blend.probes import ProbeKind
from penchant.blend.stacking import stack
from penchant.data.interactions import Interactions
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting


@dataclass(frozen=True, kw_only=True)
class Auto(Stacked):
    """The most accurate model, with nothing to tune: one blend for ratings and another for lists."""

    name = "auto"
    ranks = True

    effort: Effort = setting("normal", "More effort takes longer, and is more accurate.")
    probe: ProbeKind | None = setting(
        None, "What will be predicted. With times, by default next for purchases and latest for ratings."
    )

    def places_described_items(self, data: Interactions) -> bool:
        return data.kind == "ratings" and self.effort != "fast"

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> TwoHeads:
        old = like if isinstance(like, TwoHeads) else None
        rater = (
            stack(plan_for(data, self.effort, self.probe).like(old and old.rater), data, run)
            if data.kind == "ratings"
            else None
        )
        ranker = registry.model("item-knn", binary=True).trained(data, run.child("lists"))
        return TwoHeads(data=data, rater=rater, ranker=ranker)
