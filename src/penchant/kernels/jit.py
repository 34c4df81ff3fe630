"""The decorators that compile kernels, so that every kernel has the same options."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba

from penchant.kernels.cache import KernelCache

# Sums may be reordered, but NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

# Numba's cache watches only a kernel's own file. These are compiled into kernels elsewhere.
_SHARED_SOURCES = ("jit.py", "lanes.py", "random.py", "shortlist.py")
_SHARED_DIGEST = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_SOURCES))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, without the GIL, and keep the result on disk."""
    function.__qualname__ += f"_{_SHARED_DIGEST:08x}"
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    # With nowhere to write, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A step that only kernels call, and that costs them no call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(**options, **_OPTIONS)(function))
