"""faultbench predict"""

import time
from pathlib import Path
from typing import Annotated

import typer

from faultbench.cli import options


def predict(
    model: options.Model,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="New rows, or for a forecast the latest weeks; - is standard input."
        ),
    ],
    out: options.Out = None,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a forecast: times and the inputs known in advance."),
    ] = None,
    overrides: options.Overrides = None,
    replace: options.Replace = False,
) -> None:
    """Apply a saved regression or forecast model."""
    started = time.perf_counter()
    from faultbench.cli.summary import show_report
    from faultbench.prediction import session
    from faultbench.prediction.request import Request
    from faultbench.storage.model_file import load_model

    saved = load_model(model)
    source, out = options.source_and_out("predict", data, out)
    request = Request(saved, source, saved.spec_for_new_rows({}, overrides or []), out, plan, replace)
    show_report(session.predict(request, started), out)
