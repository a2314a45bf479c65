"""How a long computation says how far it is, and learns that it should stop.

The runner sets these; without it, reports go nowhere and nothing is ever asked to stop.
"""

import threading
from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float, str], None] | None] = ContextVar("listener", default=None)
wrap_up = threading.Event()  # a search without a budget should return its best so far


def report(share_done: float, status: str = "") -> None:
    """The listener may raise, to end a task whose run has been abandoned."""
    if (listen := listener.get()) is not None:
        listen(min(share_done, 0.99), status)  # only the runner knows when a task is done
