"""The compiler flags and the disk cache of every kernel."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

# Only fused multiply-add: the rest of fastmath would delete NaN tests and reorder sums.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_LANES = f"{__package__}.simd"


def kernel(function: F) -> F:
    """Compile a serial loop that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**_FLAGS)(function)
    with contextlib.suppress(RuntimeError):  # raised where no cache folder is writable
        compiled._cache = _Cache(function)
    return compiled


def inline(function: F) -> F:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return numba.njit(**_FLAGS, forceinline=True, no_cpython_wrapper=True)(function)


class _Cache(FunctionCache):
    """Numba watches a kernel's own file. This also watches the files of its helpers."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _digest(self._py_func.__module__))


@functools.cache
def _digest(name: str) -> str:
    module = sys.modules[name]
    used = {value.__module__ for value in vars(module).values() if is_jitted(value)}
    if "simd" in vars(module):
        used.add(_LANES)
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for other in sorted(used - {name}):
        digest.update(_digest(other).encode())
    return digest.hexdigest()
