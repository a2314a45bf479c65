"""The report of `monitor`, and its result.json."""

from collections import Counter
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.apply.health import BLIND_ROWS, unjudged_reasons, verdict
from faultbench.apply.monitor import trends as at
from faultbench.apply.monitor.episodes import Episode
from faultbench.apply.monitor.tally import Stream, Tally
from faultbench.apply.monitor.trends import MAIN_EPISODES, Trace, Trends
from faultbench.apply.request import Request
from faultbench.arrays import Floats
from faultbench.data.names import match_columns
from faultbench.kinds.experiment import Outcome
from faultbench.report import plots, style
from faultbench.report.curves import curve_charts
from faultbench.report.document import (
    PAGE_AND_TERMINAL,
    Bars,
    Chart,
    Panel,
    Part,
    Report,
    Table,
    Trend,
    Verdict,
    as_text,
)
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEARLY_ALL, _ENOUGH_ROWS = 0.9, 20
_VARIABLES_SHOWN, _VARIABLES_DRAWN, _MACHINES_DRAWN = 10, 3, 4
_GAP = 20  # usual steps, beyond which a line is broken
_WEEK = 7 * 86_400


def build_outcome(request: Request, tally: Tally, trends: Trends, notes: list[str], guard: bool) -> Outcome:
    """`guard` says that DATA has every column of the model."""
    summary = _summary(request, tally)
    summary["guard"] = guard
    rows, naming = summary["rows"], summary.get("naming")
    judged = rows - summary["not_judged"] - summary["idle"]
    tables: list[Part] = naming_sections(naming, "these rows") if naming else []
    if request.saved.model.has_normal:
        answer = _alarm_sentences(tally, summary, judged)
        figures = {"Alarms": f"{summary['alarms']:,}", "Episodes": f"{summary['episodes']:,}"}
        sections = [*_curves(request, tally, trends), *_sections(tally, trends, summary), *tables]
    else:  # plain classification, where every row "alarms"
        answer, figures = [f"Named {counted(judged, 'row')}: {_names(tally) or 'none'}."], {}
        names: dict[str, float] = dict(Counter(tally.named).most_common(40))
        sections = [Bars("Rows given each name", names, "{:,}"), *tables] if names else tables
    if request.resume and (new := summary["new"])["rows"] < rows:
        answer.append(
            f"Since the last run: {counted(new['rows'], 'new row')}, with {counted(new['alarms'], 'alarm')}."
        )
    if summary["dead_tags"] and judged:
        answer.append(
            f"No reading from {listed(summary['dead_tags'])} in the latest rows; a fault there cannot show."
        )
    if summary["not_judged"]:
        lack = "a value that the model needs" + (
            ", or of a model" if request.saved.by and "" in tally.streams else ""
        )
        answer.append(f"Not judged, for lack of {lack}: {counted(summary['not_judged'], 'row')}.")
    if summary["idle"]:
        answer.append(f"Idle, by `running`, and so not judged: {counted(summary['idle'], 'row')}.")
    if naming and naming["accuracy"] is not None:
        answer += [
            f"{naming['accuracy']:.1%} of the labelled rows are named correctly.",
            *naming_sentences(naming),
        ]
    elif tally.scorer:
        answer += _against_labels(summary["against_labels"])
    figures = {"Rows": f"{rows:,}", **figures, "Not judged": f"{summary['not_judged']:,}"}
    notes = [*notes, *_closing_notes(request, tally, summary)]
    return Outcome(summary, Report("Monitoring", answer, figures, sections, notes, _health(tally)))


def _summary(request: Request, tally: Tally) -> dict[str, Any]:
    counts = {
        key: tally.total(key)
        for key in ("rows", "not_judged", "idle", "alarms", "novel", "stuck", "episodes")
    }
    step = request.saved.conventions.step if tally.is_dated and not request.spec.batch else None
    weeks = step and (counts["rows"] - counts["not_judged"] - counts["idle"]) * step / _WEEK
    shares = Counter[str]()
    for stream in tally.streams.values():
        shares.update(
            {
                name: part / counts["alarms"]
                for name, part in zip(stream.names, stream.contributions.tolist(), strict=True)
                if part > 0
            }
        )
    labelled = tally.scorer and tally.scorer.summary()
    dead = (
        compress(stream.names, stream.dead >= min(BLIND_ROWS, stream.counts["rows"]))
        for stream in tally.streams.values()
    )
    summary = {
        "kind": "monitor",
        **counts,
        "episodes_a_week": counts["episodes"] / weeks if weeks else None,
        "new": {key: tally.unreported.get(key, 0) for key in ("rows", "alarms")},
        "limit": next((stream.limit for stream in tally.streams.values() if not request.saved.by), None),
        "contributions": dict(shares.most_common(_VARIABLES_SHOWN)),
        "dead_tags": list(dict.fromkeys(name for names in dead for name in names)),
        "against_labels": labelled
        and labelled | {"false_episodes_a_week": labelled["false_episodes"] / weeks if weeks else None},
    }
    optional = {
        "faults_named": dict(Counter(tally.named).most_common()),
        "naming": tally.naming and tally.naming.summary(),
        "machines": request.saved.by and _machines(tally),
    }
    return summary | {key: value for key, value in optional.items() if value}


def _health(tally: Tally) -> Verdict:
    def of(by: str, reason: str) -> str:
        return f"{by}: {reason}" if by else reason

    new = Counter(tally.unreported)
    blind = [*filter(None, [tally.stalled])]
    blind += [of(by, stream.health.blind) for by, stream in tally.streams.items() if stream.health.blind]
    blind += unjudged_reasons(new["not_judged"], new["rows"] - new["idle"])
    return verdict(
        blind, [of(by, why) for by, stream in tally.streams.items() for why in stream.health.stale.values()]
    )


def _machines(tally: Tally) -> list[dict[str, Any]]:
    """In order of concern: in alarm now, then blind, then stale; and then by their share of alarms."""
    order, lines = ["alarm", "blind", "stale", "ok"], []
    for by, stream in tally.streams.items():
        if by:
            health, counts = stream.health, stream.counts
            now = (
                "alarm"
                if stream.episodes.open
                else "blind"
                if health.blind
                else "stale"
                if health.stale
                else "ok"
            )
            line = {
                "by": by,
                "now": now,
                **{key: counts[key] for key in ("rows", "not_judged", "alarms", "episodes")},
            }
            lines.append(
                line
                | {
                    "limit": stream.limit,
                    "cause": SEPARATOR.join(_leading(stream)) if counts["alarms"] else None,
                }
            )
    return sorted(
        lines, key=lambda line: (order.index(line["now"]), -line["alarms"] / line["rows"], line["by"])
    )


def _leading(stream: Stream) -> list[str]:
    return causes(stream.contributions[None], stream.names)[0].as_py().split(SEPARATOR)


def _alarm_sentences(tally: Tally, summary: dict[str, Any], judged: int) -> list[str]:
    alarms, rows = summary["alarms"], counted(judged, "row")
    if not alarms:
        return [f"No alarms in {rows}." if judged else "No row could be judged."]
    pace = summary["episodes_a_week"]
    weekly = f", or {pace:.2g} a week" if pace and pace < min(summary["episodes"], 100) else ""
    sentences = [f"{alarms:,} of {rows} alarm, in {counted(summary['episodes'], 'episode')}{weekly}."]
    if tally.named:
        sentences.append(f"Faults named: {_names(tally)}.")
    if machines := [line for line in summary.get("machines", []) if line["alarms"]]:
        sentences.append(
            f"Look first at {machines[0]['by']}: {listed(machines[0]['cause'].split(SEPARATOR))}."
        )
    else:
        sentences.append(f"Look first at {listed(_leading(tally.streams['']))}.")
    if still := [
        " ".join([*filter(None, [one["by"]]), f"since {_when(one)}"]) for one in tally.open_episodes
    ]:
        sentences.append(f"Still in alarm: {listed(still, 4)}.")
    if alarms >= max(_NEARLY_ALL * judged, _ENOUGH_ROWS):
        sentences.append(
            "That is nearly every row. Unless a fault was there all along, the plant is at an operating "
            "point that training never saw, or a unit has changed. If these rows are normal, add some of "
            "them with `faultbench retrain`."
        )
    if summary["stuck"]:
        sentences.append(f"On {counted(summary['stuck'], 'row')} a sensor was stuck.")
    if (novel := summary["novel"]) > summary["stuck"]:
        sentences.append(
            f"On {counted(novel, 'row')} only the guard over all variables fired, which may be a new "
            "kind of fault."
        )
    return sentences


def _when(episode: Episode, row: str = "start", time: str = "time") -> str:
    return episode[time] or f"row {episode[row]:,}"


def _names(tally: Tally) -> str:
    return listed(
        (f"{name} ({counted(rows, 'row')})" for name, rows in Counter(tally.named).most_common()), 6
    )


def _against_labels(scores: dict[str, Any]) -> list[str]:
    sentences = []
    if scores["normal_rows"]:
        false = (
            f", with {counted(scores['false_episodes'], 'false episode')}" if scores["false_episodes"] else ""
        )
        sentences.append(
            f"False alarms on {scores['false_alarm_rate']:.1%} of "
            f"{counted(scores['normal_rows'], 'normal row')}{false}."
        )
    if scores["fault_rows"]:
        text = (
            f"Detection rate {scores['detection_rate']:.1%} of {counted(scores['fault_rows'], 'fault row')}; "
        )
        episodes = counted(scores["fault_episodes"], "fault episode")
        text += f"{scores['episodes_detected']:,} of {episodes} detected"
        delay = scores["mean_delay_rows"]
        sentences.append(text + ("." if delay is None else f", with a mean delay of {delay:.1f} rows."))
    return sentences


def _closing_notes(request: Request, tally: Tally, summary: dict[str, Any]) -> list[str]:
    """What is known only after the last row."""
    notes, source, never, gappy = [], request.source_name, dict[str, None](), Counter[str]()
    present = match_columns(
        [name for stream in tally.streams.values() for name in stream.names], tally.position.columns
    )
    for by, model in request.saved.models.items():
        if (stream := tally.streams.get(by)) and (active := stream.counts["rows"] - stream.counts["idle"]):
            blanks = dict(zip(stream.names, stream.blanks.tolist(), strict=True))
            never |= dict.fromkeys(name for name in blanks if blanks[name] == active and name in present)
            gappy += Counter(
                {
                    name: blanks[name]
                    for column in model.optional
                    if (name := model.names[column]) in model.required
                }
            )
    if never:
        notes.append(f"{source} has no number in {listed(never)}, so no fault can show there.")
    if gappy:
        lacking = listed(f"{name} ({counted(rows, 'row')})" for name, rows in gappy.items())
        notes.append(f"Judged without {lacking}. A fault that shows only there is missed in those rows.")
    scores = summary["against_labels"]
    if (
        scores
        and scores["fault_rows"]
        and not scores["normal_rows"]
        and request.spec.normal
        and not summary["not_judged"]
    ):
        notes.append(
            f"No row of {source} is labelled {listed(request.spec.normal)}, so all count as faults. If "
            "normal rows have another label there, give it with --normal."
        )
    return notes


def _curves(request: Request, tally: Tally, trends: Trends) -> list[Chart]:
    if "" not in trends.records:
        return []
    points = trends.records[""].points
    odd = dict(zip(tally.streams[""].names, points[points[:, at.ALARM] > 0, at.VALUES :].T, strict=False))
    return curve_charts(request.saved.conventions, odd, "batches in alarm")


def _sections(tally: Tally, trends: Trends, summary: dict[str, Any]) -> list[Part]:
    sections: list[Part] = []
    machines = [line["by"] for line in summary.get("machines", [])] or [""]
    if "machines" in summary:
        frame = pd.DataFrame(summary["machines"]).drop(columns="limit").rename(columns=tally.headings.rows)
        caption = "Those in alarm now come first, then the blind and the stale."
        sections.append(Table("machines", "In order of concern", frame, caption, (*PAGE_AND_TERMINAL, "csv")))
    drawn = [by for by in machines if by in trends.records][:_MACHINES_DRAWN]
    for by in drawn:
        stream, trace = tally.streams[by], trends.records[by]
        names = [stream.names[j] for j in np.argsort(-stream.contributions, kind="stable")[:_VARIABLES_DRAWN]]
        caption = "Drag across a chart to zoom, and double-click to go back. Alarms are shaded."
        if trace.points[:, at.FAULT].any():
            caption += " The bar on top marks labelled faults."
        sections.append(
            _trend(
                f"The whole record of {by}" if by else "The whole record", caption, tally, by, trace, names
            )
        )
    sections += [_control_chart(tally, by, trends.records[by]) for by in drawn[:1]]
    if not summary["alarms"]:
        return sections
    sections += _episodes(tally, summary["episodes"])
    main = [*tally.open_episodes[:MAIN_EPISODES], *tally.main_episodes[:MAIN_EPISODES]]
    for start, episode in {episode["start"]: episode for episode in main}.items():
        if start in trends.episodes:
            sections.append(_episode(tally, episode, trends.episodes[start]))
    return [*sections, *_contributions(summary["contributions"])]


def _episodes(tally: Tally, count: int) -> list[Table]:
    headings = tally.headings.episodes
    frame = pd.DataFrame(tally.main_episodes).sort_values("start").replace(-np.inf, np.nan)
    when = ("time", "end_time") if "time" in headings else ("start", "end")
    keys = ("by", *when, "length", "peak", "novel", "fault", "cause", "actual", "expected")
    frame = frame[[key for key in keys if key in headings and (key != "novel" or frame[key].any())]]
    title = "Alarm episodes" if len(frame) == count else f"The {len(frame)} longest alarm episodes"
    caption = "Length is in rows. Actual and expected are the first cause's, at the peak of the score."
    if "novel" in frame:
        caption += " novel is 1 where only the guard fired."
    narrow = frame.drop(columns=[when[1], "peak"])
    return [
        Table("", title, frame.rename(columns=headings), f"{caption} episodes.csv lists all.", ("page",)),
        Table("", title, narrow.rename(columns=headings), places=("terminal",)),
    ]


def _episode(tally: Tally, episode: Episode, trace: Trace) -> Trend:
    names, limit = episode["cause"].split(SEPARATOR), tally.streams[episode["by"]].limit
    end = "still in alarm at" if episode in tally.open_episodes else "to"
    title = f"{_when(episode)}, {end} {_when(episode, 'end', 'end_time')}".replace(", to ", " to ")
    caption = f"It lasted {counted(episode['length'], 'row')}."
    if np.isfinite(episode["peak"]):
        caption += f" The score peaked at {as_text(episode['peak'])}, against a limit of {as_text(limit)}."
    if np.isfinite([episode["actual"], episode["expected"]]).all():
        actual, expected = as_text(episode["actual"]), as_text(episode["expected"])
        caption += f" {names[0]} was then {actual}, where {expected} was expected."
    whose = " ".join(filter(None, [episode["by"], episode["fault"]])) or "Episode"
    return _trend(f"{whose}: {title}", caption, tally, episode["by"], trace, names)


def _axis(tally: Tally, trace: Trace) -> tuple[Floats, int]:
    """The points in order, and the column to draw them against: the time, unless it often goes back."""
    points = trace.points
    timed = points[~np.isnan(points[:, at.TIME])]
    if (
        tally.is_dated
        and 2 * len(timed) > len(points)
        and np.sum(np.diff(timed[:, at.TIME]) < 0) <= len(timed) / 20
    ):
        return timed[np.argsort(timed[:, at.TIME], kind="stable")], at.TIME
    return points[np.argsort(points[:, at.ROW], kind="stable")], at.ROW


def _trend(title: str, caption: str, tally: Tally, by: str, trace: Trace, names: list[str]) -> Trend:
    stream, (points, axis) = tally.streams[by], _axis(tally, trace)
    if len(steps := np.diff(points[:, axis])):
        gaps = np.flatnonzero(steps > _GAP * np.median(steps[steps > 0] if steps.any() else steps))
        blanks = np.full((len(gaps), points.shape[1]), np.nan)
        blanks[:, axis] = points[gaps, axis] + steps[gaps] / 2
        points = np.insert(points, gaps + 1, blanks, axis=0)
    panels = [Panel("score", points[:, at.SCORE], np.full(len(points), stream.limit), "limit")]
    for column in (stream.names.index(name) for name in names if name in stream.names):
        actual, expected = points[:, at.VALUES + column], points[:, at.VALUES + len(stream.names) + column]
        called = "expected" if tally.headings.expected else "mean in training"
        panels.append(
            Panel(stream.names[column], actual, None if np.isnan(expected).all() else expected, called)
        )
    if trace.stride > 1:
        caption += f" Each point is the worst of {trace.stride:,} rows."
    if axis == at.TIME and tally.zone is not None:
        caption += f" The axis is at UTC{tally.zone / 3600:+g}."
    return Trend(
        title,
        caption,
        points[:, axis],
        axis == at.TIME,
        panels,
        points[:, at.ALARM] > 0,
        points[:, at.FAULT] > 0,
    )


def _control_chart(tally: Tally, by: str, trace: Trace) -> Chart:
    """As a picture, for a mail or a slide."""
    few = Trace([trace.points[:0]])
    few.add(
        np.arange(len(trace.points)),
        trace.points[:, at.PLACE],
        trace.points[:, at.HEIGHT],
        trace.points.__getitem__,
        plots.MAX_POINTS,
    )
    points, axis = _axis(tally, few)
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
