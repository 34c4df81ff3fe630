"""A small network that scores each candidate, trained to make a user's picks stand out from the rest of their list."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import LANES, Array, Floats
from penchant.kernels.ranker import score_candidates
from penchant.records import Record, expect, floats

_LISTS_PER_STEP = 32
_RIVALS = 48
_UNITS = 2 * LANES
_RATE, _DECAY = 0.01, 0.5
_MOMENTUM, _SIZE_MOMENTUM = 0.9, 0.99


@dataclass(frozen=True, kw_only=True, eq=False)
class Scaling(Record):
    """Centres features, brings them to one size, and draws in their long tails as a square root does."""

    centres: Floats = floats("features")
    factors: Floats = floats("features")

    @classmethod
    def of(cls, rows: Floats) -> Self:
        centres = np.median(rows, axis=0).astype(np.float32)
        spreads = np.abs(rows - centres).mean(axis=0)
        # What varies only by rounding must not be blown up.
        varies = spreads > 1e-4 * np.abs(centres) + 1e-12
        return cls(centres=centres, factors=np.where(varies, 1 / np.maximum(spreads, 1e-12), 0).astype(np.float32))

    def apply(self, features: Floats) -> Floats:
        """In place."""
        features -= self.centres
        features *= self.factors
        roots = features * features
        roots += 1
        features /= np.sqrt(np.sqrt(roots, out=roots), out=roots)
        return features


@dataclass(frozen=True, kw_only=True, eq=False)
class RankingNetwork(Record):
    """A weighted sum of the features, plus one of a layer of rectified units."""

    direct: Floats = floats("features")
    inner: Floats = floats("features", "units")
    biases: Floats = floats("units")
    outer: Floats = floats("units")

    @classmethod
    def fit(cls, features: Array, wanted: Floats, taught: Array, steps: int, rng: np.random.Generator) -> Self:
        """Lower the cross-entropy between `wanted` and the softmax of each `taught` list's scores, by Adam.

        `features` is lists by candidates by standardised features. The likelier candidates come first in each list,
        and padding has a `wanted` below zero.
        """
        width, units = features.shape[2], _UNITS
        inner = rng.standard_normal((width, units), np.float32) / np.float32(width**0.5)
        network = cls(direct=_zeros(width), inner=inner, biases=_zeros(units), outer=_zeros(units))
        parts = (network.direct, network.inner, network.biases, network.outer)
        means, sizes = ([np.zeros_like(part) for part in parts] for _ in range(2))
        for step in range(steps):
            lists = rng.choice(taught, _LISTS_PER_STEP)
            places, odds = _sampled(wanted[lists] > 0, rng)
            cells = lists[:, None], places
            is_real = wanted[cells] >= 0
            slopes = network._slopes(features[cells].astype(np.float32), wanted[cells] * is_real, odds * is_real)
            rate = _RATE * min((step + 1) / 20, 1 - step / steps)
            for part, slope, mean, size in zip(parts, slopes, means, sizes, strict=True):
                mean += (1 - _MOMENTUM) * (slope - mean)
                size += (1 - _SIZE_MOMENTUM) * (slope * slope - size)
                part -= rate * (mean / (np.sqrt(size) + 1e-4) + _DECAY * part)
        return network

    @classmethod
    def linear(cls, weights: Array) -> Self:
        no_units = np.zeros((len(weights), 0), np.float32)
        return cls(direct=weights.astype(np.float32), inner=no_units, biases=_zeros(0), outer=_zeros(0))

    @classmethod
    def mean_of(cls, networks: list[RankingNetwork]) -> Self:
        """One network whose scores are the mean of theirs."""
        return cls(
            direct=np.mean([each.direct for each in networks], axis=0),
            inner=np.hstack([each.inner for each in networks]),
            biases=np.hstack([each.biases for each in networks]),
            outer=np.hstack([each.outer for each in networks]) / np.float32(len(networks)),
        )

    def scores(self, features: Floats) -> Floats:
        rows = np.require(features, np.float32, ["C", "W"]).reshape(-1, len(self.direct))
        scores = np.empty(len(rows), np.float32)
        score_candidates(rows, self.direct, self.inner, self.biases, self.outer, scores)
        return scores.reshape(features.shape[:-1])

    def local_weights(self, rows: Floats) -> Floats:
        """How fast each row's score changes with each of its features."""
        return self.direct + ((self._units(rows) > 0) * self.outer) @ self.inner.T

    def check(self) -> None:
        super().check()
        expect(len(self.outer) % LANES == 0, "the ranker's units are not whole lanes")

    def _units(self, rows: Floats) -> Floats:
        units = rows @ self.inner
        units += self.biases
        np.maximum(units, 0, out=units)
        return units

    def _slopes(self, features: Floats, wanted: Floats, odds: Floats) -> tuple[Floats, ...]:
        rows = features.reshape(-1, features.shape[-1])
        units = self._units(rows)
        scores = (rows @ self.direct + units @ self.outer).reshape(wanted.shape)
        chances = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30)) * odds
        chances *= wanted.sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
        errors = (chances - wanted).ravel() / np.float32(len(wanted))
        outer = errors @ units
        np.multiply(units > 0, errors[:, None], out=units)
        return errors @ rows, (rows.T @ units) * self.outer, np.ones_like(errors) @ units * self.outer, outer


def _sampled(is_wanted: Array, rng: np.random.Generator) -> tuple[Array, Floats]:
    """The places of a sample of each list, mostly its wanted and leading candidates, and how many each stands for."""
    length = is_wanted.shape[1]
    if length <= _RIVALS:
        return np.broadcast_to(np.arange(length), is_wanted.shape), np.ones(is_wanted.shape, np.float32)
    # Priority sampling (Duffield, Lund and Thorup 2007), which leaves every sum unbiased.
    importance = np.where(is_wanted, 1e3, 1 / (np.arange(length) + 15.0))
    priorities = importance / (1 - rng.random(is_wanted.shape))
    order = np.argsort(-priorities, axis=1)
    bars, places = np.take_along_axis(priorities, order[:, _RIVALS, None], 1), order[:, :_RIVALS]
    return places, np.maximum(bars / np.take_along_axis(importance, places, 1), 1).astype(np.float32)


def _zeros(length: int) -> Floats:
    return np.zeros(length, np.float32)
