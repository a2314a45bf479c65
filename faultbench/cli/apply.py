"""faultbench monitor and predict: the commands that apply a saved model to new rows."""

import ctypes
import re
import sys
import time
from contextlib import nullcontext
from dataclasses import replace as changed
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench.cli import options
from faultbench.cli.console import show_report
from faultbench.errors import InputError

if TYPE_CHECKING:
    from faultbench.storage.model_file import SavedModel

_STATUS = {"alarm": 3, "blind": 4, "stale": 5, "ok": 0}


def monitor(
    model: options.Model,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="New rows; - is standard input.")],
    out: options.Out = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading as DATA grows, until Ctrl-C.")
    ] = False,
    label: options.Label = None,
    normal: options.Normal = None,
    faults_from_row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In place of --label: rows from N on are faults.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="K/N", help="Alarm when K of the last N rows do.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last row judged into that folder.")
    ] = False,
    on_event: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run it for each event, with JSON on its input.")
    ] = None,
    stall: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Blind after so long without a row, such as 30min.")
    ] = None,
    fail_on_alarm: Annotated[
        bool,
        typer.Option("--fail-on-alarm", help="Exit with 3 on an alarm, else 4 if blind, else 5 if stale."),
    ] = False,
    settings: options.DatasetKeys = None,
    replace: options.Replace = False,
) -> None:
    """Apply a detection or isolation model to new rows."""
    started = time.perf_counter()
    from faultbench.apply.monitor import session
    from faultbench.apply.request import request_for
    from faultbench.cli.live_chart import LiveChart
    from faultbench.data.spec import seconds_in

    given = {"label": label, "normal": normal, "faults_from_row": faults_from_row}
    _keep_freed_memory()
    request = request_for(
        "monitor",
        model,
        data,
        out,
        given,
        settings,
        follow=follow,
        resume=resume,
        replace=replace,
        started=started,
    )
    request = changed(request, saved=_with_rule(request.saved, rule))
    if label and not request.spec.normal and request.saved.model.has_normal:
        raise InputError("--label needs --normal, the label of the normal rows.")
    try:
        seconds = None if stall is None else seconds_in(stall)
    except ValueError as error:
        raise InputError(f"--stall: {error}.") from None
    with LiveChart() if follow else nullcontext() as chart:
        report, alarms = session.monitor(request, session.Options(label, on_event, seconds, chart))
    show_report(report, request.out, chart.notes_said if chart else ())
    if fail_on_alarm and report.health:
        raise typer.Exit(_STATUS["alarm" if alarms else report.health.status])


def _with_rule(saved: "SavedModel", rule: str | None) -> "SavedModel":
    from faultbench.alarms.result import AlarmRule

    if rule is None:
        return saved
    parts = re.fullmatch(r"(\d{1,5})\s*(?:/|-?of-?)\s*(\d{1,5})", rule.strip())
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise InputError(f"--rule {rule}: write K/N with K from 1 to N, such as 3/5.")
    ruled = {
        by: changed(model, rule=AlarmRule(int(parts[1]), int(parts[2]))) for by, model in saved.models.items()
    }
    return saved.with_model(ruled if saved.by else ruled[""])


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
    fail_on_alarm: Annotated[
        bool, typer.Option("--fail-on-alarm", help="Exit with 4 if blind, else 5 if stale.")
    ] = False,
    settings: options.DatasetKeys = None,
    replace: options.Replace = False,
) -> None:
    """Apply a regression or forecast model to new rows."""
    started = time.perf_counter()
    from faultbench.apply.predict import predict as apply_model
    from faultbench.apply.request import request_for

    _keep_freed_memory()
    request = request_for(
        "predict", model, data, out, {}, settings, plan=plan, replace=replace, started=started
    )
    report = apply_model(request)
    show_report(report, request.out)
    if fail_on_alarm and report.health:
        raise typer.Exit(_STATUS[report.health.status])


def _keep_freed_memory() -> None:
    """glibc would hand each block's arrays back, and faulting them in again takes a sixth of `monitor`."""
    top_pad, mmap_threshold = -2, -3  # from malloc.h
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(mmap_threshold, 32 * 2**20)
        mallopt(top_pad, 64 * 2**20)
