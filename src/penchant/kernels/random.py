"""Random numbers as pure functions of a seed and a counter, so that no result depends on which thread drew it."""

from typing import Any

import numpy as np

from penchant.kernels.jit import inlined


@inlined
def random_bits(seed: Any, counter: Any) -> Any:
    """The SplitMix64 output at a position of a seed's stream. It serves as the seed of a further stream too."""
    bits = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def random_below(seed: Any, counter: Any, limit: Any) -> Any:
    """A whole number below a limit of at most 2**32."""
    return ((random_bits(seed, counter) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@inlined
def random_uniform(seed: Any, counter: Any) -> Any:
    """A float32 strictly between 0 and 1."""
    return (np.float32(np.int32(random_bits(seed, counter) >> np.uint64(41))) + np.float32(0.5)) * np.float32(2.0**-23)
