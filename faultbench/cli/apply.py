"""faultbench monitor and predict: the commands that apply a saved model to new rows."""

import re
import time
from dataclasses import replace as changed
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench.cli import options
from faultbench.cli.console import show_report
from faultbench.errors import InputError

if TYPE_CHECKING:
    from faultbench.storage.model_file import SavedModel

_ALARM_STATUS = 3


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
    fail_on_alarm: Annotated[bool, typer.Option("--fail-on-alarm", help="Exit with 3 on any alarm.")] = False,
    settings: options.DatasetKeys = None,
    replace: options.Replace = False,
) -> None:
    """Apply a detection or isolation model to new rows."""
    started = time.perf_counter()
    from faultbench.apply.monitor import session
    from faultbench.cli.live_chart import LiveChart
    from faultbench.cli.saved_model import request_for

    given = {"label": label, "normal": normal, "faults_from_row": faults_from_row}
    request = request_for(
        "monitor", model, data, out, given, settings, follow=follow, replace=replace, started=started
    )
    request = changed(request, saved=_with_rule(request.saved, rule))
    if label and not request.spec.normal and request.saved.model.has_normal:
        raise InputError("--label needs --normal, the label of the normal rows.")
    if follow:
        with LiveChart() as chart:
            report, alarms = session.monitor(request, label, chart.show)
        show_report(report, request.out, chart.notes_said)
    else:
        report, alarms = session.monitor(request, label)
        show_report(report, request.out)
    if alarms and fail_on_alarm:
        raise typer.Exit(_ALARM_STATUS)


def _with_rule(saved: "SavedModel", rule: str | None) -> "SavedModel":
    from faultbench.alarms.result import AlarmRule

    if rule is None:
        return saved
    parts = re.fullmatch(r"(\d{1,5})\s*(?:/|-?of-?)\s*(\d{1,5})", rule.strip())
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise InputError(f"--rule {rule}: write K/N with K from 1 to N, such as 3/5.")
    return changed(saved, model=changed(saved.model, rule=AlarmRule(int(parts[1]), int(parts[2]))))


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

    request = request_for(
        "predict", model, data, out, {}, settings, plan=plan, replace=replace, started=started
    )
    show_report(apply_model(request), request.out)
