"""Numba's disk cache, made quick to read."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own first loads all that compiling could need, SciPy included, which takes half a second.
        # Finished machine code needs only the runtime, and compiling loads the rest for itself.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
