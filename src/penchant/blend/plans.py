"""What `auto` tries for its ratings, given the size of the data and the effort asked for."""

from typing import Literal

from penchant import registry
from penchant.blend.stacking import Plan
from penchant.data.interactions import Interactions

Effort = Literal["fast", "normal", "best"]


def plan_for(data: Interactions, effort: Effort, probe: str | None) -> Plan:
    members = (registry.model("svd"),) if effort == "fast" else (registry.model("svd"), registry.model("als"))
    return Plan(members=members, blenders=("ridge", "network"), probe=probe, probe_rows=1000, least_gain=1e-4)
