"""What `monitor` and `predict` share: a saved model and a source of rows in, a results folder out."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from faultbench.config.kinds import KINDS
from faultbench.data.read.sources import source_name
from faultbench.data.read.table import Table
from faultbench.data.rows import Rows, open_rows
from faultbench.data.spec import DatasetSpec
from faultbench.kinds.experiment import Outcome
from faultbench.report.document import Report
from faultbench.report.files import PAGE, write_report
from faultbench.storage.model_file import SavedModel
from faultbench.storage.results_folder import Manifest, ResultsFolder, digest_of


@dataclass(frozen=True)
class Request:
    model_path: Path
    saved: SavedModel
    source: Path | None  # None is standard input
    spec: DatasetSpec
    out: Path
    replace: bool = False
    follow: bool = False
    plan: Path | None = None
    part: Table | None = None  # of the source: the rows of one value of dataset.by
    started: float = field(default_factory=time.perf_counter)

    @property
    def source_name(self) -> str:
        return source_name(self.source)

    def rows(self) -> Rows:
        return open_rows(
            self.source,
            self.spec,
            follow=self.follow,
            layouts=self.saved.layouts,
            conventions=self.saved.conventions,
            part=self.part,
        )

    def folder(self, *files: str) -> ResultsFolder:
        manifest = Manifest(command=KINDS[self.saved.kind].command, name="", fingerprint=str(time.time_ns()))
        return ResultsFolder(self.out, manifest, [*files, PAGE], self.replace)

    def publish(self, folder: ResultsFolder, outcome: Outcome, lines: str) -> Report:
        """`lines` is the file with a line for each row. Return the report as the user should see it."""
        cautions = [f"When this model was trained: {self.saved.caution}"] if self.saved.caution else []
        report = replace(
            outcome.report,
            title=f"{outcome.report.title}: {Path(self.source_name).name}, with {self.model_path}",
            notes=[*cautions, *outcome.report.notes],
        )
        write_report(folder.staging, report, outcome.summary | {"model": str(self.model_path)}, self.started)
        # The same lines again are not worth a second copy.
        folder.commit(None if self.follow else digest_of(folder.staging / lines))
        return replace(report, notes=[*report.notes, *folder.notes])
