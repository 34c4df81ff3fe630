"""What a blend is to try."""

from dataclasses import dataclass, replace
from typing import Literal, Self, cast, get_args

from penchant.blend.blenders import Kind
from penchant.blend.scorer import BlendScorer
from penchant.models.model import Model, setting_text
from penchant.models.scorer import Scorer

Effort = Literal["fast", "normal", "best"]
ProbeKind = Literal["next", "latest", "random"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    members: tuple[Model, ...]
    blenders: tuple[Kind, ...]
    """One is used whatever it scores. Of several the best is, unless the best member or the mean does as well."""
    probe: str | None
    probe_rows: int
    least_gain: float | None
    """The share of the RMSE that a member must save to be kept. None keeps them all."""

    def like(self, old: Scorer | None) -> Self:
        """With the choices that an earlier blend made, if it had the rows to make any."""
        if not isinstance(old, BlendScorer) or old.blender.kind not in get_args(Kind):
            return self
        members = tuple(old.models[each] for each in dict.fromkeys([*old.guides, *range(len(old.models))]))
        return replace(self, members=members, blenders=(cast(Kind, old.blender.kind),), least_gain=None)


def short_labels(models: tuple[Model, ...]) -> list[str]:
    """Names, with just the settings that tell apart two members of one name."""
    labels = []
    for model in models:
        twins = [other.settings for other in models if other.name == model.name]
        telling = [
            f"{name}={setting_text(value)}"
            for name, value in model.settings.items()
            if value != type(model)().settings[name] and any(twin[name] != value for twin in twins)
        ]
        labels.append(f"{model.name}({', '.join(telling)})" if telling else model.name)
    return labels
