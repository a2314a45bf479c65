"""Ctrl-C, kills and open files, each as the system at hand really does them."""

import multiprocessing
import os
import signal
import subprocess
import sys
import warnings
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count

from faultbench.cli import main
from tests.support import wait_until

WINDOWS = sys.platform == "win32"
# For Popen, so that Ctrl-C reaches the command and its workers, and not the tests.
OWN_TERMINAL = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
FORKS = sys.platform == "linux"  # elsewhere that is unsafe or absent, and each child costs a start-up
KILLED = 9

_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def press_ctrl_c(process):
    """Windows sends it only within a console, so a third process joins the command's."""
    if WINDOWS:
        subprocess.run([sys.executable, "-Sc", _CTRL_C, str(process.pid)], check=True, capture_output=True)
    else:
        os.killpg(process.pid, signal.SIGINT)


def run_command(*arguments):
    sys.argv = ["faultbench", *map(str, arguments)]
    main()


def in_a_child(function, *arguments):
    """The started process."""
    context = multiprocessing.get_context("fork" if FORKS else "spawn")
    child = context.Process(target=function, args=arguments)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        child.start()
    return child


def status_if_killed_at(step, names, function, *arguments):
    """Of a child that dies, with KILLED, before that call to the named functions of `os`."""
    child = in_a_child(_dying, step, names, function, arguments)
    child.join()
    return child.exitcode


def _dying(step, names, function, arguments):
    calls = count()

    def fatal(real):
        return lambda *given, **options: os._exit(KILLED) if next(calls) == step else real(*given, **options)

    for name in names:
        setattr(os, name, fatal(getattr(os, name)))
    function(*arguments)


@contextmanager
def held_open(*paths):
    """As Excel holds a file on Windows: others may only read it."""
    import _winapi as api

    share_read = 1

    def hold(path):
        with suppress(PermissionError):  # the monitor may be in the middle of a write
            handle = api.CreateFile(str(path), api.GENERIC_READ, share_read, 0, api.OPEN_EXISTING, 0, 0)
            return stack.callback(api.CloseHandle, handle)

    with ExitStack() as stack:
        for path in paths:
            wait_until(partial(hold, path))
        yield
