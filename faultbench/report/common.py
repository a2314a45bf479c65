"""The sentences and tables that every kind's report has, so that all read alike."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from faultbench.evaluation.rates import Rate
from faultbench.report import plots, style
from faultbench.report.document import PAGE_AND_TERMINAL, PUBLISHED, Bars, Chart, Part, Table, as_text
from faultbench.selection.optimizers import SearchRecord

NO_ESTIMATE = "There is no held-out estimate, so the error on new rows is unknown."
HELD_OUT = "On held-out rows"
_MOST_BARS = 20


if TYPE_CHECKING:
    from matplotlib.figure import Figure


def error_sentence(error: Rate, rivals: str) -> str:
    interval = f"95% interval {error.low:.3f} to {error.high:.3f}"
    return f"Held-out error {error.value:.3f} ({interval}), against {rivals}."


def unjudged_sentence(share: float, has_faults: bool) -> str:
    text = f"{share:.1%} of the rows lack a value that the model needs, and are not judged."
    return f"{text} Faults among them count as misses." if has_faults else text


def unmet_sentence(record: SearchRecord | None, max_f1: float | None) -> list[str]:
    if record is None or record.feasible:
        return []
    return [
        f"No subset found meets constraints.max_f1 = {max_f1:g}. The nearest, described here, has an error "
        f"of {record.error:.4f} in the search."
    ]


def repeats_caption(folds: int) -> str:
    return f"The whole procedure was repeated {folds} times, and scored on unseen rows."


def interval_sentence(coverage: float, held_out: Mapping[str, Any]) -> str:
    verb = "fall short: they cover only" if held_out["coverage_short"] else "cover"
    return (
        f"The {100 * coverage:g}% intervals {verb} {held_out['coverage']:.1%} of held-out rows, and are "
        f"{as_text(held_out['interval_width'])} wide on average."
    )


def rates_table(lines: Sequence[tuple[str, float | None, float | None, float | None]], caption: str) -> Table:
    frame = pd.DataFrame(lines, columns=["model", "error", "false_alarm_rate", "miss_rate"])
    return Table("held_out", HELD_OUT, frame, caption, (*PAGE_AND_TERMINAL, "csv"))


def hyperparameters_table(hyperparameters: Mapping[str, object]) -> Table:
    values = pd.Series(list(hyperparameters.values()), dtype=object)
    frame = pd.DataFrame({"name": list(hyperparameters), "value": values})
    return Table(
        "hyperparameters", "Hyperparameters", frame, "Of the saved model, which is fitted on all rows."
    )


def variables_file(selected: Sequence[str]) -> Table:
    return Table.file("selected_variables", pd.DataFrame({"variable": selected}))


def stability_sections(shares: Mapping[str, float], folds: int) -> list[Part]:
    """`shares` is that of the outer folds which chose each variable, the highest first."""
    if not shares:
        return []
    caption = f"The search was repeated on {folds} resamples, the outer folds' training rows."
    shown = dict(list(shares.items())[:_MOST_BARS])
    return [
        Bars("Stability: how often each variable is chosen", shown, caption=caption, full=1.0),
        Table.file(
            "stability", pd.DataFrame({"variable": list(shares), "share_chosen": list(shares.values())})
        ),
    ]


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


def ranking_tables(scores: pd.DataFrame, unit: str, overlap: float = 0.0) -> list[Table]:
    """Whether models differ, from their errors as blocks x models, where a block is one of the `unit`."""
    from faultbench.evaluation.significance import friedman, friedman_verdict, wilcoxon_pairs

    if min(scores.shape) < 2:
        return []
    caption = f"Errors are paired over {len(scores)} {unit}. p_holm allows for the number of pairs."
    if overlap:
        caption += " The splits share rows, which makes p too small; p_overlap corrects that, and decides."
    tables = [
        Table(
            "wilcoxon",
            "Wilcoxon signed-rank tests",
            wilcoxon_pairs(scores, unit, overlap),
            caption,
            PUBLISHED,
        )
    ]
    if scores.shape[1] > 2:
        p = friedman(scores, overlap)
        line = {"ranked_first": scores.rank(axis=1).mean().idxmin(), "p": friedman(scores)}
        line |= ({"p_overlap": p} if overlap else {}) | {"verdict": friedman_verdict(p, scores, unit)}
        tables.insert(0, Table("friedman", "Friedman's test", pd.DataFrame([line]), places=PUBLISHED))
    return tables
