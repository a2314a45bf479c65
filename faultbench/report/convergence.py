"""One search's convergence, as a chart and as convergence.csv."""

from typing import TYPE_CHECKING

import pandas as pd

from faultbench.report import plots, style
from faultbench.report.document import Chart, Part, Table
from faultbench.search.optimizers import SearchRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def convergence_sections(record: SearchRecord) -> list[Part]:
    curve = pd.DataFrame(record.curve, columns=["iteration", "evaluations", "objective"])
    curve = curve.astype({"iteration": int, "evaluations": int})
    return [_chart(curve, record.lower_bound), Table.file("convergence", curve)]


def _chart(curve: pd.DataFrame, lower_bound: float | None) -> Chart:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.step(
            curve["iteration"], curve["objective"], ".-", where="post", markevery=[-1], label="best so far"
        )
        if lower_bound is not None:
            axes.axhline(
                lower_bound, color=style.MUTED, linestyle="--", linewidth=1, label="proven lower bound"
            )
        axes.set(xlabel="iteration", ylabel="objective f", ylim=(0, None))
        plots.whole_numbers(axes)
        plots.legend(figure, axes)

    caption = "An iteration is one population's worth of evaluations."
    return Chart("convergence", "Convergence", draw, caption, 2.6)
