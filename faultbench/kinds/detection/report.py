"""The tables of a detection run, and the order in which the report shows its evidence."""

from dataclasses import replace

import numpy as np
import pandas as pd

from faultbench.evaluation.correlation import SHOWN, STRONG
from faultbench.kinds.detection import answer, charts
from faultbench.kinds.detection.effects import level_sections
from faultbench.kinds.detection.results import Results
from faultbench.report.common import (
    convergence_sections,
    hyperparameters_table,
    rates_table,
    repeats_caption,
    stability_sections,
    variables_file,
)
from faultbench.report.document import Bars, Part, Report, Table
from faultbench.wording import listed

_SHOWN = 20


def build_report(results: Results, correlations: pd.DataFrame) -> Report:
    data, full, record = results.data, results.full, results.full.record
    sections: list[Part] = []
    if record and not results.data.is_text[full.selected].all():
        sections.append(charts.boundary(results))
    sections += [
        *level_sections(results),
        *_held_out(results),
        *charts.pareto(results),
        charts.control_chart(data, full.model.score(data.values, data.sequences)),
    ]
    if results.config.denoise:
        sections.append(charts.denoising(results))
    if full.trade_off:
        sections += [
            *_trade_off(results),
            *stability_sections(results.stability, len(results.folds)),
            _stand_ins(results),
        ]
    sections += correlation_tables(results.groups, correlations)
    settings = hyperparameters_table(full.hyperparameters)
    if record:
        sections += convergence_sections(record)
        settings = replace(settings, caption=answer.search_sentence(results))
    if len(data) > (most := results.config.optimizer.max_rows):
        sample = f"The detector learnt from {most:,} of the {len(data):,} rows (optimizer.max_rows)."
        settings = replace(settings, caption=f"{settings.caption} {sample}")
    sections += [settings, variables_file(results.selected)]
    return Report(
        "Fault detection", answer.answer(results), answer.figures(results), sections, answer.notes(results)
    )


def _held_out(results: Results) -> list[Part]:
    held_out = results.held_out
    if held_out is None:
        return []
    models = {"this model": held_out, "all variables": results.all_variables}
    lines = [
        (name, e.error.value if e.error else None, e.false_alarms.value, e.misses.value if e.misses else None)
        for name, e in models.items()
        if e
    ]
    if held_out.error:
        a1, a2 = results.config.weights.normalised
        lines.append(("always alarm", a1, 1.0, 0.0) if a1 <= a2 else ("never alarm", a2, 0.0, 1.0))
    caption = repeats_caption(len(results.folds))
    if guard := results.guard_alone:
        caption += " The guard's alarms are included"
        caption += f": it alone fired on {guard.false_alarms.value:.1%} of normal rows."
    parts: list[Part] = [rates_table(lines, caption)]
    if results.curves:
        parts.append(charts.curves(results))
    if len(results.detection_by_label) > 1:
        worst = dict(sorted(results.detection_by_label.items(), key=lambda item: item[1])[:_SHOWN])
        parts.append(Bars("Held-out detection of each kind of fault", worst, full=1.0))
    return parts


def _trade_off(results: Results) -> list[Part]:
    choices, total = results.full.trade_off, len(results.data.names)
    lines = []
    for choice in choices:
        size = len(choice.variables)
        error = estimate.error if (estimate := results.held_out_at(size)) else None
        # A variable's price, in error, at which this size beats each smaller size, and each larger one.
        gains = {
            len(c.variables): (c.error - choice.error) / (size - len(c.variables))
            for c in choices
            if c != choice
        }
        dearest = min((gain for other, gain in gains.items() if other < size), default=np.inf)
        cheapest = max([0.0, *(gain for other, gain in gains.items() if other > size)])
        wins = dearest > cheapest
        lines.append(
            {
                "size": size,
                "variables": ", ".join(results.names(choice.variables)),
                "search_error": choice.error,
                "objective": choice.objective,
                "held_out_error": error.value if error else np.nan,
                "held_out_low": error.low if error else np.nan,
                "held_out_high": error.high if error else np.nan,
                "beta_from": 1 / (1 + total * dearest) if wins else np.nan,
                "beta_to": 1 / (1 + total * cheapest) if wins else np.nan,
                "chosen": size == len(results.selected),
            }
        )
    frame = pd.DataFrame(lines)
    caption = (
        "The winner, with variables dropped or added one at a time. A size wins for weights.beta between "
        "beta_from and beta_to. For the held-out error, each outer fold chose its own subset of that size. "
        "Quote the error at the top instead, which also pays for choosing the size."
    )
    shown = frame.drop(columns=["held_out_low", "held_out_high", "objective"])
    return [
        charts.trade_off(frame, results.config.search_loss == "counted"),
        Table.file("trade_off", frame),
        Table("", "The best subset found of each size", shown, caption, ("page",)),
    ]


def _stand_ins(results: Results) -> Table:
    names, record = results.data.names, results.full.record
    assert record
    lines = [(names[s.chosen], names[s.stand_in], s.correlation, s.error) for s in results.full.stand_ins]
    frame = pd.DataFrame(lines, columns=["chosen", "stand_in", "pearson", "search_error"])
    caption = (
        f"The search's error, now {record.error:.4g}, with a correlated variable in a chosen one's place."
    )
    if not lines:
        caption = "No other variable is correlated closely enough with a chosen one to stand in for it."
    return Table("stand_ins", "Stand-ins", frame, caption)


def correlation_tables(groups: list[list[str]], pairs: pd.DataFrame) -> list[Table]:
    members = pd.DataFrame(
        [(number, name) for number, group in enumerate(groups, 1) for name in group],
        columns=["group", "variable"],
    )
    strongest = pairs.loc[pairs["pearson"].abs().nlargest(SHOWN).index]
    caption = f"The strongest pairs. Groups in which every pair has |r| of {STRONG} or more: "
    caption += listed((f"({listed(group)})" for group in groups), 12) + "." if groups else "none."
    return [
        Table("", "Correlations", strongest, caption, ("page",)),
        Table.file("correlation", pairs),
        Table.file("correlation_groups", members),
    ]
