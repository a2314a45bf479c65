"""One use of `monitor`: a model and a source of rows in, a results folder out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.datasets.names import require_columns
from faultbench.datasets.sources import source_name
from faultbench.datasets.spec import DatasetSpec
from faultbench.datasets.stream import open_rows
from faultbench.errors import InputError
from faultbench.evaluation.naming import NamingTally
from faultbench.monitoring.files import ALARMS, EPISODES, LineFiles
from faultbench.monitoring.stream import Judged, Monitor
from faultbench.monitoring.tally import Tally
from faultbench.report.document import Report
from faultbench.report.files import PAGE, write_report
from faultbench.storage.model_file import SavedModel
from faultbench.storage.results_folder import Manifest, ResultsFolder, digest_of
from faultbench.verdicts import Watcher

OnBlock = Callable[[Judged, pa.Table, Tally, list[str]], None]  # with the episodes begun, and all notes


@dataclass(frozen=True)
class Request:
    saved: SavedModel
    source: Path | None  # None is standard input
    spec: DatasetSpec
    out: Path
    follow: bool = False
    replace: bool = False
    asked_for: tuple[str, ...] = ()  # columns named on the command line, which must be there


def monitor(request: Request, started: float, on_block: OnBlock | None = None) -> tuple[Report, int]:
    """The report and the number of alarms. When following, Ctrl-C is the usual way to finish."""
    model: Watcher = request.saved.model
    if not isinstance(model, Watcher):
        raise InputError(f"That is a {request.saved.kind} model; apply it with `faultbench predict`.")
    # Once glibc has freed one large block, it reuses the memory of smaller ones instead of mapping it afresh.
    np.empty(30 * 2**20, np.uint8)
    source = source_name(request.source)
    manifest = Manifest(command="monitor", name="", fingerprint=str(time.time_ns()))
    with ResultsFolder(request.out, manifest, [ALARMS, EPISODES, PAGE], request.replace) as folder:
        rows = open_rows(request.source, request.spec, follow=request.follow)
        require_columns(request.asked_for, rows.columns, source)
        finished = bool(request.source and request.source.is_file() and not request.follow)
        stream = Monitor(model, request.spec, rows, source, request.follow, finished)
        names_faults = request.saved.kind == "isolation"
        files = LineFiles(folder.staging, model.names, stream.time_column, names_faults)
        scored = names_faults and stream.has_label_column
        naming = NamingTally(request.spec.normal or [], ordered=model.memory > 0) if scored else None
        if request.follow:
            folder.go_live()
            files.folder = folder.path
        tally, held_back = Tally(model.names, files, stream.labelled, naming), []
        try:
            for block in stream:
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
            raise InputError(f"{source} has no rows of data.")
        notes = stream.notes + (stream.closing_notes() if tally.rows else [])
        report = tally.report(f"Monitoring: {Path(source).name}", notes)
        write_report(folder.staging, report, tally.summary() | {"guard": stream.guarded}, started)
        if not request.follow:  # the same verdicts again are not worth a second copy
            manifest.fingerprint = digest_of(folder.staging / ALARMS)
        folder.commit()
    return replace(report, notes=[*report.notes, *folder.notes]), tally.alarms
