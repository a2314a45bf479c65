"""Apply a saved regression or forecast model to new rows."""

from dataclasses import replace
from pkgutil import resolve_name

from faultbench.apply.request import Request
from faultbench.config.kinds import KINDS
from faultbench.errors import InputError
from faultbench.report.document import Report

PREDICTIONS = "predictions.csv"


def predict(request: Request) -> Report:
    """The kind's predictor writes the lines, and they are published with its report."""
    kind = request.saved.kind
    if request.plan and not (
        kind == "forecast" and any(model.ensemble.known for model in request.saved.models.values())
    ):
        raise InputError("--plan is for a forecast model that was trained with `known` inputs. Leave it out.")
    with request.folder(PREDICTIONS) as folder:
        outcome = resolve_name(KINDS[kind].predictor)(request, folder.staging)
        return request.publish(
            folder, replace(outcome, summary={"kind": kind} | outcome.summary), PREDICTIONS
        )
