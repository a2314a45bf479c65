"""A run's progress on stderr: a live bar on a terminal, and an occasional plain line in a log."""

import time
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from faultbench.cli.console import err, say, say_note
from faultbench.run.runner import Observer

_LOG_EVERY = 10.0  # seconds


class ProgressBar(Observer):
    def __init__(self) -> None:
        columns = (
            BarColumn(24),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(
            *columns, console=err, transient=True, disable=not err.is_terminal, refresh_per_second=5
        )
        self._line = self._bar.add_task("starting", total=None)
        self._shares: dict[str, float] = {}
        self._tasks, self._logged = 0, time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if err.is_terminal:
            self._bar.stop()

    def note(self, text: str) -> None:
        say_note(text)

    def started(self, tasks: int) -> None:
        self._tasks, self._shares = tasks, {}
        self._bar.update(self._line, total=tasks)

    def advanced(self, task: str, share: float, status: str) -> None:
        self._shares[task] = share
        shares = list(self._shares.values())
        text = f"{shares.count(1.0)} of {self._tasks} tasks done" + (f"; {task}: {status}" if status else "")
        self._bar.update(self._line, completed=sum(shares), description=text)
        if not err.is_terminal and time.monotonic() - self._logged > _LOG_EVERY:
            self._logged = time.monotonic()
            say(f"Working: {sum(shares) / self._tasks:.0%} ({text})", console=err)
