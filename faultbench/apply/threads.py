"""Blocks of new rows in several threads, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat, takewhile
from typing import TypeVar

Item = TypeVar("Item")

_MOST_THREADS = 4  # beyond this, reading is what they all wait for


def in_threads(jobs: Iterable[Callable[[], Item]], threads: int | None = None) -> Iterator[Item]:
    """Each job's result, in their order. Only a few are held, whatever the stream's length."""
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    coming: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            coming.append(pool.submit(job))
            if len(coming) > threads + 1:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of them None, made in another thread."""
    made = in_threads(repeat(partial(next, items, None)), threads=1)
    return takewhile(lambda item: item is not None, made)
