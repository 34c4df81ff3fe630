"""The truncated SVD of the matrix of picks, with zeros for the rest (Cremonesi, Koren and Turrin 2010)."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Doubles, aligned_zeros, in_lanes, padded
from penchant.data.interactions import Interactions
from penchant.decomposition import decompose
from penchant.kernels.cooccurrence import gram_times
from penchant.models.model import Model
from penchant.models.ranking.picks import PickScorer
from penchant.models.ranking.preference import Preference, count_weight_setting
from penchant.models.ranking.recency import chosen_recency, recency_setting
from penchant.models.run import Run
from penchant.models.settings import setting
from penchant.reporting import progress
from penchant.sparse import Sparse
from penchant.threads import over_spans, row_spans, using_threads

_MOST_FACTORS_UNASKED = 32
_ITEMS_PER_FACTOR, _PICKS_PER_SQUARED_FACTOR = 16, 200
_WORTH_THREADS, _MOST_PARTS = 1 << 18, 32
_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class PureSVD(Model):
    """A user's picks, projected onto the strongest singular vectors of everyone's."""

    name = "pure-svd"
    rates = False
    ranks = True

    factors: int | None = setting(None, "The singular vectors to keep.", low=1, high=4096, search=(8, 256))
    count_weight: float = count_weight_setting(0.0)
    recency: float | None = recency_setting()

    def train(self, data: Interactions, run: Run) -> PickScorer:
        factors = self.factors or _usual_factors(data)
        vectors = padded(factors) * (4 * len(data.users) + 40 * len(data.items))
        run.reserve(8 * len(data) + vectors, "Set factors lower, or use implicit-als with --cluster.")

        def fit(rows: Interactions, recency: float = 0.0) -> PickScorer:
            preference = Preference.of(rows, count_weight=self.count_weight, recency=recency)
            items = in_lanes(_singular_vectors(preference.positives(rows), min(factors, *rows.shape), run))
            users = aligned_zeros(len(rows.users), items.shape[1])
            blank = PickScorer.of(rows, users, items, preference=preference, background=0.0, penalty=1.0, projects=True)
            return replace(blank, **blank.solve_users())

        return fit(data, chosen_recency(data, run, fit, self.recency))


def _usual_factors(data: Interactions) -> int:
    """Nothing shrinks the vectors, so with too many for the items or the picks, a history projects onto itself."""
    supported = min(min(data.shape) / _ITEMS_PER_FACTOR, (len(data) / _PICKS_PER_SQUARED_FACTOR) ** 0.5)
    return int(np.clip(supported, 1, _MOST_FACTORS_UNASKED))


def _singular_vectors(picks: Sparse, rank: int, run: Run) -> Doubles:
    """A column for each of the strongest, with a row for each item."""
    if len(picks.values) < _WORTH_THREADS or 3 * rank > min(picks.shape):
        return decompose(picks, rank, seed=run.seed).basis.T
    from scipy.sparse.linalg import LinearOperator, eigsh

    # The same Lanczos method, but on all threads and with no copy of the picks.
    parts = row_spans(picks.starts, max(len(picks.values) // _MOST_PARTS, _WORTH_THREADS // 2, 8 * picks.width))

    def times(vector: Doubles) -> Doubles:
        return np.sum(over_spans(gram_times, parts, *picks.arrays, np.array(vector.ravel())), axis=0)

    gram, start = LinearOperator((picks.width,) * 2, times, dtype=float), run.rng().standard_normal(picks.width)
    # SciPy's own BLAS may have been loaded only now, and so has no limit yet.
    with using_threads(None), progress("pure-svd"):
        values, vectors = eigsh(gram, rank, v0=start, tol=_TOLERANCE)
    return vectors[:, np.argsort(-values)]
