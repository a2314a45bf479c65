"""Run the user's command for each line of events.jsonl, in a thread, so that the monitor never waits.

Its progress is kept beside that file, so a kill loses no event, and repeats only the one in flight.
"""

import shlex
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from faultbench.errors import InputError
from faultbench.storage.archive import UnreadableArchive, load_archive, save_archive
from faultbench.wording import counted

EVENTS, SENT = "events.jsonl", "events_sent.zip"

_SLOW, _TIMEOUT = 2.0, 30.0  # seconds
_RETRY = 300.0  # seconds, about as long as a mail server takes to restart
_MOST_KEPT = 1000  # events that failed
_MOST_NOTES = 5


@dataclass
class _Progress:
    offset: int = 0  # in events.jsonl
    failed: list[str] = field(default_factory=list)


def command_of(text: str) -> list[str] | str:
    """For no shell. On Windows a program splits its own command line, and a backslash is no escape."""
    try:
        words = text.strip() if sys.platform == "win32" else shlex.split(text)
    except ValueError as error:
        raise InputError(f"--on-event {text}: {error}.") from None
    if not words:
        raise InputError('--on-event needs a command, such as "python notify.py".')
    return words


def unsent(folder: Path) -> list[str]:
    """The events that a command has not taken yet, if there has been one."""
    if not (folder / SENT).exists():
        return []
    progress = _progress_in(folder)
    return [*progress.failed, *_lines_from(folder, progress.offset)]


def begin_sending(folder: Path) -> None:
    """Every event that is written to this folder from now on is one to send."""
    save_archive(folder / SENT, _progress_in(folder), durable=True)


class Sender:
    def __init__(self, command: list[str] | str, folder: Path) -> None:
        """In a folder that never had a command, the events so far are history, and are not sent."""
        self._command, self._folder = command, folder
        self._progress = _progress_in(folder)
        self._save()
        self._news, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self.notes: dict[str, None] = {}

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def close(self) -> None:
        """Wait until every event has had its turn."""
        self._closing = True
        self.wake()
        while self._thread.is_alive():
            self._thread.join(0.2)  # in slices, or Windows would not heed Ctrl-C
        if failed := len(self._progress.failed):
            self.notes[f"--on-event did not take {counted(failed, 'event')}; --resume will try again."] = None

    def _work(self) -> None:
        progress, retry_at = self._progress, 0.0
        while True:
            self._news.clear()
            closing = self._closing
            if time.monotonic() >= retry_at:
                # If the oldest fails again, the rest would too. It goes last, in case the fault is its own.
                while progress.failed and self._send(progress.failed[0]):
                    del progress.failed[0]
                    self._save()
                progress.failed = progress.failed[1:] + progress.failed[:1]
                retry_at = time.monotonic() + _RETRY
            lines = _lines_from(self._folder, progress.offset, 2**16)
            for line in lines:
                if not self._send(line):
                    progress.failed = [*progress.failed, line][-_MOST_KEPT:]
                progress.offset += len(line.encode(errors="surrogateescape"))
                self._save()
            if not lines:
                if closing:
                    return
                self._news.wait(1.0)

    def _send(self, line: str) -> bool:
        began, problem = time.monotonic(), ""
        try:
            # Not a pipe, which a child of the command could keep open. In its own session, Ctrl-C spares it.
            with tempfile.TemporaryFile() as output:
                status = subprocess.run(
                    self._command,
                    input=line.encode(errors="surrogateescape"),
                    stdout=output,
                    stderr=output,
                    timeout=_TIMEOUT,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
                ).returncode
                if status:
                    output.seek(max(output.seek(0, 2) - 300, 0))
                    said = output.read().decode(errors="replace").strip().splitlines()
                    problem = ": ".join([f"failed with status {status}", *said[-1:]])
        except subprocess.TimeoutExpired:
            problem = f"was too slow, and was stopped after {_TIMEOUT:g} s"
        except OSError as error:
            problem = f"failed to start: {error.strerror}"
        if problem and len(self.notes) < _MOST_NOTES:
            self.notes[f"--on-event {problem.rstrip('.')}."] = None
        elif not problem and time.monotonic() - began > _SLOW:
            self.notes[f"--on-event is slow: it took over {_SLOW:g} s, and later events wait their turn."] = (
                None
            )
        return not problem

    def _save(self) -> None:
        with suppress(OSError):  # at worst, an event is sent again
            save_archive(self._folder / SENT, self._progress, durable=True)


def _progress_in(folder: Path) -> _Progress:
    size = (folder / EVENTS).stat().st_size if (folder / EVENTS).exists() else 0
    if not (folder / SENT).exists():
        return _Progress(size)
    try:
        progress: _Progress = load_archive(folder / SENT, _Progress)
    except (UnreadableArchive, ValueError):
        return _Progress()  # twice is better than never
    return progress if progress.offset <= size else _Progress(0, progress.failed)


def _lines_from(folder: Path, offset: int, about: int = -1) -> list[str]:
    """Whole lines, of about so many bytes in all."""
    try:
        with (folder / EVENTS).open("rb") as file:
            file.seek(offset)
            lines = file.readlines(about)
    except OSError:
        return []
    return [line.decode(errors="surrogateescape") for line in lines if line.endswith(b"\n")]
