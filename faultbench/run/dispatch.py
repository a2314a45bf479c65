"""The one place that hands out tasks: to threads, worker processes or a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from faultbench import progress
from faultbench.errors import InputError, RunError
from faultbench.kinds.experiment import Task

OnProgress = Callable[[str, float, str], None]  # a task's name, its share done, and a status
_CONNECT_SECONDS = 10


class _Abandoned(Exception):
    pass


def finished_tasks(
    tasks: list[Task], jobs: int | None, use_threads: bool, on_progress: OnProgress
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

    if use_threads or jobs == 1:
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


def finished_on_cluster(
    tasks: list[Task], address: str, announce: Callable[[str], None]
) -> Generator[tuple[str, Any], None, None]:
    """The same on a Dask cluster. joblib would keep the work at home when the cluster has one thread."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"'
        ) from error
    for name in ("distributed", "distributed.client"):  # they log a lost scheduler as tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers there ({error}).") from error
    waiting, running, threads = deque(tasks), set[Any](), -1
    done: SimpleQueue[Any] = SimpleQueue()
    with client, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Sending large graph"
        )  # data sent apart would be lost with its worker
        try:
            while waiting or running:
                before, threads = threads, sum(client.nthreads().values())
                if before and not threads:
                    state = "has no worker" if before < 0 else "has lost its last worker"
                    announce(
                        f"The cluster at {address} {state}. Waiting for one; Ctrl-C keeps finished tasks."
                    )
                # Each task carries its data, so only a few more are sent than can run.
                while waiting and len(running) < 2 * threads + 2:
                    running.add(future := client.submit(_run_elsewhere, waiting.popleft(), pure=False))
                    future.add_done_callback(done.put)
                with suppress(Empty):
                    if finished := _fetched(future := done.get(timeout=1)):
                        running.remove(future)
                        yield finished
                    else:
                        future.add_done_callback(done.put)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | ConnectionError):
                raise  # the task's own
            raise RunError(
                f"The Dask scheduler at {address} was lost. Start it, and run the same command to resume."
            ) from error


def _fetched(future: Any) -> tuple[str, Any] | None:
    """None if the result has died with its worker. Dask would wait in silence for a new one."""
    try:
        return future.result(timeout=2)
    except TimeoutError:
        return future.result() if future.done() else None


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


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        if sys.platform == "win32" and (process := multiprocessing.parent_process()):
            process.join()  # there, an orphan keeps its parent's id
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
