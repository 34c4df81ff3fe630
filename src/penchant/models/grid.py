"""Ratings dealt into a grid of blocks, so that threads can descend at once with no lock and a repeatable result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Indices, Longs, Narrow, starts_from
from penchant.data.interactions import Interactions
from penchant.kernels.sgd import PLACE_BITS, pack_band
from penchant.threads import parallel_map

_MOST_PER_SIDE = 1 << PLACE_BITS
_RATINGS_PER_BLOCK = 20_000
_MOST_BLOCKS_FOR_THREADS = 16


@dataclass(frozen=True)
class Grid:
    """Bands of consecutive users, crossed with groups of items that are about equally popular in total."""

    packed: Narrow
    block_starts: Longs
    band_starts: Longs
    group_starts: Longs
    item_order: Indices
    """Items in the order of their groups. Training keeps the items' arrays in this order."""

    @classmethod
    def of(cls, data: Interactions, seed: int, *, fewest_in_group: int = 1) -> Self:
        side = int(np.clip(2 * round((len(data) / _RATINGS_PER_BLOCK) ** 0.5 / 2), 1, _MOST_BLOCKS_FOR_THREADS))
        side = min(side, max(1, len(data.items) // fewest_in_group))
        groups = max(side, -(-len(data.items) // _MOST_PER_SIDE))
        by_popularity = np.argsort(-data.item_counts, kind="stable")
        place, group = np.divmod(np.arange(len(data.items)), groups)
        # Dealing back and forth evens out the groups' loads.
        group = np.where(place % 2, groups - 1 - group, group)
        slots = np.empty(len(data.items), np.uint32)
        slots[by_popularity] = group << PLACE_BITS | place
        bands = _band_starts(data.starts, side)
        packed: Narrow = np.empty(len(data), np.uint32 if data.values.codes.dtype == np.uint8 else np.uint64)
        block_starts = np.empty((len(bands) - 1, groups + 1), np.int64)

        def pack(band: int) -> None:
            first, last = bands[band : band + 2]
            columns = (data.starts, data.item_codes, data.values.codes)
            pack_band(first, last, *columns, slots, seed, block_starts[band], packed)
            data.release(first, last)

        parallel_map(pack, range(len(block_starts)))
        group_starts = starts_from(np.bincount(group, minlength=groups))
        return cls(packed, block_starts, bands, group_starts, np.argsort(slots).astype(np.uint32))

    def visit(self, work: Callable[[Narrow, int, int], float], rng: np.random.Generator) -> float:
        """Sum `work(ratings, first user, first item)` over all blocks. Those run together share no user or item."""

        def run(block: tuple[int, int]) -> float:
            band, group = block
            ratings = self.packed[self.block_starts[band, group] : self.block_starts[band, group + 1]]
            return work(ratings, self.band_starts[band], self.group_starts[group])

        return sum(sum(parallel_map(run, blocks)) for blocks in self._rounds(rng))

    def _rounds(self, rng: np.random.Generator) -> Iterator[list[tuple[int, int]]]:
        bands, groups = len(self.band_starts) - 1, len(self.group_starts) - 1
        side = max(bands, groups)
        offsets = rng.permutation(side)[:bands]
        for shift in rng.permutation(side):
            yield [(band, group) for band, group in enumerate(((offsets + shift) % side).tolist()) if group < groups]


def _band_starts(starts: Longs, least: int) -> Longs:
    """Bands with about equal numbers of ratings, none with more users than a packed rating can name."""
    users = len(starts) - 1
    bands = max(least, -(-users // (_MOST_PER_SIDE * 7 // 8)))
    cuts = np.searchsorted(starts, np.arange(bands) * (starts[-1] / bands))
    ends = np.append(cuts[1:], users)
    return np.concatenate([*(np.arange(a, b, _MOST_PER_SIDE) for a, b in zip(cuts, ends, strict=True)), [users]])
