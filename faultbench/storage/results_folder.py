"""A results folder that appears whole or not at all, and never loses a file.

Files are written to a work folder beside it. Renaming that to `ready` is the point of no return: from
there, publishing only renames files, and a run that is killed halfway through is finished by the next.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, StringConstraints, ValidationError

from faultbench.errors import InputError

MANIFEST = ".faultbench.json"
SUMMARY = "result.json"
EARLIER = "earlier"
# In place of a digest: a file that is being appended to, and the name of one that may be later.
_LIVE, _RESERVED = "live", "reserved"
_TRIES, _PAUSE = 20, 0.05  # seconds; a file that stays open for longer is a person's


class Manifest(BaseModel):
    """Which experiment a folder holds, and which of its files faultbench wrote."""

    command: str
    name: str
    fingerprint: str
    origin: str = ""  # the config, as a path from the folder, so that a project can be moved
    files: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")], str] = {}  # name -> SHA-256


class ResultsFolder:
    def __init__(
        self,
        path: Path,
        manifest: Manifest,
        expected: Iterable[str],
        replace: bool = False,
        appended: Iterable[str] = (),
    ) -> None:
        """`expected` names files that the run will write, so that a clash is found before the work.

        `appended` names those that it may go on with, which need not be replaced.
        """
        self.path, self._shown = path.resolve(), path
        self._manifest, self._expected, self._replace = manifest, [SUMMARY, *expected], replace
        self._work = _work_folder(self.path)
        self._lock = FileLock(self._work / "lock")
        self._ready = self._work / "ready"
        self._appended, self._live, self._kept = list(appended), list[str](), False
        self.staging = self._work / "staging"
        self.tasks = self._work / f"tasks-{manifest.fingerprint[:16]}"
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        try:
            if self.path.exists() and not self.path.is_dir():
                raise InputError(f"{self._shown} is a file; --out needs a folder.")
            self._work.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"{self._shown} is being written by another run. Wait, or use another --out."
            ) from None
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(
                f"Cannot write to {self._shown}: {error.strerror}. Use another --out."
            ) from error
        try:
            self._publish()  # what a killed run left
            self._refuse_clashes(self._expected)
            self._refuse_open_files(self._expected, but=self._appended)
            for stale in {self.staging, *self._work.glob("tasks-*")} - {self.tasks}:
                shutil.rmtree(stale, ignore_errors=True)
            self.staging.mkdir()
            self.tasks.mkdir(exist_ok=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(PermissionError):  # the next run finishes it
            self._publish()  # if Ctrl-C came while publishing
        shutil.rmtree(self.staging, ignore_errors=True)
        with suppress(OSError):
            self.tasks.rmdir()  # finished tasks stay, to be resumed
        self._lock.release()
        if all(entry.name == "lock" for entry in self._work.iterdir()):
            shutil.rmtree(self._work, ignore_errors=True)

    def commit(self, fingerprint: str | None = None) -> None:
        """Replace the folder's results with the staged files, whose fingerprint may be known only now."""
        self._publish()  # if an open file stopped the last commit halfway
        self._manifest.fingerprint = fingerprint or self._manifest.fingerprint
        staged = sorted(self.staging.iterdir())
        self._refuse_clashes(file.name for file in staged)
        self._refuse_open_files((file.name for file in staged), but=self._live)
        files = dict.fromkeys(self._appended, _LIVE if self._live else _RESERVED) | {
            file.name: digest_of(file) for file in staged
        }
        manifest = self._manifest.model_copy(update={"files": files})
        (self.staging / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        for file in self.staging.iterdir():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        if not self._kept:  # after that, it replaces only its own work
            self._keep_earlier()
        self._kept = True
        _patiently(self.staging.rename, self._ready)
        self.staging.mkdir()
        self._publish()
        shutil.rmtree(self.tasks, ignore_errors=True)

    def go_live(self) -> None:
        """For a command that appends in place. Any staged files are published first, as a new start."""
        if any(self.staging.iterdir()):
            self.commit()
        self._live = self._appended

    def _refuse_clashes(self, names: Iterable[str]) -> None:
        old, new = _read_manifest(self.path), self._manifest
        rival = _other_origin(self.path, new.origin)
        if old and (rival or (old.command, old.name) != (new.command, new.name)) and not self._replace:
            raise InputError(
                f"{self._shown} holds the results of another experiment ({old.command} {rival or old.name}). "
                f"Use another --out, or --replace to move them to {self._shown / EARLIER}."
            )
        for name in names:
            if os.path.lexists(self.path / name) and not (old and name in old.files):
                raise InputError(
                    f"{self._shown / name} was not written by faultbench, and the results would replace it. "
                    "Move it, or use another --out."
                )

    def _refuse_open_files(self, names: Iterable[str], but: Iterable[str]) -> None:
        """Windows cannot replace a file that is open. Find that out while the old results are still whole."""
        old = _read_manifest(self.path)
        for name in sorted({MANIFEST, *names, *(old.files if old else ())} - set(but)):
            try:
                with suppress(FileNotFoundError):
                    _patiently(os.replace, self.path / name, self.path / name)
            except PermissionError:
                raise InputError(
                    f"{self._shown / name} is open in another program, or cannot be written. Close it and "
                    "run this again; the earlier results are as they were."
                ) from None

    def _keep_earlier(self) -> None:
        """Copy aside what this run could not make again: other results, or files edited since."""
        old = _read_manifest(self.path)
        if old is None:
            return
        present = [name for name in old.files if name not in self._live and (self.path / name).is_file()]
        if old.fingerprint == self._manifest.fingerprint:
            present = [name for name in present if digest_of(self.path / name) != old.files[name]]
        if not present:
            return
        kept = Path(EARLIER, next(str(n) for n in count(1) if not (self.path / EARLIER / str(n)).exists()))
        copies = self._work / EARLIER
        shutil.rmtree(copies, ignore_errors=True)
        copies.mkdir()
        for name in [*present, MANIFEST]:
            shutil.copy2(self.path / name, copies / name)
        (self.path / EARLIER).mkdir(exist_ok=True)
        _patiently(copies.rename, self.path / kept)
        what = "The last report is" if self._live else "This run replaces different results. They are"
        self.notes.append(f"{what} kept in {self._shown / kept}.")

    def _publish(self) -> None:
        if self._ready.exists():
            _patiently(self._move_in)

    def _move_in(self) -> None:
        if not self.path.exists():
            self._ready.rename(self.path)
            return
        # result.json leaves first and comes last, so a folder that has one is whole.
        if (new := _read_manifest(self._ready)) and (old := _read_manifest(self.path)):
            for name in [
                SUMMARY,
                *(name for name in old.files if new.files.get(name, _RESERVED) == _RESERVED),
            ]:
                if name in old.files:
                    (self.path / name).unlink(missing_ok=True)
        for file in sorted(self._ready.iterdir(), key=lambda f: (f.name == SUMMARY, f.name == MANIFEST)):
            file.replace(self.path / file.name)
        self._ready.rmdir()


def _patiently(move: Callable[..., object], *paths: Path) -> None:
    """On Windows, a scanner or a dashboard that has a file open for a moment stops it from being moved."""
    for _ in range(_TRIES - 1):
        with suppress(PermissionError):
            move(*paths)
            return
        time.sleep(_PAUSE)
    move(*paths)


def origin_of(config: Path, folder: Path) -> str:
    """For a Manifest."""
    try:
        return os.path.relpath(config.resolve(), folder.resolve())
    except ValueError:  # on another drive
        return str(config.resolve())


def default_folder(name: str, config: Path) -> Path:
    """results/NAME, unless that belongs to a config of the same name in another folder."""
    longer = f"{config.resolve().parent.name}_{name}"
    names = chain([name, longer], (f"{longer}_{number}" for number in count(2)))
    folders = (Path("results", name) for name in names)
    return next(folder for folder in folders if not _other_origin(folder, origin_of(config, folder)))


def _other_origin(folder: Path, origin: str) -> str:
    """The config that the folder belongs to, if it still exists and is not this one."""
    old = _read_manifest(folder)
    if not (old and old.origin and origin):
        return ""
    theirs, ours = ((folder.resolve() / path).resolve() for path in (old.origin, origin))
    return str(theirs) if theirs != ours and theirs.exists() else ""


def _work_folder(path: Path) -> Path:
    """Beside the results, unless that is outside the working directory's or the user's reach."""
    inside = path.is_dir() and (
        Path.cwd().is_relative_to(path) or os.path.ismount(path) or not os.access(path.parent, os.W_OK)
    )
    return path / ".faultbench-partial" if inside else path.with_name(f".{path.name}.faultbench-partial")


def _read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        return None


def digest_of(file: Path) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
