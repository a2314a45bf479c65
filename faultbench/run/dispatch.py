"""The one place that hands tasks to joblib: threads, worker processes or a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from faultbench import progress
from faultbench.errors import InputError, RunError
from faultbench.kinds.experiment import Task

OnProgress = Callable[[str, float, str], None]  # a task's name, its share done, and a status


class _Abandoned(Exception):
    pass


def finished_tasks(
    tasks: list[Task], jobs: int | None, use_threads: bool, scheduler: str | None, on_progress: OnProgress
) -> Generator[tuple[str, Any], None, None]:
    """Each task's name and result, as it finishes. Every task gets one BLAS thread, so results never vary."""
    jobs = min(jobs or joblib.cpu_count(), len(tasks))
    if not jobs:
        return
    abandoned = threading.Event()

    def listen(name: str, share: float, status: str) -> None:
        if abandoned.is_set():  # a thread cannot be killed, only asked
            raise _Abandoned
        on_progress(name, share, status)

    if scheduler:
        backend, calls = _cluster(scheduler), (joblib.delayed(_run_elsewhere)(task) for task in tasks)
    elif use_threads or jobs == 1:
        backend, calls = (
            _threads(jobs),
            (joblib.delayed(_run)(task, partial(listen, task.name)) for task in tasks),
        )
    else:
        backend = joblib.parallel_config("loky", n_jobs=jobs, initializer=_serve, initargs=(os.getpid(),))
        calls = (joblib.delayed(_run_elsewhere)(task) for task in tasks)
    try:
        with backend, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # it warns of the tasks that a stop cancels
            # Small arrays only: joblib would pass large ones read-only, for which numba compiles again.
            parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
            with closing(parallel(calls)) as results:
                yield from results
    except BrokenProcessPool as error:
        raise RunError(
            "A worker process was killed, perhaps for lack of memory. Run the same command to resume, "
            "with fewer --jobs if it happens again."
        ) from error
    finally:
        abandoned.set()


def _run(task: Task, listener: Callable[[float, str], None] | None) -> tuple[str, Any]:
    token = progress.listener.set(listener)
    try:
        return task.name, task.function(*task.arguments)
    finally:
        progress.listener.reset(token)


def _run_elsewhere(task: Task) -> tuple[str, Any]:
    _use_one_thread((task.scorer or task.function).__module__)
    return _run(task, None)


@cache
def _use_one_thread(module: str) -> None:
    """Once for each kind of task, whose module has loaded its libraries by now."""
    threadpool_limits(1)


@contextmanager
def _threads(jobs: int) -> Iterator[None]:
    with threadpool_limits(1), joblib.parallel_config("threading", n_jobs=jobs):
        yield


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers there ({error}).") from error
    with client, joblib.parallel_config("dask", n_jobs=-1, client=client, wait_for_workers_timeout=3600):
        yield


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
