"""The default model: it chooses its own members and blenders."""

from dataclasses import dataclass
from typing import cast

from penchant.blend.blend import Stacked
from penchant.blend.efforts import Effort, plan_for
from penchant.blend.heads import TwoHeads
from penchant.blend.probes import ProbeKind
from penchant.blend.ranking.head import train_ranking_head
from penchant.blend.stacking import stack
from penchant.data.interactions import Interactions
from penchant.evaluation.split import default_kind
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
        old, rater = like if isinstance(like, TwoHeads) else None, None
        if data.kind == "ratings":
            plan = plan_for(data, self.effort, self.probe).like(old.rater if old else None)
            rater = run.once(repr(plan), data, lambda: stack(plan, data, run))
        probe, choices = self.probe or cast(ProbeKind, default_kind(data)), old.ranker.choices if old else None
        ranker = run.once(
            f"lists {probe} {self.effort} {choices}",
            data,
            lambda: train_ranking_head(data, run, probe=probe, effort=self.effort, choices=choices),
        )
        return TwoHeads(data=data, rater=rater, ranker=ranker)
