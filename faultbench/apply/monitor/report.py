"""The report of `monitor`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from faultbench.apply.monitor.tally import Tally
from faultbench.report import plots, style
from faultbench.report.document import PAGE_AND_TERMINAL, Bars, Chart, Part, Report, Table
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEARLY_ALL, _ENOUGH_ROWS = 0.9, 20


def build_report(tally: Tally, notes: list[str]) -> Report:
    naming = tally.naming.summary() if tally.naming else None
    tables: list[Part] = [*naming_sections(naming, "these rows")] if naming else []
    scored = []
    if naming and naming["accuracy"] is not None:
        scored = [
            f"{naming['accuracy']:.1%} of the labelled rows are named correctly.",
            *naming_sentences(naming),
        ]
    elif tally.scorer:
        scored = _against_labels(tally.scorer.summary())
    unjudged = f"Not judged, for lack of a value that the model needs: {counted(tally.not_judged, 'row')}."
    if tally.model.has_normal:
        answer, figures = (
            _alarms(tally),
            {"Alarms": f"{tally.alarms:,}", "Episodes": f"{tally.episode_count:,}"},
        )
        sections = [*([_control_chart(tally)] if tally.rows else []), *tables]
        sections += [_episodes(tally), _contributions(tally)] if tally.alarms else []
    else:  # plain classification, where every row "alarms"
        answer, figures = [f"Named {counted(tally.judged, 'row')}: {_names(tally) or 'none'}."], {}
        sections = [Bars("Rows given each name", dict(tally.named.most_common(40)), "{:,}")] * bool(
            tally.named
        )
        sections += tables
    figures = {"Rows": f"{tally.rows:,}", **figures, "Not judged": f"{tally.not_judged:,}"}
    return Report(
        "Monitoring", [*answer, *[unjudged] * bool(tally.not_judged), *scored], figures, sections, notes
    )


def _alarms(tally: Tally) -> list[str]:
    judged = counted(tally.judged, "row")
    if not tally.alarms:
        return [f"No alarms in {judged}." if tally.judged else "No row could be judged."]
    sentences = [f"{tally.alarms:,} of {judged} alarm, in {counted(tally.episode_count, 'episode')}."]
    if tally.named:
        sentences.append(f"Faults named: {_names(tally)}.")
    sentences.append(f"Look first at {listed(tally.leading_causes)}.")
    if tally.alarms >= max(_NEARLY_ALL * tally.judged, _ENOUGH_ROWS):
        sentences.append(
            "That is nearly every row. Unless a fault was there all along, the plant is at an operating "
            "point that training never saw, or a unit has changed. If these rows are normal, train on some "
            "of them too."
        )
    if tally.novel:
        sentences.append(
            f"On {counted(tally.novel, 'row')} only the guard over all variables fired, which may be a new "
            "kind of fault."
        )
    return sentences


def _names(tally: Tally) -> str:
    return listed((f"{name} ({counted(rows, 'row')})" for name, rows in tally.named.most_common()), 6)


def _against_labels(card: dict[str, Any]) -> list[str]:
    sentences = []
    if card["normal_rows"]:
        sentences.append(
            f"False alarms on {card['false_alarm_rate']:.1%} of {counted(card['normal_rows'], 'normal row')}."
        )
    if card["fault_rows"]:
        text = f"Detection rate {card['detection_rate']:.1%} of {counted(card['fault_rows'], 'fault row')}; "
        text += (
            f"{card['episodes_detected']:,} of {counted(card['fault_episodes'], 'fault episode')} detected"
        )
        delay = card["mean_delay_rows"]
        sentences.append(text + ("." if delay is None else f", with a mean delay of {delay:.1f} rows."))
    return sentences


def _episodes(tally: Tally) -> Table:
    frame = tally.longest_episodes().to_pandas()
    title = (
        "Alarm episodes" if len(frame) == tally.episode_count else f"The {len(frame)} longest alarm episodes"
    )
    caption = "Start and length are in rows. novel is 1 where only the guard fired. episodes.csv lists all."
    return Table("", title, frame, caption, PAGE_AND_TERMINAL)


def _control_chart(tally: Tally) -> Chart:
    rows, score, alarm, novel, fault = tally.trace.points.T
    marks = {"alarm": alarm > 0, "guard only": novel > 0}
    draw = partial(
        plots.control_chart, rows=rows, score=score, limit=tally.limit, marks=marks, faults=fault > 0
    )
    merged = tally.trace.rows_per_point
    return Chart(
        "control_chart",
        "Control chart",
        draw,
        f"Each point is the highest of {merged:,} rows." * (merged > 1),
    )


def _contributions(tally: Tally) -> Chart:
    shares = tally.leading_shares()

    def draw(figure: "Figure") -> None:
        axes = figure.subplots(gridspec_kw={"left": 0.3})
        axes.barh(range(len(shares)), [100 * share for share in shares.values()], 0.65, color=style.FAULT)
        axes.set_yticks(range(len(shares)), [style.shortened(name) for name in shares], color=style.INK)
        axes.set(xlabel="mean share of an alarm, %", ylim=(len(shares) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)

    caption = "Where the alarms show. The root cause may lie upstream of these variables."
    return Chart("contributions", "Contributions to the alarms", draw, caption, 1.1 + 0.25 * len(shares))
