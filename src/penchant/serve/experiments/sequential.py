"""Statistics that stay valid however often one looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

_EXPECTED_EFFECT = 0.1
"""In standard deviations of one user's outcome. It sets the sample size at which intervals are tightest."""
_TRUST_IN_PLAN = 200.0
"""The weight of the planned shares, in users, in the prior over how a faulty split might fall."""


@dataclass(frozen=True)
class Sample:
    """One arm's outcomes, one for each user."""

    users: int
    mean: float
    variance: float


def multiplier(users: float, other_users: float, alpha: float) -> float:
    """How many standard errors an interval reaches either way, where a single look would take 1.96.

    It inverts the normal-mixture sequential test of Johari, Koomen, Pekelis and Walsh (2017).
    """
    information = _EXPECTED_EFFECT**2 / (1 / users + 1 / other_users)
    return math.sqrt((1 + 1 / information) * (math.log1p(information) - 2 * math.log(alpha)))


def margin(one: Sample, other: Sample, alpha: float) -> float:
    """Half the width of the interval for the difference between two means."""
    apart = one.variance / one.users + other.variance / other.users
    # A small arm with few conversions understates its own variance, which pooling does not.
    pooled = (one.variance * one.users + other.variance * other.users) / (one.users * other.users)
    return multiplier(one.users, other.users, alpha) * math.sqrt(max(apart, pooled))


def ratio_p_value(counts: Sequence[int], shares: Sequence[float]) -> float:
    """Whether arms of these sizes could come from the planned shares: the Bayes factor of Lindon and Malek (2022)."""
    log_factor = math.lgamma(_TRUST_IN_PLAN) - math.lgamma(_TRUST_IN_PLAN + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = _TRUST_IN_PLAN * share
        log_factor += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return math.exp(min(-log_factor, 0.0))


def users_needed(rate: float, new_rate: float, shares: tuple[float, float], alpha: float, power: float) -> int:
    """The users in all arms together by which an interval excludes zero with this probability, or sooner."""
    variances, surplus = (rate * (1 - rate), new_rate * (1 - new_rate)), NormalDist().inv_cdf(power)
    users = 10
    while True:
        one = Sample(math.ceil(users * shares[0]), rate, variances[0])
        other = Sample(math.ceil(users * shares[1]), new_rate, variances[1])
        error = math.sqrt(one.variance / one.users + other.variance / other.users)
        if margin(one, other, alpha) + surplus * error <= abs(new_rate - rate):
            return users
        users = math.ceil(users * 1.002)
