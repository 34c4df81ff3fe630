"""The ranker's network on a block of candidates. BLAS would wake its threads for this, in the middle of a request."""

from penchant.arrays import LANES, Floats
from penchant.kernels.jit import kernel
from penchant.kernels.lanes import load, maximum, splat, total


@kernel
def score_candidates(
    rows: Floats, direct: Floats, inner: Floats, biases: Floats, outer: Floats, scores: Floats
) -> None:
    """`rows @ direct + relu(rows @ inner + biases) @ outer`, with whole lanes of units."""
    last = len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a = sum_b = sum_c = sum_d = splat(0)
        for lane in range(0, len(outer), LANES):
            unit_a = unit_b = unit_c = unit_d = load(biases, lane)
            for feature in range(len(direct)):
                weights = load(inner, (feature, lane))
                unit_a += weights * rows[a, feature]
                unit_b += weights * rows[b, feature]
                unit_c += weights * rows[c, feature]
                unit_d += weights * rows[d, feature]
            weights = load(outer, lane)
            sum_a += weights * maximum(unit_a, 0)
            sum_b += weights * maximum(unit_b, 0)
            sum_c += weights * maximum(unit_c, 0)
            sum_d += weights * maximum(unit_d, 0)
        scores[a], scores[b], scores[c], scores[d] = total(sum_a), total(sum_b), total(sum_c), total(sum_d)
    for row in range(len(rows)):
        score = scores[row]
        for feature in range(len(direct)):
            score += rows[row, feature] * direct[feature]
        scores[row] = score
