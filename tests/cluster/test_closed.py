import sys

import pytest
from samples import tastes

import penchant
from penchant.errors import PenchantError


@pytest.mark.parametrize("name", ["als", "blend"])
def test_a_cluster_that_is_not_open_refuses_before_ray_could_start_itself(name, monkeypatch):
    cluster = penchant.Cluster("local")
    # With Ray out of reach, a failure of this test starts nothing.
    for module in ("ray", "penchant.cluster.parcels", "penchant.cluster.shards"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(PenchantError, match="not open"):
        penchant.model(name).fit(tastes(), executor=cluster)
