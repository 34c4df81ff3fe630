"""One small ridge regression for each row of a sparse matrix, by conjugate gradients that never form its matrix."""

from typing import Any

import numpy as np

from penchant.arrays import LANES, Floats, Indices, Longs
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import add_row, dot_rows, load, prefetch, splat, store, total

_SOLUTION, _RESIDUAL, _DIRECTION, _PRODUCT = range(4)
_LOOK_AHEAD = 8


@inlined
def _add_entries(
    begin: Any, end: Any, columns: Indices, targets: Floats, offsets: Floats, weights: Floats, fixed: Floats,
    work: Floats, probe: Any, bias: Any, aims: Any, measures: Any,
) -> Any:  # fmt: skip
    """Add `weight * (probe . q + bias) * q` to the product, and return the factors' sum.

    One that `aims` takes its target off each factor.
    One that only `measures` adds nothing, and returns the sum of `weight * (probe . q + bias) ** 2`.
    """
    factor_sum = np.float32(0)
    weighted, shifted = len(weights) > 0, aims and len(offsets) > 0
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    final, last = np.uint64(end - 1), np.uint64(len(columns) - 1)
    # Four entries share each load and store of the work vectors. A short last group repeats its final entry, at 0.
    for start in range(begin, end, 4):
        a = np.uint64(start)
        b, c, d = min(a + one, final), min(a + two, final), min(a + three, final)
        row_a, row_b, row_c, row_d = columns[a], columns[b], columns[c], columns[d]
        ahead = min(a + np.uint64(_LOOK_AHEAD), last)
        next_a, next_b = columns[ahead], columns[min(ahead + one, last)]
        next_c, next_d = columns[min(ahead + two, last)], columns[min(ahead + three, last)]
        sum_a = sum_b = sum_c = sum_d = splat(0)
        for lane in range(0, fixed.shape[1], LANES):
            prefetch(fixed, (next_a, lane))
            prefetch(fixed, (next_b, lane))
            prefetch(fixed, (next_c, lane))
            prefetch(fixed, (next_d, lane))
            part = load(work, (probe, lane))
            sum_a += part * load(fixed, (row_a, lane))
            sum_b += part * load(fixed, (row_b, lane))
            sum_c += part * load(fixed, (row_c, lane))
            sum_d += part * load(fixed, (row_d, lane))
        at_a, at_b, at_c, at_d = total(sum_a) + bias, total(sum_b) + bias, total(sum_c) + bias, total(sum_d) + bias
        of_a, of_b, of_c, of_d = at_a, at_b, at_c, at_d
        if weighted:
            of_a, of_b, of_c, of_d = of_a * weights[a], of_b * weights[b], of_c * weights[c], of_d * weights[d]
        if aims:
            of_a, of_b, of_c, of_d = of_a - targets[a], of_b - targets[b], of_c - targets[c], of_d - targets[d]
        if shifted:
            of_a, of_b = of_a + offsets[row_a], of_b + offsets[row_b]
            of_c, of_d = of_c + offsets[row_c], of_d + offsets[row_d]
        of_b = of_b if start + 1 < end else np.float32(0)
        of_c = of_c if start + 2 < end else np.float32(0)
        of_d = of_d if start + 3 < end else np.float32(0)
        if measures:
            factor_sum += of_a * at_a + of_b * at_b + of_c * at_c + of_d * at_d
            continue
        factor_sum += of_a + of_b + of_c + of_d
        for lane in range(0, fixed.shape[1], LANES):
            pair = of_a * load(fixed, (row_a, lane)) + of_b * load(fixed, (row_b, lane))
            part = load(work, (_PRODUCT, lane)) + of_c * load(fixed, (row_c, lane)) + of_d * load(fixed, (row_d, lane))
            store(work, (_PRODUCT, lane), part + pair)
    return factor_sum


@kernel
def solve_rows(
    first: int,
    last: int,
    starts: Longs,
    columns: Indices,
    targets: Floats,
    offsets: Floats,
    weights: Floats,
    fixed: Floats,
    penalties: Floats,
    bias_penalties: Floats,
    steps: int,
    vectors: Floats,
    biases: Floats,
) -> None:
    """Improve each row's `x` in `(penalty I + sum weight q q') x = sum target q`, `q` being rows of `fixed`.

    With `bias_penalties`, each `q` ends in a further 1 and `x` in a bias. Empty `weights` are ones.
    Any `offsets`, one for each `q`, are taken off the targets.
    """
    width = fixed.shape[1]
    work = np.empty((4, width), np.float32)
    has_bias = len(bias_penalties) > 0
    zero = np.float32(0)
    for row in range(first, last):
        bias, bias_residual, bias_direction = biases[row] if has_bias else zero, zero, zero
        size = start_size = zero
        for lane in range(0, width, LANES):
            store(work, (_SOLUTION, lane), load(vectors, (row, lane)))
        # Step 0 finds the residual of the starting point, with the same pass over the entries as the others.
        for step in range(steps + 1):
            probe, probe_bias = (_SOLUTION, bias) if step == 0 else (_DIRECTION, bias_direction)
            for lane in range(0, width, LANES):
                store(work, (_PRODUCT, lane), penalties[row] * load(work, (probe, lane)))
            # The last step needs only the curvature along its direction, which is half the work.
            is_last = step == steps and step > 0
            factor_sum = _add_entries(
                starts[row], starts[row + 1], columns, targets, offsets, weights, fixed,
                work, probe, probe_bias, step == 0, is_last,
            )  # fmt: skip
            measured, factor_sum = (factor_sum, zero) if is_last else (zero, factor_sum)
            bias_product = factor_sum + bias_penalties[row] * probe_bias if has_bias else zero
            if step == 0:
                for lane in range(0, width, LANES):
                    store(work, (_RESIDUAL, lane), zero - load(work, (_PRODUCT, lane)))
                    store(work, (_DIRECTION, lane), splat(0))
                bias_residual = -bias_product
            else:
                curvature = dot_rows(work, _DIRECTION, work, _PRODUCT) + bias_direction * bias_product + measured
                if not curvature > 0:
                    break
                length = size / curvature
                add_row(work, _SOLUTION, length, work, _DIRECTION)
                add_row(work, _RESIDUAL, -length, work, _PRODUCT)
                bias += length * bias_direction
                bias_residual -= length * bias_product
            previous, size = size, dot_rows(work, _RESIDUAL, work, _RESIDUAL) + bias_residual * bias_residual
            start_size = size if step == 0 else start_size
            if size <= np.float32(1e-12) * start_size or size < np.float32(1e-30):
                break
            keep = size / previous if step else zero
            for lane in range(0, width, LANES):
                store(work, (_DIRECTION, lane), load(work, (_RESIDUAL, lane)) + keep * load(work, (_DIRECTION, lane)))
            bias_direction = bias_residual + keep * bias_direction
        for lane in range(0, width, LANES):
            store(vectors, (row, lane), load(work, (_SOLUTION, lane)))
        if has_bias:
            biases[row] = bias
