"""The mean over the draws, kept as they arrive in a size that does not grow with their number."""

import numpy as np

from penchant.arrays import Array, Doubles, Floats, aligned_zeros, padded
from penchant.models.bayes.sampler import Sampler
from penchant.models.bayes.side import Side, as_design

_NEGLIGIBLE = 1e-4


class SideAverage:
    """One side's running means. Vectors are first averaged over a batch of draws, within which their axes stay put."""

    def __init__(self, side: Side, size: int) -> None:
        self.side = side
        self.batch = np.zeros_like(side.vectors)
        self.vectors = aligned_zeros(len(side.rows), padded(size))
        self.noises, self.doubts = np.zeros((2, len(side.rows)), np.float32)
        self.pulls = np.zeros_like(side.drift.pulls) if side.drift else np.zeros(0, np.float32)
        self.variances = np.zeros_like(side.drift.clock.variances) if side.drift else np.zeros(0, np.float32)
        self.prior_doubt = np.zeros(1)
        self.shares = (side.rows.counts / side.rows.counts.sum()).astype(np.float32)[:, None]

    @property
    def state(self) -> list[Array]:
        return [self.batch, self.vectors, self.noises, self.doubts, self.prior_doubt, self.pulls, self.variances]

    def add(self, share: float, share_of_batch: float) -> None:
        # Conditional means have the draws' average, with less of their noise.
        _mix(self.batch, self.side.means, share_of_batch)
        _mix(self.noises, self.side.roots**-2, share)
        if self.side.drift:
            _mix(self.pulls, self.side.drift.pulls, share)
            _mix(self.variances, self.side.drift.clock.variances, share)

    def add_doubts(self, other: SideAverage, share: float) -> None:
        """How far the latest draw of each row moves its scores from the batch's, over the usual partners."""
        # The part that is due to both sides' straying at once is split between them.
        partners = [as_design(vectors) for vectors in (other.batch, other.side.vectors)]
        moments = sum(design.T @ (design * other.shares) for design in partners) / np.float32(2)
        strays = self.side.vectors - self.batch
        _mix(self.doubts, np.einsum("ij,ij->i", strays @ moments, strays), share)
        # A stranger's implicit feedback is unknown too, so theirs is the spread of all rows about their mean.
        drawn = self.side.vectors[self.side.rows.counts > 0]
        drawn -= drawn.mean(axis=0)
        _mix(self.prior_doubt, np.mean((drawn @ moments) * drawn) * drawn.shape[1], share)


class Average:
    """The mean of `user vectors @ item vectors'` as one product of low rank, and the users' prior in the same axes."""

    def __init__(self, sampler: Sampler, rank: int) -> None:
        self._sampler, self.size = sampler, rank + 1
        self.users, self.items = SideAverage(sampler.users, self.size), SideAverage(sampler.items, self.size)
        self.cuts = np.zeros((len(sampler.users.rows), len(sampler.scale.cuts)), np.float32)
        self.covariance = np.zeros((self.size, self.size))
        self.weights = [aligned_zeros(len(group), padded(self.size)) for group in sampler.users.prior.weights]
        self._batch_weights = [np.zeros_like(group) for group in sampler.users.prior.weights]

    @property
    def state(self) -> list[Array]:
        return [*self.users.state, *self.items.state, self.cuts, self.covariance, *self.weights, *self._batch_weights]

    def add(self, draws: int, in_batch: int) -> None:
        """Take in the sampler's present draw, which makes `draws` in all and `in_batch` since the last `close`."""
        for side in (self.users, self.items):
            side.add(1 / draws, 1 / in_batch)
        for batch, weights in zip(self._batch_weights, self._sampler.users.prior.weights, strict=True):
            _mix(batch, weights, 1 / in_batch)
        if self._sampler.likings:
            _mix(self.cuts, self._sampler.likings.cuts, 1 / draws)

    def close(self, share: float) -> None:
        """Fold the batch into the whole, of which it is this share, and cut the sum back to its leading directions."""
        users, items, kept, drawn = self.users, self.items, self.size, self._sampler.users.size
        users.add_doubts(items, share)
        items.add_doubts(users, share)
        left = np.hstack([users.vectors[:, 1:kept] * (1 - share), users.batch[:, 1:drawn] * share])
        right = np.hstack([items.vectors[:, 1:kept], items.batch[:, 1:drawn]])
        for_left, for_right = _leading_axes(_root(left, users.shares), _root(right, items.shares), kept - 1)
        for side, factors, axes in ((users, left, for_left), (items, right, for_right)):
            side.vectors[:, 1:kept] = factors @ axes
            _mix(side.vectors[:, 0], side.batch[:, 0], share)

        from_kept, from_drawn = _with_bias(for_left[: kept - 1]), _with_bias(for_left[kept - 1 :])
        for weights, batch in zip(self.weights, self._batch_weights, strict=True):
            weights[:, :kept] = weights[:, :kept] @ (from_kept * (1 - share)) + batch[:, :drawn] @ (from_drawn * share)
        self.covariance[:] = from_kept.T @ self.covariance @ from_kept
        _mix(self.covariance, from_drawn.T @ self._sampler.users.prior.covariance @ from_drawn, share)


def _mix(mean: Array, value: Array, share: float) -> None:
    mean *= 1 - share
    mean += share * value


def _root(factors: Floats, shares: Floats) -> Doubles:
    """The Cholesky factor of the factors' second moments, with rows counted by their ratings."""
    weighted = factors * np.sqrt(shares, dtype=np.float64)
    moments = weighted.T @ weighted
    return np.linalg.cholesky(moments + 1e-12 * (1 + np.trace(moments)) * np.eye(len(moments)))


def _leading_axes(left_root: Doubles, right_root: Doubles, rank: int) -> tuple[Floats, Floats]:
    """What takes the left and the right factors of a product to those of its truncated SVD."""
    left, strengths, right = np.linalg.svd(left_root.T @ right_root)
    strengths = strengths[:rank]
    scaling = np.where(strengths > _NEGLIGIBLE * strengths.max(initial=0), strengths**-0.5, 0)
    return (right_root @ right[:rank].T * scaling).astype("f"), (left_root @ left[:, :rank] * scaling).astype("f")


def _with_bias(axes: Floats) -> Floats:
    whole = np.pad(axes, ((1, 0), (1, 0)))
    whole[0, 0] = 1
    return whole
