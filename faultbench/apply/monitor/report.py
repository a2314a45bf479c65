"""The answer of `monitor`, in words and in result.json."""

from collections import Counter
from itertools import compress
from typing import Any

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.apply.health import BLIND_ROWS, unjudged_reasons, verdict
from faultbench.apply.monitor.charts import sections_of, when_of
from faultbench.apply.monitor.tally import Stream, Tally
from faultbench.apply.monitor.trends import Trends
from faultbench.apply.request import Request
from faultbench.data.names import match_columns
from faultbench.features.timing import WEEK
from faultbench.kinds.experiment import Outcome
from faultbench.report.document import Bars, Part, Report, Verdict
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

_NEARLY_ALL, _ENOUGH_ROWS = 0.9, 20
_VARIABLES_SHOWN = 10
_TIMES = {1: "once", 2: "twice"}
_STATES = ("alarm", "blind", "stale", "ok")  # of a machine, in order of concern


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
        sections = [*sections_of(request, tally, trends, summary), *tables]
    else:  # plain classification, where every row "alarms"
        answer, figures = [f"Named {counted(judged, 'row')}: {_names(tally) or 'none'}."], {}
        names: dict[str, float] = dict(Counter(tally.named).most_common(40))
        sections = [Bars("Rows given each name", names, "{:,}"), *tables] if names else tables
    if request.resume and (new := summary["new"])["rows"] < rows:
        answer[:1] = [
            f"Since the last run: {counted(new['rows'], 'new row')}, with {counted(new['alarms'], 'alarm')}.",
            f"Over all runs: {answer[0]}",
        ]
    health = _health(tally)
    if health.status == "ok":
        answer += _past_trouble(tally)
    answer += _unjudged_sentences(request, tally, summary, judged)
    if naming and naming["accuracy"] is not None:
        answer += [
            f"{naming['accuracy']:.1%} of the labelled rows are named correctly.",
            *naming_sentences(naming),
        ]
    elif tally.scorer:
        answer += _against_labels(summary["against_labels"])
    figures = {"Rows": f"{rows:,}", **figures, "Not judged": f"{summary['not_judged']:,}"}
    notes = [*notes, *_closing_notes(request, tally, summary)]
    return Outcome(summary, Report("Monitoring", answer, figures, sections, notes, health))


def _summary(request: Request, tally: Tally) -> dict[str, Any]:
    counts = {
        key: tally.total(key)
        for key in ("rows", "not_judged", "idle", "alarms", "novel", "stuck", "episodes")
    }
    step = request.saved.conventions.step if tally.is_dated and not request.spec.batch else None
    weeks = step and (counts["rows"] - counts["not_judged"] - counts["idle"]) * step / WEEK
    shares = Counter[str]()
    for stream in tally.streams.values():
        for name, part in zip(stream.names, stream.contributions.tolist(), strict=True):
            if part > 0:
                shares[name] += part / counts["alarms"]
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
        blind, [of(by, why) for by, stream in tally.streams.items() for why in stream.health.stale_reasons]
    )


def _machines(tally: Tally) -> list[dict[str, Any]]:
    """In the order of their states, and then by their share of alarms."""
    lines: list[dict[str, Any]] = []
    for by, stream in tally.streams.items():
        if by:
            holds = (stream.episodes.open, stream.health.blind, stream.health.stale, True)
            counts = {key: stream.counts[key] for key in ("rows", "not_judged", "alarms", "episodes")}
            cause = SEPARATOR.join(_leading(stream)) if counts["alarms"] else None
            lines.append(
                {
                    "by": by,
                    "now": next(compress(_STATES, holds)),
                    **counts,
                    "limit": stream.limit,
                    "cause": cause,
                }
            )
    return sorted(lines, key=lambda one: (_STATES.index(one["now"]), -one["alarms"] / one["rows"], one["by"]))


def _leading(stream: Stream) -> list[str]:
    return causes(stream.contributions[None], stream.names)[0].as_py().split(SEPARATOR)


def _alarm_sentences(tally: Tally, summary: dict[str, Any], judged: int) -> list[str]:
    alarms, rows = summary["alarms"], counted(judged, "row")
    if not alarms:
        return [f"No alarms in {rows}." if judged else "No row could be judged."]
    pace = summary["episodes_a_week"]
    weekly = f", or {pace:.2g} a week" if pace and pace < min(summary["episodes"], 100) else ""
    if weekly and len(tally.streams) > 1:
        weekly += f" for each {tally.headings.by}"
    sentences = [f"{alarms:,} of {rows} alarm, in {counted(summary['episodes'], 'episode')}{weekly}."]
    if tally.named:
        sentences.append(f"Faults named: {_names(tally)}.")
    if machines := [line for line in summary.get("machines", []) if line["alarms"]]:
        sentences.append(
            f"Look first at {machines[0]['by']}: {listed(machines[0]['cause'].split(SEPARATOR))}."
        )
    else:
        sentences.append(f"Look first at {listed(_leading(tally.streams['']))}.")
    if still := [f"{one['by']} since {when_of(one)}" for one in tally.open_episodes]:
        sentences.append(f"Still in alarm{':' if machines else ''} {listed(map(str.strip, still), 4)}.")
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
            f"On {counted(novel, 'row')} the only sign was a reading far from normal, which may be a new "
            "kind of fault."
        )
    return sentences


def _past_trouble(tally: Tally) -> list[str]:
    counts = {status: tally.unreported.get(status, 0) for status in ("blind", "stale")}
    past = [f"{status} {_TIMES.get(count, f'{count:,} times')}" for status, count in counts.items() if count]
    return [f"Along the way it was {listed(past)}; events.jsonl says when and why."] if past else []


def _unjudged_sentences(request: Request, tally: Tally, summary: dict[str, Any], judged: int) -> list[str]:
    sentences = []
    if judged and (dead := listed(summary["dead_tags"])):
        sentences.append(f"No reading from {dead} in the latest rows; a fault there cannot show.")
    if rows := summary["not_judged"]:
        or_model = ", or of a model" if request.saved.by and "" in tally.streams else ""
        sentences.append(
            f"Not judged, for lack of a value that the model needs{or_model}: {counted(rows, 'row')}."
        )
    if rows := summary["idle"]:
        sentences.append(f"Idle, by `running`, and so not judged: {counted(rows, 'row')}.")
    return sentences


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
        rows, episodes = (
            counted(scores["fault_rows"], "fault row"),
            counted(scores["fault_episodes"], "fault episode"),
        )
        text = f"Detection rate {scores['detection_rate']:.1%} of {rows}; "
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
            optional = (at for at in model.optional if model.names[at] in set(model.required) - set(never))
            gappy += Counter({model.names[at]: int(stream.judged_without[at]) for at in optional})
    if unsaid := [name for name in never if name not in summary["dead_tags"]]:
        notes.append(f"{source} has no number in {listed(unsaid)}, so no fault can show there.")
    # A counter has no rate in its first row.
    firsts = Counter(dict.fromkeys(request.spec.counters or (), len(tally.streams)))
    if gappy := Counter({name: rows for name, rows in (gappy - firsts).items() if name not in never}):
        lacking = listed(f"{name} ({counted(rows, 'row')})" for name, rows in gappy.items())
        notes.append(f"Judged without {lacking}. A fault that shows only there is missed in those rows.")
    scores = summary["against_labels"]
    has_only_faults = scores and scores["fault_rows"] and not (scores["normal_rows"] or summary["not_judged"])
    if has_only_faults and request.spec.normal:
        notes.append(
            f"No row of {source} is labelled {listed(request.spec.normal)}, so all count as faults. If "
            "normal rows have another label there, give it with --normal."
        )
    return notes
