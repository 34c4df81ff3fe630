"""Latent classes of users, fitted by tempered expectation-maximisation (Hofmann 2004; Marlin 2004)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, aligned_zeros, padded
from penchant.data.interactions import Interactions
from penchant.kernels.mixture import weigh_classes
from penchant.models.biases import Biases
from penchant.models.clusters.groups import GroupScorer, held_back, precision_of, reserve_for_groups, softmax, trust
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.summed import sums_over
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans


def class_means(by_item: Sparse, shares: Floats, prior: float) -> Floats:
    """Each item's mean residual in each class, as if `prior` more members had left none."""
    sums, members = sums_over(by_item, shares, shares)
    sums /= members + np.float32(prior)
    return sums


@dataclass(frozen=True, kw_only=True)
class MixtureScorer(GroupScorer):
    """A user's vector is the probability that they belong to each class."""

    prior: float

    def shares_from(self, logits: Floats) -> Floats:
        return softmax(logits)

    def item_vectors_from(self, residuals: Sparse) -> Floats:
        return class_means(residuals, self.user_vectors, self.prior)


@dataclass(frozen=True, kw_only=True)
class Mixture(Model):
    """Sorts users softly into classes, each with its own opinion of every item."""

    name = "mixture"

    clusters: int | None = setting(None, "How many classes of users there are.", low=1, high=4096, search=(4, 128))
    epochs: int = setting(30, "Rounds of placing the users and then averaging each class.", low=1, search=(10, 60))
    prior: float = setting(
        5.0, "Pulls a class's opinion towards the baseline, as this many members would.", low=0.001, search=(1, 30)
    )
    temperature: float | None = setting(
        None, "Above 1, spreads a user over more classes than the evidence says.", low=0.01, search=(1, 10)
    )

    def train(self, data: Interactions, run: Run) -> MixtureScorer:
        classes = self.clusters or padded(int(np.clip(len(data) ** 0.5 / 32, 1, 64)))
        reserve_for_groups(data, classes, run)
        biases = Biases.fit(data)
        residuals = biases.residuals(data.by_user)
        by_user, held = held_back(residuals, run.rng(1))
        by_item, present = by_user.transposed(), data.user_counts > 0
        # One class cannot describe a long history, whose evidence would make it certain.
        temperature = self.temperature or float(np.clip(data.user_counts[present].mean() ** 0.5 / 5, 1, 3))
        precision = precision_of(by_user, data.spread) / temperature
        shares = aligned_zeros(len(data.users), padded(classes))
        shares[np.arange(len(shares)), run.rng().integers(classes, size=len(shares))] = 1
        fits, log_priors = aligned_zeros(*shares.shape), np.zeros(classes, np.float32)
        for epoch in run.epochs(self.epochs, state=(shares, log_priors)):
            tallies = (*sums_over(by_item, shares, shares), np.float32(self.prior))
            over_spans(weigh_classes, row_spans(by_user.starts), *by_user.arrays, shares, *tallies, fits)
            sizes = shares[present, :classes].sum(axis=0, dtype=np.float64) + 1
            log_priors[:] = np.log(sizes / sizes.sum())
            logits = fits[:, :classes] * np.float32(precision) + log_priors
            shares[:, :classes] = placed = softmax(logits)
            # The log of the normaliser, read off the likeliest class.
            run.record(epoch, log_likelihood=(logits.max(axis=1) - np.log(placed.max(axis=1))).sum() / len(data))
        means = class_means(residuals.transposed(), shares, self.prior)
        means *= trust(held, shares, class_means(by_item, shares, self.prior))
        return MixtureScorer(
            **MixtureScorer.baseline_fields(data, biases),
            user_vectors=shares,
            item_vectors=means,
            log_priors=log_priors,
            precision=precision,
            prior=self.prior,
        )
