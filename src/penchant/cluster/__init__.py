"""Spreading work over several machines with Ray, which does all the scheduling and retrying."""

from penchant.errors import require_extra

require_extra("cluster", "A cluster", "ray")

from penchant.cluster.cluster import Cluster  # noqa: E402

__all__ = ["Cluster"]
