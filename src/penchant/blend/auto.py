"""The default model: it chooses its own members and blenders."""

from dataclasses import dataclass
from typing import cast

from penchant.blend.blend import Stacked
from penchant.blend.heads import TwoHeads
from penchant.blend.plan import Effort, ProbeKind
from penchant.blend.scorer import BlendScorer
from penchant.data.interactions import Interactions
from penchant.models.model import Model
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

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> Scorer:
        # Loading a saved model imports this module, and needs none of what trains one.
        from penchant.blend.ranking.head import train_ranking_head
        from penchant.evaluation.split import default_kind

        old = like if isinstance(like, TwoHeads) else None
        rater = self._rater(data, run, old.rater if old else None) if data.kind == "ratings" else None
        probe, choices = self.probe or cast(ProbeKind, default_kind(data)), old.ranker.choices if old else None
        ranker = run.once(
            f"lists {probe} {self.effort} {choices}",
            data,
            lambda: train_ranking_head(data, run, probe=probe, effort=self.effort, choices=choices),
        )
        return TwoHeads(data=data, rater=rater, ranker=ranker)

    def for_ratings(self) -> Model:
        """A model that predicts just as this one does, and spends no time on learning to make lists."""
        return _ForRatings(**self.settings)

    def _rater(self, data: Interactions, run: Run, like: Scorer | None) -> BlendScorer:
        from penchant.blend.efforts import plan_for
        from penchant.blend.stacking import stack

        plan = plan_for(data, self.effort, self.probe).like(like)
        return run.once(repr(plan), data, lambda: stack(plan, data, run))


class _ForRatings(Auto):
    ranks = False

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> BlendScorer:
        return self._rater(data, run, like)
