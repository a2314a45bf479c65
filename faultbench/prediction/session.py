"""One use of `predict`: a model and rows in, a results folder out."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from faultbench.errors import InputError
from faultbench.prediction.request import PREDICTIONS, Request
from faultbench.report.document import Report
from faultbench.report.files import PAGE, write_report
from faultbench.storage.results_folder import Manifest, ResultsFolder, digest_of

_PREDICTORS = {
    "regression": "faultbench.prediction.each_row:predict_rows",
    "forecast": "faultbench.prediction.ahead:predict_ahead",
}


def predict(request: Request, started: float) -> Report:
    kind = request.saved.kind
    if kind not in _PREDICTORS:
        raise InputError(f"That model is of kind {kind}; apply it with `faultbench monitor`.")
    if request.plan and not (kind == "forecast" and request.saved.model.committee.known):
        raise InputError("--plan is for a forecast model that was trained with `known` inputs. Leave it out.")
    manifest = Manifest(command="predict", name="", fingerprint="")
    with ResultsFolder(request.out, manifest, [PREDICTIONS, PAGE], request.replace) as folder:
        outcome = resolve_name(_PREDICTORS[kind])(request, folder.staging)
        report = replace(outcome.report, title=f"{outcome.report.title}: {Path(request.source_name).name}")
        write_report(folder.staging, report, {"kind": kind} | outcome.summary, started)
        manifest.fingerprint = digest_of(folder.staging / PREDICTIONS)
        folder.commit()
    return replace(report, notes=[*report.notes, *folder.notes])
