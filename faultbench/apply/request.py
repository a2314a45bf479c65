"""What `monitor` and `predict` share: a saved model and a source of rows in, a results folder out."""

import hashlib
import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from faultbench.config.kinds import KINDS
from faultbench.config.loader import dataset_from_options
from faultbench.data.read.sources import source_name
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.kinds.experiment import Outcome
from faultbench.report.document import Report
from faultbench.report.files import PAGE, write_report
from faultbench.storage.model_file import SavedModel, load_model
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
    resume: bool = False
    chose_out: bool = True  # or else the folder is named after the source
    plan: Path | None = None
    started: float = field(default_factory=time.perf_counter)

    @property
    def source_name(self) -> str:
        return source_name(self.source)

    def rows(self, growing: bool = False) -> Rows:
        return Rows(
            self.source,
            self.spec,
            follow=self.follow,
            growing=growing,
            layouts=self.saved.layouts,
            conventions=self.saved.conventions,
        )

    def folder(self, *files: str) -> ResultsFolder:
        manifest = Manifest(command=KINDS[self.saved.kind].command, name="", fingerprint=str(time.time_ns()))
        return ResultsFolder(self.out, manifest, [*files, PAGE], self.replace, appended=files)

    def publish(self, folder: ResultsFolder, outcome: Outcome, lines: str | None = None) -> Report:
        """`lines` is the staged file with a line for each row. Returns the report as the user sees it."""
        cautions = [f"When this model was trained: {self.saved.caution}"] if self.saved.caution else []
        report = replace(
            outcome.report,
            title=f"{outcome.report.title}: {Path(self.source_name).name}, with {self.model_path}",
            notes=[*filter(None, [self.saved.outdated]), *cautions, *outcome.report.notes],
        )
        summary = write_report(
            folder.staging, report, outcome.summary | {"model": str(self.model_path)}, self.started
        )
        # Only the very same results are not worth a second copy.
        content = [report.title, summary | {"timing": None}, lines and digest_of(folder.staging / lines)]
        folder.commit(hashlib.sha256(repr(content).encode()).hexdigest())
        return replace(report, notes=[*report.notes, *folder.notes])


def request_for(
    command: str,
    model: Path,
    data: Path,
    out: Path | None,
    given: dict[str, Any],
    settings: list[str] | None,
    **others: Any,
) -> Request:
    """New rows are read as the training rows were, with the `given` dataset keys and --set on top."""
    saved = load_model(model)
    if (right := KINDS[saved.kind].command) != command:
        raise InputError(f"{model} holds a model of kind {saved.kind}. Apply it with `faultbench {right}`.")
    remembered = saved.dataset.model_dump(exclude_defaults=True)
    asked = dataset_from_options(given, settings or ()).model_dump(exclude_unset=True)
    if asked.keys() & (labellers := {"label", "label_columns", "faults_from_row", "events"}):
        remembered = {key: value for key, value in remembered.items() if key not in labellers}
    for key in ("by", "batch"):
        if asked.get(key) and not remembered.get(key):
            raise InputError(
                f"{model} was trained without dataset.{key}. Set it in the config, and run that."
            )
    source = None if str(data) == "-" else data
    others["chose_out"] = out is not None
    stem = re.sub(r"[*?]", "", source.name.partition(".")[0]) if source else "stdin"  # DATA may be a pattern
    out = out or Path("results", f"{command}_{stem}")
    return Request(model, saved, source, dataset_from_options(remembered | asked, ()), out, **others)
