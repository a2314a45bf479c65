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
    settings: options.DatasetKeys = None,
    replace: options.Replace = False,
) -> None:
    """Apply a regression or forecast model to new rows."""
    started = time.perf_counter()
    from faultbench.apply.predict import predict as apply_model
    from faultbench.cli.saved_model import request_for
    from faultbench.cli.summary import show_report

    request = request_for(
        "predict", model, data, out, {}, settings, plan=plan, replace=replace, started=started
    )
    show_report(apply_model(request), request.out)
