"""A blend of any models, by stacking (Töscher, Jahrer and Bell 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from penchant import registry
from penchant.blend.blenders import Kind
from penchant.blend.plan import Plan, ProbeKind
from penchant.blend.scorer import BlendScorer
from penchant.data.interactions import Interactions
from penchant.errors import SettingError
from penchant.models.model import Model
from penchant.models.recommender import Recommender
from penchant.models.run import Run
from penchant.models.scorer import Scorer
from penchant.models.settings import setting


@dataclass(frozen=True, kw_only=True)
class Stacked(Model):
    """What `blend` and `auto` share."""

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> Scorer:
        """`like` is an earlier result, whose choices of members and blender are to be kept."""
        raise NotImplementedError

    def places_described_items(self, data: Interactions) -> bool:
        """Whether a member can place items that have attributes but no ratings."""
        raise NotImplementedError

    def fit(self, data: Any, **options: Any) -> Recommender:
        from penchant.evaluation.split import as_interactions

        data = as_interactions(data)
        if data.catalogue is not None and self.places_described_items(data):
            from penchant.models.bayes.bayes import with_described_items

            data = with_described_items(data)
        return super().fit(data, **options)


@dataclass(frozen=True, kw_only=True)
class Blend(Stacked):
    """Models of your choice, combined by a blender that learns from held-out ratings how far to trust each."""

    name = "blend"

    members: Sequence[Model | str] = setting(("svd", "als", "baseline"), "The models to blend.")
    blender: Kind | None = setting(None, "How to combine them. By default, the better of ridge and network.")
    probe: ProbeKind | None = setting(None, "What will be predicted. By default latest, or random without times.")
    probe_rows: int = setting(1000, "Further probes are drawn, each at the cost of a fit, to near this many.", low=1)
    select: bool = setting(True, "Drop the members that add nothing on the probe.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.members:
            raise SettingError("members must name at least one model, such as members=svd,item-knn.")

    def places_described_items(self, data: Interactions) -> bool:
        return any(member.name == "bayes" for member in self._models)

    def train(self, data: Interactions, run: Run, like: Scorer | None = None) -> BlendScorer:
        from penchant.blend.stacking import stack

        plan = Plan(
            members=self._models,
            blenders=(self.blender,) if self.blender else ("ridge", "network"),
            probe=self.probe,
            probe_rows=self.probe_rows,
            least_gain=5e-5 if self.select else None,
        )
        return stack(plan.like(like), data, run)

    @property
    def _models(self) -> tuple[Model, ...]:
        return tuple(map(registry.model, self.members))
