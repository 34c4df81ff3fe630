"""Comparing rows of a sparse matrix over the columns that they share, and keeping each row's nearest.

The rows compared against come as an index: the transposed matrix, in which each column lists the rows that hold it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from penchant.arrays import LANES, Floats, Indices, Longs, Narrow
from penchant.kernels.jit import inlined, kernel
from penchant.kernels.lanes import prefetch

CORRELATION, CLOSENESS, PRODUCT, DIFFERENCE, COSINE, JACCARD = range(6)
"""The last two take positive strengths over whole rows. They need one sum, which also stands for the shared count."""
NO_KEY = np.uint64(2**64 - 1)
_FLAT = np.float32(1e-8)
"""A mean square below this is rounding: the values are in standard deviations."""
_LOOK_AHEAD, _FETCHED = 2, 96


@intrinsic  # type: ignore[untyped-decorator]
def _tally(_typing: Any, sums: Any, row: Any, other: Any, slope: Any, offset: Any, square: Any) -> Any:
    """Add `slope * other + offset, square, other ** 2, 1` to the `row`th four sums, as one vector operation."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, row, other, slope, offset, square = arguments
        four, zero, one = ir.VectorType(ir.FloatType(), 4), ir.FloatType()(0), ir.FloatType()(1)

        def vector(*parts: Any) -> Any:
            result = ir.Constant(four, None)
            for lane, part in enumerate(parts):
                result = builder.insert_element(result, part, ir.IntType(32)(lane))
            return result

        def times_other_plus(left: Any, right: Any) -> Any:
            product = builder.fmul(left, vector(other, other, other, other), flags=("contract",))
            return builder.fadd(product, right, flags=("contract",))

        first = context.make_array(signature.args[0])(context, builder, sums).data
        row = context.cast(builder, row, signature.args[1], types.intp)
        address = builder.gep(builder.bitcast(first, four.as_pointer()), [row])
        linear = times_other_plus(vector(zero, zero, one, zero), vector(slope, zero, zero, zero))
        terms = times_other_plus(linear, vector(offset, square, zero, one))
        builder.store(builder.fadd(builder.load(address, align=4), terms), address, align=4)

    return types.void(sums, row, *[types.float32] * 4), generate


@inlined
def _measured(measure: int, sums: Floats, first: Any, own_size: Any, other_size: Any) -> Any:
    products = sums[first]
    if measure == COSINE:
        return products / np.sqrt(own_size * other_size)
    if measure == JACCARD:
        return products / (own_size + other_size - products)
    own, others, shared = sums[first + 1], sums[first + 2], sums[first + 3]
    if measure == CORRELATION:
        return products / np.sqrt(own * others) if min(own, others) > _FLAT * shared else np.float32(0)
    if measure == CLOSENESS:
        return shared / (shared + max(own + others - products - products, np.float32(0)))
    return products


@kernel
def compare_rows(
    rows: Indices, starts: Longs, columns: Indices, values: Floats, depths: Indices, sizes: Floats,
    index_starts: Longs, index_rows: Indices, index_values: Floats, index_sizes: Floats, all_ones: bool,
    measure: int, shrinkage: np.float32, found_starts: Longs, found: Indices, similarities: Floats, shared: Floats,
) -> None:  # fmt: skip
    """Compare each of `rows` with the index's rows that it meets, looking `depths[entry]` deep into each column.

    The results need room for a row's summed depths, or for all of the index's rows if that is less.
    """
    others, stride = len(index_sizes), 1 if measure in (COSINE, JACCARD) else 4
    sums, met = np.zeros(others * stride, np.float32), np.empty(others + 1, np.uint32)
    written = found_starts[0] = 0
    for place in range(len(rows)):
        row, reach = rows[place], 0
        for entry in range(starts[row], starts[row + 1]):
            ahead = min(entry + _LOOK_AHEAD, len(columns) - 1)
            prefetch(index_starts, columns[min(ahead + _LOOK_AHEAD, len(columns) - 1)])
            for line in range(0, _FETCHED, LANES):
                coming = index_starts[columns[ahead]] + min(line, np.int64(depths[ahead]))
                prefetch(index_rows, coming)
                prefetch(index_values, 0 if all_ones else coming)
            own, first = values[entry], np.uint64(index_starts[columns[entry]])
            if stride > 1:
                slope, offset = (np.float32(-1), own) if measure == DIFFERENCE else (own, np.float32(0))
                for other in range(first, first + depths[entry]):
                    _tally(sums, index_rows[other], index_values[other], slope, offset, own * own)
            elif all_ones:
                for other in range(first, first + depths[entry]):
                    sums[index_rows[other]] += own
            else:
                for other in range(first, first + depths[entry]):
                    sums[index_rows[other]] += own * index_values[other]
            reach += depths[entry]
        # Retracing a short walk is quicker than scanning every sum, and keeps sparse data linear.
        count = 0
        if 4 * reach < others:
            for entry in range(starts[row], starts[row + 1]):
                for step in range(depths[entry]):
                    met[count] = index_rows[index_starts[columns[entry]] + step]
                    count += 1
        else:
            for other in range(others):
                met[count] = other
                count += sums[other * stride + stride - 1] > 0
        for step in range(count):
            match = met[step]
            start = match * stride
            both = sums[start + stride - 1]
            if both > 0:
                value = _measured(measure, sums, start, sizes[row], index_sizes[match])
                found[written], shared[written] = match, both
                similarities[written] = value * (both / (both + shrinkage))
                written += 1
                sums[start] = 0
                if stride > 1:
                    sums[start + 1] = sums[start + 2] = sums[start + 3] = 0
        found_starts[place + 1] = written


@kernel
def index_in_order(
    order: Indices, starts: Longs, columns: Indices, values: Floats,
    index_starts: Longs, index_rows: Indices, index_values: Floats, depths: Indices, reaches: Longs,
) -> None:  # fmt: skip
    """Index the rows by their places in `order`. An entry's depth is the number of earlier rows in its column."""
    filled = np.zeros(len(index_starts), np.uint32)
    for place in range(len(order)):
        reach = 0
        for entry in range(starts[order[place]], starts[order[place] + 1]):
            column = columns[entry]
            depth = depths[entry] = filled[column]
            filled[column] += 1
            index_rows[index_starts[column] + depth], index_values[index_starts[column] + depth] = place, values[entry]
            reach += depth
        reaches[place] = reach


@inlined
def _keep_least(keys: Narrow, row: Any, kept: int) -> None:
    """Move a row's least keys to its front, the greatest of them last: quickselect with no branch in its loop."""
    low, high = 0, keys.shape[1] - 1
    while low < high:
        pivot, keys[row, (low + high) // 2] = keys[row, (low + high) // 2], keys[row, high]
        edge = np.uint64(low)
        for slot in range(np.uint64(low), np.uint64(high)):
            key = keys[row, slot]
            keys[row, slot], keys[row, edge] = keys[row, edge], key
            edge += np.uint64(key < pivot)
        keys[row, high] = keys[row, edge]
        keys[row, edge] = pivot
        low, high = (int(np.int64(edge)) + 1, high) if edge < kept - 1 else (low, int(np.int64(edge)) - 1)
        if edge == kept - 1:
            break


@kernel
def offer_rows(
    first: int, last: int, starts: Longs, found: Indices, similarities: Floats, offset: int, signed: bool,
    keys: Narrow, filled: Longs, bars: Floats,
) -> None:  # fmt: skip
    """Add the candidates that reach a row's bar to its keys. A full row keeps its better half and raises its bar.

    A key is the inverted bits of the strength, then the candidate, then its sign: the nearest sorts first.
    """
    for row in range(first, last):
        size, bar = filled[row], bars[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value = similarities[entry]
            strength = np.float32(abs(value) if signed else value)
            code = np.uint64(2 * (found[entry] + offset) + (value < 0))
            keys[row, size] = ~np.uint64(strength.view(np.uint32)) << np.uint64(32) | code
            size += strength >= bar
            if size == keys.shape[1]:
                size //= 2
                _keep_least(keys, row, size)
                bar = np.uint32(~keys[row, size - 1] >> np.uint64(32)).view(np.float32)
        keys[row, size], filled[row], bars[row] = NO_KEY, size, bar


@kernel
def drop_hopeless(starts: Longs, found: Indices, similarities: Floats, signed: bool, bars: Floats) -> None:
    """Keep, in place, only the similarities that could enter the shortlist of the row that was found."""
    written = first = 0
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(first), np.uint64(starts[row + 1])):
            match, value = found[entry], similarities[entry]
            found[written], similarities[written] = match, value
            written += (abs(value) if signed else value) >= bars[match]
        first, starts[row + 1] = starts[row + 1], written
