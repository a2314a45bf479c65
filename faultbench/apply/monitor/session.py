"""One use of `monitor`: read, judge, write the lines as they come, and report."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import pyarrow as pa

from faultbench.alarms.result import Monitor
from faultbench.apply.monitor.report import build_report
from faultbench.apply.monitor.stream import ScoredBlock, ScoredStream
from faultbench.apply.monitor.tally import ALARMS, EPISODES, LineFiles, Tally
from faultbench.apply.request import Request
from faultbench.data.names import require_columns
from faultbench.errors import InputError
from faultbench.evaluation.alarms import AlarmScorer, NamingScorer
from faultbench.kinds.experiment import Outcome
from faultbench.report.document import Report

OnBlock = Callable[[ScoredBlock, pa.Table, Tally, list[str]], None]  # with the episodes begun, and all notes


def monitor(request: Request, label: str | None, on_block: OnBlock | None = None) -> tuple[Report, int]:
    """The report and the number of alarms. When following, Ctrl-C is the usual way to finish.

    `label` was named on the command line, so unlike the training file's it must be there.
    """
    model: Monitor = request.saved.model
    with request.folder(ALARMS, EPISODES) as folder:
        rows = request.rows()
        require_columns([label] if label else [], rows.columns, request.source_name)
        stream = ScoredStream(request, rows)
        files = LineFiles(folder.staging, model.names, rows.time_column, bool(model.labels))
        scorer, naming = AlarmScorer() if rows.tells_faults else None, None
        if model.labels and rows.label_columns:
            naming = NamingScorer(request.spec.normal or [], model.memory > 0, model.labels)
        if request.follow:
            folder.go_live()
            files.folder = folder.path
        tally, held_back = Tally(model, files, scorer, naming), []
        try:
            for block in stream:
                with _interrupts_deferred() if request.follow else nullcontext():
                    if stream.reordered:
                        held_back.append(block)
                    else:
                        files.add_rows(block)
                    begun = tally.add(block)
                    if on_block:
                        on_block(block, begun, tally, stream.notes)
        except KeyboardInterrupt:
            if not request.follow:
                raise
        if held_back:
            files.add_reordered_rows(held_back)
        tally.close()
        if not tally.rows and not request.follow:
            raise InputError(f"{request.source_name} has no rows of data.")
        report = build_report(tally, stream.notes + (stream.closing_notes() if tally.rows else []))
        outcome = Outcome(tally.summary() | {"guard": stream.has_every_column}, report)
        return request.publish(folder, outcome, ALARMS), tally.alarms


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Or rows could be in alarms.csv and yet missing from the episodes and the report."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
    if caught:
        raise KeyboardInterrupt
