"""The rows that have not been judged yet, from a file that grows, rolls or is rotated.

Where to go on is told by content: the last rows that were judged are looked for in the file. If it no longer
holds them, they are looked for in its rotated copies, whose remaining rows come first. Failing that too, a
row is new if its time is later.
"""

import glob
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from faultbench.apply.request import Request
from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Block
from faultbench.data.labels import places_of
from faultbench.data.read.sources import POLL_SECONDS, source_name
from faultbench.data.read.times import seconds_of
from faultbench.data.rows import Rows
from faultbench.errors import InputError

_BLOCK_CELLS = 2**20  # bounds the memory; with fewer, the calls for each block would count
_TAIL = 16  # rows; enough to tell a place in a record whose sensors mostly rest
_MOST_COPIES = 30  # a month of daily rotations
_MOST_NOTES = 50  # of earlier files
_SETTLING_POLLS = 5  # for an export that is being written over the last one


@dataclass(frozen=True)
class Bookmark:
    rows: int  # of this stream, in the file that was last read
    tail: Floats  # the last of them: the time, then the values


@dataclass(frozen=True)
class Position:
    row: int = 0  # the number of the last row; it counts on from file to file
    marks: dict[str, Bookmark] = field(default_factory=dict)
    source: str = ""
    modified: float = 0.0  # when that file had last been written, as it was opened
    columns: tuple[str, ...] = ()


def streams_in(block: Block, request: Request) -> dict[str, Ints]:
    """The places of each machine's rows. Those of no machine that has a model are under ""."""
    if block.by is None or not request.saved.by:
        return {"": np.arange(len(block))}
    return places_of(np.where(np.isin(block.by, list(request.saved.by)), block.by, ""))


def levels_of(request: Request) -> dict[str, tuple[str, ...]]:
    """The values of each text variable."""
    return {
        name: levels
        for model in request.saved.models.values()
        for name, levels in getattr(model, "levels", {}).items()
    }


class Feed:
    def __init__(
        self,
        request: Request,
        names: list[str],
        position: Position,
        opened: Callable[[Rows], None],
        unreadable: Callable[[str], None],
    ) -> None:
        """`opened` may refuse a file with an InputError. While following, `unreadable` is told."""
        self._request, self._names, self._position = request, names, position
        self._levels = levels_of(request)
        self._opened, self._unreadable = opened, unreadable
        self._notes: dict[str, None] = {}
        self.rows: Rows | None = None  # of the file that is being read

    @property
    def notes(self) -> list[str]:
        return [*self._notes, *(self.rows.notes if self.rows else ())]

    def __iter__(self) -> Iterator[tuple[Block, Position]]:
        """Each block, with the position after it."""
        request, source = self._request, self._request.source
        if not (source and source.is_file()):
            yield from self._read(source, request.follow, {})
            return
        again = False
        while True:
            stamp = _stamp(source)
            try:
                if not (judged := self._find(source)) and self._position.marks:
                    for copy in self._rotated(source):
                        yield from self._read(copy, False, self._find(copy))
                    judged = self._find(source)
                just_rotated = stamp and not stamp[0] and self._position.marks
                if request.follow or not just_rotated:
                    yield from self._read(source, request.follow, judged, stamp)
            except InputError as error:
                if not again:
                    raise
                self._unreadable(str(error))
                while _stamp(source) == stamp:
                    time.sleep(POLL_SECONDS)
            if not request.follow:
                return
            again = True
            self._notes[f"{request.source_name} was emptied or replaced; reading on in the new file."] = None
            _settle(source)

    def _open(self, path: Path | None, follow: bool) -> Rows:
        request, columns = self._request, self._position.columns
        # A logger that starts its file afresh may not repeat the header.
        layouts = (*request.saved.layouts, *([columns] if columns else []))
        request = replace(request, source=path, follow=follow, saved=replace(request.saved, layouts=layouts))
        return request.rows(
            growing=request.resume and not follow and path is not None and path == self._request.source
        )

    def _read(
        self, path: Path | None, follow: bool, judged: dict[str, int], stamp: object = None
    ) -> Iterator[tuple[Block, Position]]:
        """`judged` counts the rows that each stream has behind it in this file, when that had this stamp."""
        self._notes = dict.fromkeys(self.notes[-_MOST_NOTES:])
        request, start, rows = self._request, self._position, self._open(path, follow)
        modified = (path and (_stamp(path) or (0, 0))[1]) or 0.0
        self._opened(rows)
        self.rows = rows
        if path and stamp and _stamp(path) != stamp:
            judged = self._find(path)
        here = replace(
            start, source=str(path.absolute()) if path else "", modified=modified, columns=rows.columns
        )
        seen: dict[str, int] = {}
        latest = {by: _last_time(mark) for by, mark in start.marks.items() if by not in judged}
        offset, last_skipped = None, 0
        for block in self._whole_rows(rows):
            new, marks = np.ones(len(block), bool), dict(self._position.marks)
            for by, at in streams_in(block, request).items():
                before, seen[by] = seen.get(by, 0), seen.get(by, 0) + len(at)
                if by in judged:
                    new[at[: max(judged[by] - before, 0)]] = False
                elif by in latest:
                    new[at] = self._later(block, at, by, latest)
                if new[at].any():
                    marks[by] = _moved_on(marks.get(by), seen[by], _cells(block, at[new[at]][-_TAIL:]))
            if offset is None:
                last_skipped = block.rows[: np.append(new, True).argmax()].max(initial=last_skipped)
                if not new.any():
                    continue
                offset = start.row - int(last_skipped)
            if not new.all():
                block = block.take(new)
            if len(block):
                numbers = block.rows + offset
                if rows.disorder and request.resume:  # a row's place in such a file changes with each export
                    numbers = self._position.row + 1 + np.arange(len(block))
                self._position = replace(here, row=int(numbers.max(initial=self._position.row)), marks=marks)
                yield replace(block, rows=numbers), self._position

    def _whole_rows(self, rows: Rows) -> Iterator[Block]:
        """In a growing file, a last row that is made of several lines may lack some. It waits."""
        spec, memory = self._request.spec, getattr(self._request.saved.model, "memory", 0)
        step = max(_BLOCK_CELLS // len(self._names), 8 * memory, 1)
        blocks = (
            whole.take(slice(at, at + step))
            for whole in rows.blocks(self._names, self._levels)
            for at in range(0, len(whole), step)
        )
        if not (rows.growing and (spec.every or spec.batch or rows.is_long)):
            yield from blocks
            return
        held: list[Block] = []
        for block in blocks:
            block = Block.joined([*held, block])
            last = np.zeros(len(block), bool)
            last[[at[-1] for at in streams_in(block, self._request).values()]] = True
            if not (spec.every or spec.batch):
                last &= np.isnan(block.values).any(axis=1)
            held = [block.take(last)]
            if not last.all():
                yield block.take(~last)
        if held and len(held[0]):
            self._notes["The last row may still lack readings, and is judged when the next has begun."] = None

    def _later(self, block: Block, at: Ints, by: str, latest: dict[str, float]) -> Bools:
        """Up to the first row that is later than the last one judged, rows with a time are not new."""
        # Elapsed time may start again with each file.
        if block.time is None or block.time.dtype.kind != "M":
            return np.ones(len(at), bool)
        seconds = seconds_of(block.time[at])
        passed = np.logical_or.accumulate(seconds > latest[by])
        new = passed | ~(seconds <= latest[by])
        if passed[-1]:
            del latest[by]
        if not new.all():
            self._notes[
                f"{self._request.source_name} lacks the last rows that were judged. Its rows up to "
                "their time were skipped; to judge those, use another --out."
            ] = None
        return new

    def _find(self, path: Path) -> dict[str, int]:
        """For each stream whose last judged rows are in the file: how many of its rows lead up to them."""
        marks, found = self._position.marks, dict[str, int]()
        if not marks:
            return found
        seen, windows = dict[str, int](), dict[str, Floats]()
        with suppress(InputError):  # it is reported when the file is read
            for block in self._open(path, False).blocks(self._names, self._levels):
                for by, at in streams_in(block, self._request).items():
                    cells, before = _cells(block, at), seen.get(by, 0)
                    if by not in marks or marks[by].tail.shape[1] != cells.shape[1]:
                        continue
                    window = np.vstack([windows.get(by, cells[:0]), cells])
                    windows[by], seen[by] = window[-_TAIL:], before + len(at)
                    ends = _ends_of(marks[by].tail, window, len(at), seen[by])
                    # Rows leave an export at its start, so the place is where it was, or earlier.
                    if len(earlier := ends[ends <= marks[by].rows]):
                        found[by] = int(earlier[-1])
                    elif len(ends):
                        found.setdefault(by, int(ends[0]))
                if all(by in found and seen[by] >= mark.rows for by, mark in marks.items()):
                    break
        return found

    def _rotated(self, source: Path) -> list[Path]:
        """The copy that holds the last rows judged, such as log.csv.2, and later ones named like it."""
        nearby = {
            *source.parent.glob(glob.escape(source.name.partition(".")[0]) + "*"),
            Path(self._position.source),
        }
        stamps = {
            path: _stamp(path) for path in nearby if path.is_file() and path.absolute() != source.absolute()
        }
        written = sorted(
            (stamp[1], path)
            for path, stamp in stamps.items()
            if stamp and stamp[1] >= self._position.modified
        )
        copies = [path for _, path in written[:_MOST_COPIES]]
        first = next((path for path in copies if self._find(path)), None)
        if first is None:
            return []
        later = [path for path in copies[copies.index(first) :] if _pattern(path) == _pattern(first)]
        self._notes[f"Read on in {source_name(first)}, which holds the last rows that were judged."] = None
        return later


def _cells(block: Block, at: Ints) -> Floats:
    seconds = np.full(len(at), np.nan) if block.time is None else seconds_of(block.time[at])
    return np.column_stack([seconds, block.values[at]])


def _moved_on(mark: Bookmark | None, rows: int, tail: Floats) -> Bookmark:
    if mark and mark.tail.shape[1] == tail.shape[1]:
        tail = np.vstack([mark.tail, tail])[-_TAIL:]
    return Bookmark(rows, tail)


def _last_time(mark: Bookmark) -> float:
    """Not the largest, since one wild stamp would then hide every row."""
    times = mark.tail[~np.isnan(mark.tail[:, 0]), 0]
    return float(times[-1]) if len(times) else -np.inf


def _ends_of(tail: Floats, window: Floats, new: int, rows: int) -> Ints:
    """The rows on which the tail ends, among the last `new` of a window whose last is number `rows`.

    The tail may begin before the file does. A file's first row may lack a counter's rate.
    """
    ends = np.arange(len(window) - new, len(window))
    numbers = ends + 1 + rows - len(window)
    for back, row in enumerate(tail[::-1]):
        cells = window[np.maximum(ends - back, 0)]
        blank = np.isnan(cells)
        first = (numbers - back == 1)[:, None] & ~blank.all(axis=1, keepdims=True)
        same = ((cells == row) | (blank & (np.isnan(row) | first))).all(axis=1) | (numbers <= back)
        ends, numbers = ends[same], numbers[same]
    return numbers


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name.removesuffix(".gz"))


def _stamp(path: Path) -> tuple[int, float] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime


def _settle(path: Path) -> None:
    """Wait until the file is there and has stopped changing, or for as long as an alarm can afford."""
    while not (stamp := _stamp(path)) or not stamp[0]:
        time.sleep(POLL_SECONDS)
    for _ in range(_SETTLING_POLLS):
        time.sleep(POLL_SECONDS)
        stamp, before = _stamp(path), stamp
        if stamp == before:
            return
