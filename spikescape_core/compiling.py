"""The one way to declare a numba kernel."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(
    *, inner: bool = False, allocates: bool = True, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Return ``njit(**options)``, with the machine code kept on disk if any folder allows it.

    On a read-only install with no writable home, each process compiles for itself. An ``inner``
    kernel compiles sooner, as it has no entry from Python: only other kernels may call it. So does
    one that never ``allocates`` or returns an array, as it needs no reference counts.
    """
    options |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": inner, "_nrt": allocates}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(function, cache=True, **options)
        except RuntimeError:  # numba has found nowhere to write.
            return njit(function, **options)

    return decorate
