"""One use of `monitor`: read, score, write the lines and events as they come, and report.

A plain run fills a hidden folder and publishes it whole. With --follow, --resume or --on-event it is a
standing job, which appends in place through a journal, so that it can be ended at any moment.
"""

import json
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from faultbench.apply.monitor.episodes import as_table
from faultbench.apply.monitor.events import EVENTS, SENT, Sender, begin_sending, command_of, unsent
from faultbench.apply.monitor.feed import Feed
from faultbench.apply.monitor.lines import Event, Headings, cleared
from faultbench.apply.monitor.report import build_outcome
from faultbench.apply.monitor.stream import Scored, ScoredBlock, names_of, scored_blocks
from faultbench.apply.monitor.tally import Tally
from faultbench.apply.monitor.trends import MAIN_EPISODES, Trends
from faultbench.apply.request import Request
from faultbench.data.names import match_columns, require_columns
from faultbench.data.rows import Rows
from faultbench.errors import InputError, RunError
from faultbench.evaluation.alarms import AlarmScorer, NamingScorer
from faultbench.kinds.experiment import Outcome
from faultbench.report.document import Chart, Part, Report
from faultbench.report.text_tables import csv_header
from faultbench.storage.archive import UnreadableArchive, load_archive
from faultbench.storage.journal import CHECKPOINT, Journal
from faultbench.storage.model_file import model_file
from faultbench.storage.results_folder import ResultsFolder, digest_of
from faultbench.wording import listed

ALARMS, EPISODES, _TRENDS = "alarms.csv", "episodes.csv", "trends.zip"
_APPENDED = (ALARMS, EPISODES, EVENTS, SENT, CHECKPOINT, _TRENDS)

_TICK = 0.25  # seconds between looks at the clock, while following
_REFRESH = 60.0  # seconds between reports, while following
# Heuristics: a feed has stalled after this many of its usual waits, or at first of its steps.
_STALL_WAITS, _LEAST_STALL, _UNKNOWN_STALL = 5, 10.0, 600.0  # the last two in seconds


class Screen:
    """Hears what happens while following, from any thread. This one shows nothing."""

    def show(self, tally: Tally, events: list[Event], notes: list[str], latest: Scored | None) -> None:
        pass


@dataclass(frozen=True)
class Options:
    label: str | None = None  # named on the command line, so unlike the training file's it must be there
    on_event: str | None = None
    stall: float | None = None  # seconds
    screen: Screen | None = None


def monitor(request: Request, options: Options) -> tuple[Report, int]:
    """The report, and how many rows alarmed since the last one. Ctrl-C is how following usually ends."""
    with request.folder(*_APPENDED) as folder:
        session = _Session(request, options, folder)
        try:
            report, alarms = session.run()
        except OSError as error:
            if not session.journal.durable:
                raise
            raise RunError(
                f"{error.filename or request.out}: {error.strerror}. Nothing that was written is lost; when "
                "that is mended, go on with --resume."
            ) from error
        finally:
            if session.sender:
                session.sender.close()
        late = [note for note in session.sender.notes if note not in report.notes] if session.sender else []
        return replace(report, notes=[*report.notes, *late]), alarms


class _Session:
    def __init__(self, request: Request, options: Options, folder: ResultsFolder) -> None:
        self._request, self._options, self._folder = request, options, folder
        self._command = None if options.on_event is None else command_of(options.on_event)
        self._standing = bool(request.follow or request.resume or self._command)
        self._lock = threading.RLock()  # between the rows and the clock
        self._notes: dict[str, None] = {}
        self._started, self._has_every_column, self._changed = False, True, False
        self._waits: deque[float] = deque(maxlen=16)
        self._refreshed = 0.0
        # A follower gives the feed its full time, however long the job was down.
        self._listening_since = time.time() if request.follow else 0.0
        self._carried_over: list[bytes] = []  # events from before the model changed
        self.sender: Sender | None = None
        self.journal, self._trends = Journal(folder.staging, durable=False), Trends()
        path = model_file(request.model_path).resolve()
        self._tally = Tally(
            str(path),
            f"{digest_of(path)} {request.saved.model.rule}",
            last_arrival=time.time(),
            zone=request.saved.conventions.zone,
        )
        self._feed: Feed

    def run(self) -> tuple[Report, int]:
        if self._request.resume:
            self._resume()
        request, tally, held_back = self._request, self._tally, list[Scored]()
        self._feed = Feed(request, names_of(request), tally.position, self._opened, self._blind)
        states = {by: stream.model_state for by, stream in tally.streams.items()}
        try:
            with self._clock() if request.follow else nullcontext():
                for scored in scored_blocks(request, self._feed, states):
                    with _interrupts_deferred() if self._standing else nullcontext(), self._lock:
                        if self._feed.rows and self._feed.rows.disorder and not self._standing:
                            held_back += scored.streams
                        else:
                            self.journal.append(ALARMS, tally.headings.row_lines(scored.streams))
                        self._add(scored)
        except KeyboardInterrupt:
            if not (request.follow and self._started):
                raise
        if held_back:
            self.journal.append(ALARMS, tally.headings.row_lines(held_back, in_file_order=True))
        if not self._started or not (tally.streams or request.follow or request.resume):
            raise InputError(f"{request.source_name} has no rows of data.")
        with _interrupts_deferred() if self._standing else nullcontext():
            return self._finish()

    def _resume(self) -> None:
        request, journal = self._request, Journal(self._folder.path, durable=True)
        earlier: Tally | None = journal.load(Tally)
        if earlier is None:
            return
        before, now = Path(earlier.position.source), request.source and request.source.absolute()
        is_another_log = now and before.is_file() and before.parent != now.parent
        if is_another_log and not (request.chose_out or request.replace):
            raise InputError(
                f"{request.out} goes with {before}. Give each log a folder of its own with --out."
            )
        if earlier.fingerprint == self._tally.fingerprint:
            self.journal, self._tally = journal, replace(earlier, model=self._tally.model)
            with suppress(UnreadableArchive, ValueError):  # without them, the charts start here
                self._trends = load_archive(self._folder.path / _TRENDS, Trends)
            self._folder.go_live()
            self._go_live()
            return
        if earlier.model != self._tally.model and not request.replace:
            raise InputError(
                f"{request.out} was judged with another model, {earlier.model}. Use another --out, or "
                "--replace to go on from its last row with this one."
            )
        journal.flush()
        self._tally.position, self._tally.events = earlier.position, earlier.events
        self._tally.last_time = earlier.last_time
        columns = cleared(as_table(earlier.open_episodes), earlier.headings)
        ends = earlier.events_now("clear", reason="The model has changed.", **columns)
        self._carried_over = [*(line.encode() for line in unsent(self._folder.path)), self._numbered(ends)]
        self._note(f"The model or its rule has changed. This one goes on after row {earlier.position.row:,}.")

    def _opened(self, rows: Rows) -> None:
        """Check a file of DATA. The first one settles the columns of the results."""
        request, tally, source = self._request, self._tally, rows.source
        spec, model, names = request.spec, request.saved.model, names_of(request)
        required = [name for one in request.saved.models.values() for name in one.required]
        require_columns(
            [*dict.fromkeys(required), *filter(None, [self._options.label])], rows.columns, source
        )
        with self._lock:
            present = match_columns(names, rows.columns)
            lacking = [name for name in names if name not in present]
            self._has_every_column = not lacking
            if lacking:
                self._note(
                    f"{source} lacks {listed(lacking)}, so the guard against new kinds of fault is off "
                    "for that. It still checks each of the other columns."
                )
            for key, name in (("time", spec.time), ("sequence", spec.sequence)):
                if name and not rows.column(name) and model.memory:
                    self._note(
                        f"{source} has no column '{name}', so its rows are judged as one stream, in the "
                        f"file's order. If that column has another name, use --set {key}=NAME."
                    )
            if rows.tells_faults:
                tally.scorer = tally.scorer or AlarmScorer()
            if model.labels and rows.label_columns:
                tally.naming = tally.naming or NamingScorer(spec.normal or [], model.memory > 0, model.labels)
            if not self._started:
                tally.headings = Headings(
                    rows.time_column,
                    rows.column(spec.by) if request.saved.by else None,
                    bool(model.labels),
                    hasattr(model, "advance"),
                )
                self._start_files([*names, *model.labels, *request.saved.by])

    def _start_files(self, texts: list[str]) -> None:
        journal, headings, self._started = self.journal, self._tally.headings, True
        journal.start(ALARMS, csv_header(list(headings.rows.values()), texts))
        journal.start(EPISODES, csv_header(list(headings.episodes.values()), texts))
        journal.start(EVENTS)
        journal.flush()
        if self._standing:
            if self._command:
                begin_sending(journal.folder)
            journal.append(EVENTS, b"".join(self._carried_over))
            journal.close(self._tally, {})
            self._folder.go_live()
            journal.folder, journal.durable = self._folder.path, True
            self._go_live()

    def _go_live(self) -> None:
        self._started = True
        self.journal.flush()
        if self._command:
            self.sender = Sender(self._command, self._folder.path)
            self.sender.start()

    def _add(self, scored: ScoredBlock) -> None:
        tally = self._tally
        if (wait := self._silence) > _TICK and tally.streams:
            self._waits.append(wait)
        ended, events = tally.add(scored)
        self.journal.append(EPISODES, tally.headings.episode_lines(ended))
        self._commit(events, scored.streams[-1])
        wanted = [*tally.main_episodes[:MAIN_EPISODES], *tally.open_episodes]
        streams = len(self._request.saved.models)
        for one in scored.streams:
            self._trends.add(one, tally.streams[one.by].episodes.rows, streams, wanted)

    def _commit(self, events: list[str], latest: Scored | None = None) -> None:
        if latest:
            self._tally.last_arrival = time.time()
        self._changed = True
        self.journal.append(EVENTS, self._numbered(events))
        try:
            self.journal.commit(self._tally)
        finally:  # also on a full disk
            self._show(events, latest)
        if self.sender and events:
            self.sender.wake()

    def _numbered(self, events: list[str]) -> bytes:
        first = self._tally.events + 1
        self._tally.events += len(events)
        return "".join([f'{event[:-1]},"id":{at}}}\n' for at, event in enumerate(events, first)]).encode()

    def _show(self, events: list[str], latest: Scored | None = None) -> None:
        if self._options.screen:
            # A terminal or a pipe that has gone must not end the job. Rich exits on a broken pipe.
            with suppress(OSError, SystemExit):
                self._options.screen.show(self._tally, [*map(json.loads, events)], self._all_notes(), latest)

    def _note(self, text: str) -> None:
        self._notes[text] = None

    def _all_notes(self) -> list[str]:
        locked = [
            f"{self._request.out / name} is open in another program. Its new lines are kept, and are written "
            "when it has been closed, or by the next --resume."
            for name in sorted(self.journal.locked)
        ]
        return [*self._notes, *self._feed.notes, *locked, *(self.sender.notes.copy() if self.sender else ())]

    def _blind(self, reason: str) -> None:
        with self._lock:
            if not self._tally.stalled:
                self._tally.stalled = reason
                self._commit(self._tally.events_now("blind", reason=reason))

    @property
    def _silence(self) -> float:
        return time.time() - max(self._tally.last_arrival, self._listening_since)

    def _check_feed(self) -> None:
        tally, limit = self._tally, self._options.stall
        if limit is None:
            step = self._request.saved.conventions.step if tally.is_dated else None
            # The longest wait may have been a stall itself.
            usual = sorted(self._waits)[-2] if len(self._waits) > 3 else step and max([step, *self._waits])
            limit = max(_STALL_WAITS * usual, _LEAST_STALL) if usual else _UNKNOWN_STALL
        if self._silence > limit:
            since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(tally.last_arrival))
            self._blind(f"The feed has stalled: no new row has come since {since}.")

    @contextmanager
    def _clock(self) -> Iterator[None]:
        """While the reader waits for rows, another thread watches the time."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_TICK):
                with self._lock:
                    try:
                        self._tick()
                    except (OSError, InputError) as error:
                        self._note(f"Could not bring the results up to date: {error}")

        (thread := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _tick(self) -> None:
        if not self._started:
            return
        self._show([])
        if self.journal.locked:
            self.journal.commit(self._tally)
        self._check_feed()
        if self._changed and time.monotonic() > self._refreshed + _REFRESH:
            self._changed, self._refreshed = False, time.monotonic()
            self._trends.save(self.journal.folder / _TRENDS)
            outcome = self._outcome()
            # Drawing would keep the next row waiting for a second.
            sections: list[Part] = [part for part in outcome.report.sections if not isinstance(part, Chart)]
            self._request.publish(
                self._folder, replace(outcome, report=replace(outcome.report, sections=sections))
            )

    def _outcome(self) -> Outcome:
        return build_outcome(
            self._request, self._tally, self._trends, self._all_notes(), self._has_every_column
        )

    def _finish(self) -> tuple[Report, int]:
        request, tally = self._request, self._tally
        if request.resume and not tally.unreported:
            self._check_feed()
        self._trends.save(self.journal.folder / _TRENDS)
        self.journal.commit(tally)
        outcome = self._outcome()
        provisional = {EPISODES: tally.headings.episode_lines(as_table(tally.open_episodes))}
        self.journal.close(replace(tally, unreported={}), provisional)
        report = request.publish(self._folder, outcome, None if self._standing else ALARMS)
        return report, tally.unreported.get("alarms", 0)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Or the tally could be ahead of the files, and the report would miss the last rows' episodes."""
    caught: list[int] = []
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]
    handlers = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
    if caught:
        raise KeyboardInterrupt
