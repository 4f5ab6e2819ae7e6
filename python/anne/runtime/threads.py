"""Batches on our own threads, with BLAS on one.

NumPy and SciPy each bring a BLAS whose idle threads spin, which makes a loop that alternates
between them slower on two threads than on one. Batches of a fixed size also give the same sums
whatever the number of threads.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each thread holds a batch of scores, so this bounds memory.
_MAX_THREADS = 16
_threads: ContextVar[int] = ContextVar("threads", default=1)


@contextmanager
def threads_of_blas() -> Iterator[None]:
    """Within this, `each` has as many threads as BLAS had."""
    blas = ThreadpoolController().select(user_api="blas")
    available = min((library["num_threads"] for library in blas.info()), default=1)
    token = _threads.set(min(available, _MAX_THREADS))
    try:
        with blas.limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def each(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """The results in the order of the jobs."""
    jobs = list(jobs)
    if _threads.get() == 1 or len(jobs) == 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(_threads.get()) as pool:
        yield from pool.map(work, jobs)
