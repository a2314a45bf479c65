"""faultbench monitor"""

import re
import time
from dataclasses import replace as changed
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench.cli import options
from faultbench.errors import InputError

if TYPE_CHECKING:
    from faultbench.storage.model_file import SavedModel

_ALARM_STATUS = 3


def monitor(
    model: options.Model,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A table of new rows, or - for standard input.")
    ],
    out: options.Out = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading as DATA grows, until Ctrl-C.")
    ] = False,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Labels to score the alarms by.")
    ] = None,
    normal: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="The label of normal rows.")
    ] = None,
    faults_from_row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In place of labels: rows from N on are faults.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="K/N", help="Alarm when K of the last N rows do.")
    ] = None,
    fail_on_alarm: Annotated[bool, typer.Option("--fail-on-alarm", help="Exit with 3 on any alarm.")] = False,
    overrides: options.Overrides = None,
    replace: options.Replace = False,
) -> None:
    """Judge new rows with a saved model, and name the cause of each alarm."""
    started = time.perf_counter()
    from faultbench.cli.live_chart import LiveChart
    from faultbench.cli.summary import show_report
    from faultbench.monitoring import session
    from faultbench.storage.model_file import load_model

    saved = _with_rule(load_model(model), rule)
    given = {"label": label, "normal": normal, "faults_from_row": faults_from_row}
    spec = saved.spec_for_new_rows({key: value for key, value in given.items() if value}, overrides or [])
    if label and not spec.normal and saved.kind != "isolation":  # which may have no normal class
        raise InputError("--label needs --normal, the label of the normal rows.")
    source, out = options.source_and_out("monitor", data, out)
    request = session.Request(saved, source, spec, out, follow, replace, (label,) if label else ())
    if follow:
        with LiveChart() as chart:
            report, alarms = session.monitor(request, started, chart.show)
        show_report(report, out, chart.notes_said)
    else:
        report, alarms = session.monitor(request, started)
        show_report(report, out)
    if alarms and fail_on_alarm:
        raise typer.Exit(_ALARM_STATUS)


def _with_rule(saved: "SavedModel", rule: str | None) -> "SavedModel":
    from faultbench.verdicts import AlarmRule

    if rule is None or not hasattr(saved.model, "rule"):
        return saved
    parts = re.fullmatch(r"(\d{1,5})\s*(?:/|-?of-?)\s*(\d{1,5})", rule.strip())
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise InputError(f"--rule {rule}: write K/N with K from 1 to N, such as 3/5.")
    return changed(saved, model=changed(saved.model, rule=AlarmRule(int(parts[1]), int(parts[2]))))
