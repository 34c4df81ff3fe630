"""Co-clustering (George and Merugu 2005): users and items in clusters, with a mean residual for each block."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, in_lanes, padded
from penchant.data.interactions import Interactions
from penchant.models.biases import Biases
from penchant.models.clusters.groups import GroupScorer, evidence, held_back, precision_of, trust
from penchant.models.large import solve_users_in_place
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.summed import sums_over
from penchant.records import floats
from penchant.sparse import Sparse

_BLOCK_PRIOR = 10
"""A block's mean is shrunk as if it held this many more residuals of zero."""


def memberships(logits: Floats, needed: float) -> Floats:
    """A 1 for each row's likeliest cluster, or nowhere if the evidence for it is less than is needed."""
    members = np.zeros_like(logits)
    members[np.arange(len(logits)), logits.argmax(axis=1)] = logits.max(axis=1) > needed
    return members


def item_evidence(sums: Floats, counts: Floats, blocks: Floats, precision: float) -> Floats:
    """`evidence` for each item cluster, from an item's residuals and their number in each user cluster."""
    return (sums @ blocks.T - counts @ np.square(blocks).T / 2) * np.float32(precision)


@dataclass(frozen=True, kw_only=True)
class CoClusterScorer(GroupScorer):
    """A user's vector marks their cluster. An item's is its cluster's row of `blocks`."""

    blocks: Floats = floats("item clusters", "width")
    needed: float

    def shares_from(self, logits: Floats) -> Floats:
        return memberships(logits, self.needed)

    def item_vectors_from(self, residuals: Sparse) -> Floats:
        tallies = sums_over(residuals, self.user_vectors, self.user_vectors)
        return memberships(item_evidence(*tallies, self.blocks, self.precision), self.needed) @ self.blocks


@dataclass(frozen=True, kw_only=True)
class CoCluster(Model):
    """Sorts users and items into clusters, and learns how each cluster of users rates each cluster of items."""

    name = "co-cluster"

    user_clusters: int = setting(16, "How many clusters of users there are.", low=1, high=1024, search=(3, 64))
    item_clusters: int = setting(16, "How many clusters of items there are.", low=1, high=1024, search=(3, 64))
    epochs: int = setting(14, "Rounds of moving the items and then the users.", low=1, search=(5, 40))
    evidence: float = setting(
        3.0,
        "How much a cluster must raise a user's or item's log-likelihood to take it in while training.",
        low=0,
        search=(0, 8),
    )

    def train(self, data: Interactions, run: Run) -> CoClusterScorer:
        width = padded(max(self.user_clusters, self.item_clusters))
        run.reserve(22.0 * len(data) + 20.0 * width * sum(data.shape), "Use fewer clusters, or svd.")
        biases = Biases.fit(data, sweeps=4)
        by_user, held = held_back(data, biases, run.rng(2))
        by_item = by_user.transposed()
        precision = precision_of(by_user, data.spread)
        users, items = (
            memberships(run.rng(side).random((size, clusters), np.float32), -1)
            for side, (size, clusters) in enumerate(
                zip(data.shape, (self.user_clusters, self.item_clusters), strict=True)
            )
        )
        users = in_lanes(users)
        blocks = np.zeros((self.item_clusters, users.shape[1]), np.float32)
        for epoch in run.epochs(self.epochs, state=(users, items, blocks)):
            # Clusters start as noise, for which nobody has evidence, so at first everyone must choose.
            needed = self.evidence if 2 * (epoch + 1) > self.epochs else -np.inf
            sums, counts = sums_over(by_item, users, users)
            blocks[:] = items.T @ sums / (items.T @ counts + _BLOCK_PRIOR)
            items[:] = memberships(item_evidence(sums, counts, blocks, precision), needed)
            blocks[:] = items.T @ sums / (items.T @ counts + _BLOCK_PRIOR)
            logits = evidence(by_user, items @ blocks, precision)[:, : self.user_clusters]
            users[:, : self.user_clusters] = members = memberships(logits, needed)
            run.record(epoch, log_likelihood=(logits * members).sum() / len(data))
        blocks *= trust(held, users, items @ blocks)
        scorer = CoClusterScorer(
            **CoClusterScorer.baseline_fields(data, biases),
            user_vectors=users,
            item_vectors=in_lanes(items @ blocks),
            log_priors=np.zeros(self.user_clusters, np.float32),
            precision=precision,
            blocks=blocks,
            # With the means settled, a wrong choice no longer feeds back into them.
            needed=self.evidence / 2,
        )
        solve_users_in_place(scorer)
        return scorer
