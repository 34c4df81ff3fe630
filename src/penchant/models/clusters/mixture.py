"""Latent classes of users, fitted by tempered expectation-maximisation (Hofmann 2004; Marlin 2004)."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats, aligned_zeros, in_lanes, padded, summed
from penchant.data.interactions import Interactions
from penchant.kernels.mixture import MEMBERS, SUMS, tally_classes, weigh_classes
from penchant.models.biases import Biases
from penchant.models.clusters.groups import GroupScorer, held_back, precision_of, softmax, trust
from penchant.models.large import epochs_for
from penchant.models.model import Model
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.models.shapes.summed import sums_over
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans

_MOST_BANDS, _ENTRIES_PER_ITEM = 8, 64


def tallies_of(by_user: Sparse, shares: Floats) -> Floats:
    """Each band of users has tallies of its own, which must cost little beside its entries."""

    def tally(first: int, last: int) -> Floats:
        tallies = aligned_zeros(by_user.width, 2, shares.shape[1])
        tally_classes(first, last, *by_user.arrays, shares, tallies)
        return tallies

    size = max(len(by_user.values) // _MOST_BANDS + 1, _ENTRIES_PER_ITEM * by_user.width, 1 << 16)
    return summed(over_spans(tally, row_spans(by_user.starts, size)))


def class_means(sums: Floats, members: Floats, prior: float) -> Floats:
    """Each item's mean residual in each class, as if `prior` more members had left none."""
    return in_lanes(sums / (members + np.float32(prior)))


@dataclass(frozen=True, kw_only=True)
class MixtureScorer(GroupScorer):
    """A user's vector is the probability that they belong to each class."""

    prior: float

    def shares_from(self, logits: Floats) -> Floats:
        return softmax(logits)

    def item_vectors_from(self, residuals: Sparse) -> Floats:
        return class_means(*sums_over(residuals, self.user_vectors, self.user_vectors), self.prior)


@dataclass(frozen=True, kw_only=True)
class Mixture(Model):
    """Sorts users softly into classes, each with its own opinion of every item."""

    name = "mixture"

    clusters: int | None = setting(None, "How many classes of users there are.", low=1, high=4096, search=(4, 128))
    epochs: int | None = setting(
        None,
        "Rounds of placing the users and averaging the classes. By default 30, or fewer for large data.",
        low=1,
        search=(10, 60),
    )
    prior: float = setting(
        5.0, "Pulls a class's opinion towards the baseline, as this many members would.", low=0.001, search=(1, 30)
    )
    temperature: float | None = setting(
        None, "Above 1, spreads a user over more classes than the evidence says.", low=0.01, search=(1, 10)
    )

    def train(self, data: Interactions, run: Run) -> MixtureScorer:
        classes = self.clusters or padded(int(np.clip(len(data) ** 0.5 / 32, 1, 64)))
        vectors = 4.0 * padded(classes) * (len(data.users) + 2 * _MOST_BANDS * len(data.items))
        run.reserve(17.0 * len(data) + vectors, "Use fewer clusters, or svd.")
        biases = Biases.fit(data)
        by_user, held = held_back(data, biases, run.rng(1))
        present = data.user_counts > 0
        # One class cannot describe a long history, whose evidence would make it certain.
        temperature = self.temperature or float(np.clip(data.user_counts[present].mean() ** 0.5 / 5, 1, 3))
        precision = precision_of(by_user, data.spread) / temperature
        shares = aligned_zeros(len(data.users), padded(classes))
        shares[np.arange(len(shares)), run.rng().integers(classes, size=len(shares))] = 1
        log_priors = np.zeros(classes, np.float32)

        def place(first: int, last: int, tallies: Floats) -> float:
            fits = weigh_classes(first, last, *by_user.arrays, shares, tallies, np.float32(self.prior))
            logits = fits[:, :classes] * np.float32(precision) + log_priors
            shares[first:last, :classes] = placed = softmax(logits)
            # The log of the normaliser, read off the likeliest class.
            return float((logits.max(axis=1) - np.log(placed.max(axis=1))).sum())

        for epoch in run.epochs(self.epochs or epochs_for(data, 30, 15), state=(shares, log_priors)):
            sizes = (present.astype(np.float32) @ shares)[:classes] + 1
            log_priors[:] = np.log(sizes / sizes.sum())
            likelihoods = over_spans(place, row_spans(by_user.starts), tallies_of(by_user, shares))
            run.record(epoch, log_likelihood=sum(likelihoods) / len(data))
        fitted = tallies_of(by_user, shares)
        whole = fitted + tallies_of(held, shares)
        means = class_means(whole[:, SUMS], whole[:, MEMBERS], self.prior)
        means *= trust(held, shares, class_means(fitted[:, SUMS], fitted[:, MEMBERS], self.prior))
        return MixtureScorer(
            **MixtureScorer.baseline_fields(data, biases),
            user_vectors=shares,
            item_vectors=means,
            log_priors=log_priors,
            precision=precision,
            prior=self.prior,
        )
