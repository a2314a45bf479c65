"""The sentences, tables and chart for a summary of how faults were named."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from faultbench.report import style
from faultbench.report.document import PAGE_AND_TERMINAL, Chart, Part, Table
from faultbench.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 40  # classes
_BRIEF = (
    "fault",
    "rows",
    "detected",
    "named",
    "taken_for",
    "episodes",
    "missed",
    "delay_rows",
    "false_alarms",
)


def naming_sentences(naming: dict[str, Any]) -> list[str]:
    sentences, normal_rows = [], naming["normal_rows"]
    if count := naming["false_alarms"]:
        rows = naming["false_alarm_rows"]
        spells = f", in {counted(count, 'episode')}" if count < rows else ""
        share = f" ({rows / normal_rows:.1%})" if rows >= normal_rows / 1000 else ""
        sentences.append(f"False alarms on {rows:,} of {counted(normal_rows, 'normal row')}{share}{spells}.")
    elif normal_rows:
        sentences.append(f"No false alarm in {counted(normal_rows, 'normal row')}.")
    if lingering := naming["lingering_rows"]:
        sentences.append(
            f"Alarms lingered for {counted(lingering, 'row')} in all after their faults had ended."
        )
    weak = [line for line in naming["faults"] if line["rows"] and line["named"] < 0.5]
    if weak:
        described = (f"{line['fault']} (taken for {line['taken_for']})" for line in weak)
        sentences.append(f"Named wrongly more often than not: {listed(described, 6)}.")
    return sentences


def naming_sections(naming: dict[str, Any], whose: str) -> list[Part]:
    labels, counts = naming["confusion"]["labels"], np.array(naming["confusion"]["counts"])
    if not naming["faults"]:
        return []
    faults = pd.DataFrame(naming["faults"])
    brief = faults[[key for key in _BRIEF if key in faults]].rename(
        columns={"delay_rows": "delay", "taken_for": "else_taken_for"}
    )
    shares = [key for key in ("detected", "named", "delay") if key in brief]
    brief[shares] = brief[shares].astype(float).round(3)
    caption = "named is the share of a fault's rows given its name, and else taken for is the usual mistake."
    if "delay" in brief:
        caption += " delay is the mean number of rows before the alarm; missed counts episodes with none."
    labelled = counts.any(axis=1)
    matrix = pd.DataFrame(counts[labelled], columns=labels)
    matrix.insert(0, "label", np.array(labels)[labelled], allow_duplicates=True)
    sections: list[Part] = [
        Table("faults", f"Each fault, on {whose}", brief, caption, PAGE_AND_TERMINAL),
        Table.file("faults", faults),
        Table.file("confusion", matrix),
    ]
    if len(labels) <= _MOST_DRAWN:
        sections.append(_confusion_chart(np.array(labels)[labelled].tolist(), labels, counts[labelled]))
    return sections


def _confusion_chart(labels: list[str], names: list[str], counts: np.ndarray) -> Chart:
    shares = counts / counts.sum(axis=1, keepdims=True)
    slanted = max(map(len, names)) * len(names) > 70
    below = 1.3 if slanted else 0.5
    height = below + 0.2 + len(labels) * (0.36 if len(labels) <= 12 else 0.24)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots(gridspec_kw={"left": 0.2, "bottom": below / height, "top": 1 - 0.2 / height})
        for row, column in zip(*np.nonzero(shares >= 0.005), strict=True):
            share, colour = shares[row, column], style.NORMAL if labels[row] == names[column] else style.FAULT
            axes.fill_between(
                [column - 0.5, column + 0.5], row - 0.5, row + 0.5, facecolor=colour, alpha=0.08 + 0.5 * share
            )
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=8)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(names)), [style.shortened(name, 16) for name in names], **slant)
        axes.set_yticks(range(len(labels)), [style.shortened(label, 18) for label in labels])
        axes.set(
            xlim=(-0.5, len(names) - 0.5), ylim=(len(labels) - 0.5, -0.5), xlabel="named", ylabel="label"
        )
        axes.grid(visible=False)

    caption = "In percent of each label's rows. confusion.csv has the counts."
    return Chart("confusion", "Confusion matrix", draw, caption, height)
