import socket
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


def test_a_wrong_address_is_refused_before_ray_tries_it(monkeypatch):
    cluster = penchant.Cluster
    monkeypatch.setitem(sys.modules, "ray", None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            pytest.raises(PenchantError, match="No Ray cluster answers"),
            cluster(f"127.0.0.1:{deaf.getsockname()[1]}"),
        ):
            pass
    for address in ("", "lokal", "127.0.0.1:port", None):
        with pytest.raises(PenchantError, match="not the address"), cluster(address):
            pass
