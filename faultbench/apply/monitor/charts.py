"""The tables and charts of the report of `monitor`: machines, episodes, and the trends of their causes."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from faultbench.alarms.causes import SEPARATOR
from faultbench.apply.monitor import trends as at
from faultbench.apply.monitor.episodes import Episode
from faultbench.apply.monitor.tally import Tally
from faultbench.apply.monitor.trends import MAIN_EPISODES, Trace, Trends
from faultbench.apply.request import Request
from faultbench.arrays import Floats
from faultbench.report import plots, style
from faultbench.report.curves import curve_charts
from faultbench.report.document import (
    PAGE_AND_TERMINAL,
    Bars,
    Chart,
    Panel,
    Part,
    Place,
    Table,
    Trend,
    as_text,
)
from faultbench.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VARIABLES_DRAWN, _CONDITIONS_DRAWN, _MACHINES_DRAWN = 3, 2, 4
_EPISODES_PRINTED = 10
_GAP = 20  # usual steps, beyond which a line is broken


def _curves(request: Request, tally: Tally, trends: Trends) -> list[Chart]:
    if "" not in trends.records:
        return []
    points = trends.records[""].points
    odd = dict(zip(tally.streams[""].names, points[points[:, at.ALARM] > 0, at.VALUES :].T, strict=False))
    return curve_charts(request.saved.conventions, odd, "batches in alarm")


def sections_of(request: Request, tally: Tally, trends: Trends, summary: dict[str, Any]) -> list[Part]:
    sections: list[Part] = [*_curves(request, tally, trends)]
    machines = [line["by"] for line in summary.get("machines", [])] or [""]
    if "machines" in summary:
        frame = pd.DataFrame(summary["machines"]).drop(columns="limit").rename(columns=tally.headings.rows)
        caption = "Those in alarm now come first, then the blind and the stale."
        sections.append(Table("machines", "In order of concern", frame, caption, (*PAGE_AND_TERMINAL, "csv")))
    drawn = [by for by in machines if by in trends.records][:_MACHINES_DRAWN]
    given = request.spec.conditions[:_CONDITIONS_DRAWN]
    for by in drawn:
        stream, trace = tally.streams[by], trends.records[by]
        names = [stream.names[j] for j in np.argsort(-stream.contributions, kind="stable")[:_VARIABLES_DRAWN]]
        caption = "Drag across a chart to zoom, and double-click to go back. Alarms are shaded."
        if trace.points[:, at.FAULT].any():
            caption += " The bar on top marks labelled faults."
        title = f"The whole record of {by}" if by else "The whole record"
        sections.append(_trend(title, caption, tally, by, trace, names, given))
    sections += [_control_chart(tally, by, trends.records[by]) for by in drawn[:1]]
    if not summary["alarms"]:
        return sections
    sections += _episodes(tally, summary["episodes"])
    main = [*tally.open_episodes[:MAIN_EPISODES], *tally.main_episodes[:MAIN_EPISODES]]
    for start, episode in {episode["start"]: episode for episode in main}.items():
        if start in trends.episodes:
            sections.append(_episode(tally, episode, trends.episodes[start], given))
    return [*sections, *_contributions(summary["contributions"])]


def _episodes(tally: Tally, count: int) -> list[Table]:
    """The longest, in the order of their rows. The terminal has room for fewer rows and columns."""
    headings = tally.headings.episodes
    start, end = ("time", "end_time") if "time" in headings else ("start", "end")
    keys = ["by", start, end, "length", "peak", "novel", "fault", "cause", "actual", "expected"]

    def table(episodes: list[Episode], keys: list[str], caption: str, place: Place) -> Table:
        frame = pd.DataFrame(episodes).sort_values("start").replace(-np.inf, np.nan)
        frame = frame[[key for key in keys if key in headings and (key != "novel" or frame[key].any())]]
        title = "Alarm episodes" if len(frame) == count else f"The {len(frame)} longest alarm episodes"
        return Table("", title, frame.rename(columns=headings), caption, (place,))

    longest = tally.main_episodes
    caption = "Length is in rows. Actual and expected are values of the first cause, at its worst."
    if any(episode["novel"] for episode in longest):
        caption += " novel is 1 where the only sign was a reading far from normal."
    return [
        table(longest, keys, f"{caption} episodes.csv lists all.", "page"),
        table(longest[:_EPISODES_PRINTED], [key for key in keys if key not in (end, "peak")], "", "terminal"),
    ]


def _episode(tally: Tally, episode: Episode, trace: Trace, given: list[str]) -> Trend:
    names, limit = episode["cause"].split(SEPARATOR), tally.streams[episode["by"]].limit
    until = ", still in alarm at" if episode in tally.open_episodes else " to"
    title = f"{when_of(episode)}{until} {when_of(episode, 'end', 'end_time')}"
    caption = f"It lasted {counted(episode['length'], 'row')}."
    if np.isfinite(episode["peak"]):
        caption += f" The score peaked at {as_text(episode['peak'])}, against a limit of {as_text(limit)}."
    if np.isfinite([episode["actual"], episode["expected"]]).all():
        actual, expected = as_text(episode["actual"]), as_text(episode["expected"])
        caption += f" {names[0]} reached {actual}, where {expected} was expected."
    whose = " ".join(filter(None, [episode["by"], episode["fault"]])) or "Episode"
    return _trend(f"{whose}: {title}", caption, tally, episode["by"], trace, names, given)


def _axis(tally: Tally, trace: Trace) -> tuple[Floats, int]:
    """The points in order, and the column to draw them against: the time, unless it often goes back."""
    points = trace.points
    timed = points[~np.isnan(points[:, at.TIME])]
    steps_back = np.sum(np.diff(timed[:, at.TIME]) < 0)
    if tally.is_dated and 2 * len(timed) > len(points) and steps_back <= len(timed) / 20:
        return timed[np.argsort(timed[:, at.TIME], kind="stable")], at.TIME
    return points[np.argsort(points[:, at.ROW], kind="stable")], at.ROW


def _trend(
    title: str, caption: str, tally: Tally, by: str, trace: Trace, names: list[str], given: list[str]
) -> Trend:
    """The score, the variables `names` against their expected values, and the conditions `given`."""
    stream, (points, axis) = tally.streams[by], _axis(tally, trace)
    if len(steps := np.diff(points[:, axis])):
        gaps = np.flatnonzero(steps > _GAP * np.median(steps[steps > 0] if steps.any() else steps))
        blanks = np.full((len(gaps), points.shape[1]), np.nan)
        blanks[:, axis] = points[gaps, axis] + steps[gaps] / 2
        points = np.insert(points, gaps + 1, blanks, axis=0)
    panels = [Panel("score", points[:, at.SCORE], np.full(len(points), stream.limit), "limit")]
    for column in [stream.names.index(n) for n in dict.fromkeys([*names, *given]) if n in stream.names]:
        actual, expected = points[:, at.VALUES + column], points[:, at.VALUES + len(stream.names) + column]
        called = "expected" if tally.headings.expected else "mean in training"
        alone = stream.names[column] in given or np.isnan(expected).all()
        panels.append(Panel(stream.names[column], actual, None if alone else expected, called))
    if trace.stride > 1:
        caption += f" Each point is the worst of {trace.stride:,} rows."
    if axis == at.TIME and tally.zone is not None:
        caption += f" The axis is at UTC{tally.zone / 3600:+g}."
    alarm, fault = points[:, at.ALARM] > 0, points[:, at.FAULT] > 0
    return Trend(title, caption, points[:, axis], axis == at.TIME, panels, alarm, fault)


def _control_chart(tally: Tally, by: str, trace: Trace) -> Chart:
    """As a picture, for a mail or a slide."""
    points, axis = _axis(tally, trace.thinned(plots.MAX_POINTS))
    alarm, novel, fault = (points[:, column] > 0 for column in (at.ALARM, at.NOVEL, at.FAULT))
    draw = partial(
        plots.control_chart,
        rows=points[:, axis],
        score=points[:, at.SCORE],
        limit=tally.streams[by].limit,
        marks={"alarm": alarm & ~novel, "guard only": novel},
        faults=fault,
        is_time=axis == at.TIME,
    )
    return Chart("control_chart", "Control chart", draw, places=())


def _contributions(shares: dict[str, float]) -> list[Part]:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots(gridspec_kw={"left": 0.3})
        axes.barh(range(len(shares)), [100 * share for share in shares.values()], 0.65, color=style.FAULT)
        axes.set_yticks(range(len(shares)), [style.shortened(name) for name in shares], color=style.INK)
        axes.set(xlabel="mean share of an alarm, %", ylim=(len(shares) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)

    caption = "Where the alarms show. The root cause may lie upstream of these variables."
    picture = Chart("contributions", "", draw, height=1.1 + 0.25 * len(shares), places=())
    return [Bars("Contributions to the alarms", shares, caption=caption), picture] if shares else []


def when_of(episode: Episode, row: str = "start", time: str = "time") -> str:
    return episode[time] or f"row {episode[row]:,}"
