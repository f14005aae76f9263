"""Threads for the compiled loops, which release the GIL.

Work is always cut into pieces by its size alone, so the number of threads never changes a result.
That number is numba's: ``NUMBA_NUM_THREADS`` or ``numba.set_num_threads``.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import numba

T = TypeVar("T")


def thread_count() -> int:
    """Return the number of threads that the calling thread may use."""
    return numba.get_num_threads()


def stay_serial() -> None:
    """Keep the calling thread from starting parallel work of its own."""
    numba.set_num_threads(1)


def run_pieces(work: Callable[[T], object], pieces: Iterable[T]) -> None:
    """Call ``work`` on every piece. Each thread, this one included, takes the next one left."""
    queue = list(pieces)[::-1]

    def drain() -> None:
        while True:
            try:
                piece = queue.pop()
            except IndexError:
                return
            work(piece)

    helpers = min(thread_count(), len(queue)) - 1 if len(queue) > 1 else 0
    if not helpers:
        drain()
        return
    futures = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        queue.clear()  # After Ctrl-C, the other threads finish only the piece in hand.
        wait([future for future in futures if not future.cancel()])
    for future in futures:
        if not future.cancelled():
            future.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="spikescape")
