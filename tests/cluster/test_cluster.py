"""Against a real Ray cluster of two nodes, both on loopback."""

import json
import os
import signal
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pytest
from pick_logs import walks
from samples import tastes

import penchant
from penchant.cluster.starting import environment_of_children, private_ray_environment
from penchant.errors import DataError
from penchant.models.workers import Workers

pytestmark = pytest.mark.xdist_group("ray")
PAIRS = tastes().head(3000)


@pytest.fixture(scope="class")
def nodes():
    with private_ray_environment() as variables, environment_of_children(variables):
        from ray import cloudpickle
        from ray.cluster_utils import Cluster as Nodes

        started = Nodes()
        try:
            for _ in range(2):
                started.add_node(num_cpus=1, include_dashboard=False, object_store_memory=100 << 20)
            # The workers cannot import this file.
            cloudpickle.register_pickle_by_value(sys.modules[__name__])
            yield started
        finally:
            started.shutdown()


@pytest.fixture(scope="class")
def cluster(nodes):
    with penchant.Cluster(nodes.address) as joined:
        yield joined


def answers(model):
    return model.predict(PAIRS).to_series(2).to_numpy()


def die_once(marker, improve, *arguments):
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    improve(*arguments)


@dataclass
class Meddling(Workers):
    """A cluster to which something happens in the fifth half-sweep."""

    cluster: Workers
    meddle: object

    def sweeper(self, data, rows_of):
        sweep, calls = self.cluster.sweeper(data, rows_of), iter(range(1000))
        return lambda side, improve, arrays: sweep(side, self.meddle(improve) if next(calls) == 4 else improve, arrays)


class TestTwoNodes:
    def test_it_has_two_nodes_on_loopback(self, cluster):
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2

    @pytest.mark.parametrize("name", ["als", "implicit-als"])
    def test_sharded_training_from_partitioned_parquet_matches_one_machine(self, cluster, name, tmp_path):
        tastes().with_columns(part=pl.col("item") % 3).write_parquet(tmp_path / "parts", partition_by="part")
        model = penchant.model(name, factors=8, epochs=4)
        cluster.bytes_moved.clear()
        sharded = model.fit(tmp_path / "parts", executor=cluster)
        np.testing.assert_allclose(answers(sharded), answers(model.fit(tastes())), atol=1e-4)
        assert isinstance(sharded.data.item_codes.base, np.memmap)
        # Sixteen floats a vector: the other side's to both nodes, and this side's out and back.
        least = 2 * 64 * sum(sharded.data.shape)
        assert len(cluster.bytes_moved) >= 7
        assert all(least < moved < 1.4 * least for moved in cluster.bytes_moved)

    def test_recency_is_chosen_from_a_sample_and_applied_by_the_workers(self, cluster, monkeypatch):
        monkeypatch.setattr("penchant.models.ranking.recency._MOST_TRIAL_ROWS", len(walks()) // 2)
        model = penchant.ImplicitALS(factors=16, epochs=3)
        sharded, alone = model.fit(walks(), executor=cluster), model.fit(walks())
        assert sharded.details["recency"] == alone.details["recency"] > 0
        np.testing.assert_allclose(sharded.scorer.user_vectors, alone.scorer.user_vectors, atol=1e-4)

    def test_many_shards_are_cut_in_rounds(self, cluster, monkeypatch):
        monkeypatch.setattr("penchant.cluster.shards._MOST_ROWS_IN_SHARD", len(tastes()) // 11)
        monkeypatch.setattr("penchant.cluster.shards._MOST_CUTS", 3)
        model = penchant.ALS(factors=8, epochs=2)
        np.testing.assert_array_equal(answers(model.fit(tastes(), executor=cluster)), answers(model.fit(tastes())))

    def test_folds_trials_and_members_agree_with_one_machine(self, cluster):
        model, data = penchant.ALS(factors=4), penchant.read(tastes())
        for job in (
            lambda **where: penchant.evaluate([model], data, split="k-fold", folds=3, **where)["rmse"],
            lambda **where: [penchant.tune(model, data, trials=3, prune=False, **where).score],
            lambda **where: answers(penchant.Blend(members=["baseline", model], blender="ridge").fit(data, **where)),
        ):
            np.testing.assert_allclose(job(executor=cluster), job(), atol=1e-4)

    def test_lists_for_everyone_agree_with_one_machine(self, cluster):
        model = penchant.ALS(factors=4).fit(tastes())
        assert pl.concat(cluster.recommend_batches(model, 3, deny=[0])).equals(model.recommend(n=3, deny=[0]))

    def test_a_users_mistake_on_a_worker_arrives_as_itself(self, cluster):
        with pytest.raises(DataError, match=r"^The items have no attribute"):
            list(cluster.recommend_batches(penchant.Mean().fit(tastes()), where="colour=red"))

    def test_a_killed_worker_changes_nothing(self, cluster, tmp_path, capsys):
        model, executor = penchant.ALS(factors=8), Meddling(cluster, partial(partial, die_once, tmp_path / "died"))
        np.testing.assert_array_equal(answers(model.fit(tastes(), executor=executor)), answers(model.fit(tastes())))
        assert (tmp_path / "died").exists()
        said = capsys.readouterr()
        assert (said.out, "died" in said.err) == ("", True)

    def test_a_lost_node_changes_nothing(self, cluster, nodes):
        def lose_a_node(improve):
            nodes.remove_node(next(iter(nodes.worker_nodes)))
            return improve

        model, data = penchant.ALS(factors=8), penchant.simulate(200_000)
        survivor = model.fit(data, executor=Meddling(cluster, lose_a_node))
        np.testing.assert_array_equal(answers(survivor), answers(model.fit(data)))
        assert not nodes.worker_nodes


def test_a_local_cluster_stays_on_loopback_though_ray_was_imported_first():
    import ray
    from ray._private import ray_constants

    before = ray_constants.ENABLE_RAY_CLUSTER
    with penchant.Cluster("local"):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert before == ray_constants.ENABLE_RAY_CLUSTER


def test_the_command_line_starts_a_local_cluster(cli, tmp_path):
    tastes().write_csv(tmp_path / "r.csv")
    cli("train", tmp_path / "r.csv", "-m", "als", "--cluster", "local", "-o", tmp_path / "m")
    listed = json.loads(cli("recommend", tmp_path / "m", "--user", 1, "--format", "json").out)
    assert [row["item"] for row in listed] == [str(item) for item in penchant.ALS().fit(tastes()).recommend(1)["item"]]
