"""What a stream of verdicts adds up to, and its report."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from faultbench.evaluation.naming import NamingTally
from faultbench.monitoring.causes import causes
from faultbench.monitoring.episodes import Episodes
from faultbench.monitoring.files import LineFiles
from faultbench.monitoring.scorecard import Scorecard
from faultbench.monitoring.stream import Judged
from faultbench.monitoring.trace import Trace
from faultbench.report import plots, style
from faultbench.report.document import Bars, Chart, Report, Table
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EPISODES_SHOWN, _VARIABLES_SHOWN = 20, 10


class Tally:
    def __init__(
        self, names: Sequence[str], files: LineFiles, labelled: bool, naming: NamingTally | None = None
    ) -> None:
        self._names, self._files = names, files
        self._scorecard = Scorecard() if labelled else None
        self._naming = naming
        self._named: Counter[str] = Counter()
        self._trace = Trace()
        self._longest: list[pa.Table] = []  # one table, once there is an episode
        self._contributions = np.zeros(len(names))
        self.episodes = Episodes(names)
        self.rows = self.not_judged = self.alarms = self.novel = self.episode_count = 0
        self.limit = np.nan

    def add(self, block: Judged) -> pa.Table:
        """Return the episodes that began in this block."""
        verdicts = block.verdicts
        self.rows += len(block.rows)
        self.not_judged += int((~verdicts.judged).sum())
        self.alarms += int(verdicts.alarm.sum())
        self.novel += int(verdicts.novel.sum())
        self.limit = verdicts.limit
        self._contributions += verdicts.contributions.sum(axis=0)
        self._trace.add(block)
        if self._scorecard:
            self._scorecard.add(block)
        if verdicts.fault is not None:
            self._named.update(verdicts.fault[verdicts.alarm].tolist())
            if self._naming and block.labels is not None:
                labels = np.where(block.has_label, block.labels, "")
                self._naming.add(labels, verdicts.fault, verdicts.alarm, block.starts)
        begun, ended = self.episodes.add(block)
        self.episode_count += len(begun)
        self._record(ended)
        return begun

    def close(self) -> None:
        if self.episodes.open is not None:
            self._record(self.episodes.open)

    def summary(self) -> dict[str, Any]:
        counts = {
            "rows": self.rows,
            "not_judged": self.not_judged,
            "alarms": self.alarms,
            "novel": self.novel,
        }
        return {
            "kind": "monitor",
            **counts,
            "episodes": self.episode_count,
            "limit": self.limit,
            "contributions": self._leading_shares(),
            "against_labels": self._scorecard and self._scorecard.summary(),
            **({"faults_named": dict(self._named.most_common())} if self._named else {}),
            **({"naming": self._naming.summary()} if self._naming else {}),
        }

    def report(self, title: str, notes: list[str]) -> Report:
        figures = {
            "Rows": f"{self.rows:,}",
            "Alarms": f"{self.alarms:,}",
            "Episodes": f"{self.episode_count:,}",
        }
        sections: list[Table | Chart | Bars] = [self._control_chart()] if self.rows else []
        if self._naming:
            sections += naming_sections(self._naming.summary(), "these rows")
        if self.alarms:
            lines = self._longest[0].sort_by("start")
            frame = lines.rename_columns(self._files.episode_columns).to_pandas()
            which = (
                "Alarm episodes"
                if len(lines) == self.episode_count
                else f"The {len(lines)} longest alarm episodes"
            )
            caption = (
                "Start and length are in rows. novel is 1 where only the guard fired. episodes.csv lists all."
            )
            sections += [Table("", which, frame, caption, ("page", "terminal")), self._contribution_chart()]
        return Report(
            title, self._answer(), figures | {"Not judged": f"{self.not_judged:,}"}, sections, notes
        )

    def _record(self, ended: pa.Table) -> None:
        if len(ended):
            self._files.add_episodes(ended)
            known = pa.concat_tables([*self._longest, ended])
            self._longest = [
                known.take(np.argsort(-known["length"].to_numpy(), kind="stable")[:_EPISODES_SHOWN])
            ]

    def _leading_shares(self) -> dict[str, float]:
        leading = np.argsort(-self._contributions, kind="stable")[:_VARIABLES_SHOWN]
        return {
            self._names[j]: self._contributions[j] / self.alarms
            for j in leading
            if self._contributions[j] > 0
        }

    def _answer(self) -> list[str]:
        judged = self.rows - self.not_judged
        if self.alarms:
            cause = causes(self._contributions[None], self._names)[0].as_py()
            sentences = [
                f"{self.alarms:,} of {counted(judged, 'row')} alarm, "
                f"in {counted(self.episode_count, 'episode')}.",
                f"Look first at {cause}.",
            ]
        else:
            sentences = [f"No alarms in {counted(judged, 'row')}." if judged else "No row could be judged."]
        if self._named:
            named = (f"{name} ({counted(rows, 'row')})" for name, rows in self._named.most_common())
            sentences.insert(1, f"Faults named: {listed(named, 6)}.")
        if self.novel:
            sentences.append(
                f"On {counted(self.novel, 'row')} only the guard fired, which may be a new kind of fault."
            )
        if self.not_judged:
            sentences.append(
                f"Not judged, for lack of a value that the model needs: {counted(self.not_judged, 'row')}."
            )
        if self._naming and (naming := self._naming.summary())["accuracy"] is not None:
            right = f"{naming['accuracy']:.1%} of the labelled rows are named correctly."
            return [*sentences, right, *naming_sentences(naming)]
        return sentences + (_against_labels(self._scorecard.summary()) if self._scorecard else [])

    def _control_chart(self) -> Chart:
        rows, score, alarm, novel, fault = self._trace.points.T
        marks = {"alarm": alarm > 0, "guard only": novel > 0}
        draw = partial(
            plots.control_chart, rows=rows, score=score, limit=self.limit, marks=marks, faults=fault > 0
        )
        merged = self._trace.rows_per_point
        return Chart(
            "control_chart",
            "Control chart",
            draw,
            f"Each point is the highest of {merged:,} rows." * (merged > 1),
        )

    def _contribution_chart(self) -> Chart:
        shares = self._leading_shares()

        def draw(figure: "Figure") -> None:
            axes = figure.subplots(gridspec_kw={"left": 0.3})
            axes.barh(range(len(shares)), list(shares.values()), 0.65, color=style.FAULT)
            axes.set_yticks(range(len(shares)), [style.shortened(name) for name in shares], color=style.INK)
            axes.set(xlabel="mean share of an alarm", ylim=(len(shares) - 0.4, -0.6))
            axes.xaxis.set_major_formatter("{x:.0%}")
            axes.grid(axis="y", visible=False)

        caption = "Where the alarms show. The root cause may lie upstream of these variables."
        return Chart("contributions", "Contributions to the alarms", draw, caption, 1.1 + 0.25 * len(shares))


def _against_labels(card: dict[str, Any]) -> list[str]:
    sentences = []
    if card["fault_rows"]:
        text = f"Detection rate {card['detection_rate']:.1%} of {counted(card['fault_rows'], 'fault row')}; "
        text += (
            f"{card['episodes_detected']:,} of {counted(card['fault_episodes'], 'fault episode')} detected"
        )
        delay = card["mean_delay_rows"]
        sentences.append(text + ("." if delay is None else f", with a mean delay of {delay:.1f} rows."))
    if card["normal_rows"]:
        sentences.append(
            f"False alarms on {card['false_alarm_rate']:.1%} of {counted(card['normal_rows'], 'normal row')}."
        )
    return sentences
