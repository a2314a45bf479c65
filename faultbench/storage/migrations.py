"""Model documents of released formats, rewritten as the current one. They give the same scores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from faultbench.models.one_class.scorers import Ellipsoid

Node = dict[str, Any]


def migrated(document: Node) -> Node:
    """A document as `read_archive` gives it. A damaged one may raise LookupError or TypeError."""
    if document["format"] != 1:
        return document
    model = _FROM_FORMAT_1.get(document["kind"], dict)(document["model"])
    return document | {
        "model": model,
        "outdated": _outdated(document["model"]) if document["kind"] == "detection" else None,
        "conventions": {"fractions": True},
    }  # it learnt 45% in a workbook as 0.45


def _outdated(model: Node) -> str:
    if model["pipeline"]["dynamics"]:
        flaw = "It watches only each row's change, so it can follow a lasting fault and go quiet."
    else:
        flaw = "One blank can stop it from judging a row, and today's default catches more faults."
    return f"This model is from 0.2.0, and scores as it did then. {flaw} Train it again."


def _detection(model: Node) -> Node:
    """Format 1 had a fixed slot for each step."""
    pipeline = dict(model["pipeline"])
    denoiser, dynamics = pipeline.pop("denoiser"), pipeline.pop("dynamics")
    if (scorer := pipeline["scorer"])["type"] == "ellipsoid":  # it had two matrices where one will do
        parts = (scorer[key] for key in ("kernel", "landmarks", "to_features", "whitening", "centre"))
        pipeline["scorer"] = vars(Ellipsoid.of(*parts))
    steps = [
        denoiser and denoiser | {"type": "denoiser"},
        _select(pipeline["selected"]),
        dynamics and dynamics | {"type": "autoregression"},
    ]
    return model | {"pipeline": pipeline | {"steps": _chain(*filter(None, steps))}}


def _isolation(model: Node) -> Node:
    """Format 1 had one block of signals, one classifier, and other names for the scaler and the margins."""
    signals, windows = model["features"]["signals"], model["features"]["windows"]
    scaler = signals["scaler"] | {"type": "scaler", "keeps_blanks": True}
    relations = [
        _chain(_select(signals["related"]), relation | {"type": "autoregression", "called": called})
        for relation, called in zip(signals["relations"], ("residual", "innovation"), strict=False)
    ]
    models = [one | {"type": "rbf_residual"} for one in signals["models"]]
    residuals = _chain(
        _side_by_side(
            {"type": "differences", "pairs": signals["pairs"]},
            _chain(scaler, _side_by_side(*models, *relations)),
        ),
        {"type": "standardise", "centre": signals["centre"], "spread": signals["spread"]},
    )
    counted = signals["related"] if windows else np.empty(0, np.int64)
    sizes = {"windows": windows, "levels": len(signals["levels"]), "counted": len(counted)}
    features = _chain(
        _side_by_side(_chain(scaler, _select(signals["levels"])), residuals, _select(counted)),
        {"type": "window_statistics", **sizes},
    )
    blend = {"members": [{"name": "classifier", "model": model["classifier"], "readings": None}]}
    renamed = {"scaler": model["gauge"], "margins": model["leads"]}
    return model | renamed | {"features": features, "classifier": blend}


def _forecast(model: Node) -> Node:
    """Format 1 had one set of weights for all leads, and took UTC offsets and running totals as written."""
    ensemble, unplanned = (
        part and part | {"weights": np.array([part["weights"]], float)}
        for part in (model["committee"], model["unplanned"])
    )
    meter = {"may_differ": False, "stamps_hold_for": [False]}
    clock = model["clock"] | {"reads_offsets": False}
    return model | {"ensemble": ensemble, "unplanned": unplanned, "meter": meter, "clock": clock}


def _select(columns: np.ndarray) -> Node:
    return {"type": "select", "columns": columns}


def _chain(*steps: Node) -> Node:
    return {"type": "chain", "steps": steps}


def _side_by_side(*steps: Node) -> Node:
    return {"type": "side_by_side", "steps": steps}


_FROM_FORMAT_1: dict[str, Callable[[Node], Node]] = {
    "detection": _detection,
    "isolation": _isolation,
    "forecast": _forecast,
}
