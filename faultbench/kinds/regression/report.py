"""A regression's results as a report."""

from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from faultbench.arrays import even_sample
from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.regression import rows_for
from faultbench.features.encoding import Variable
from faultbench.kinds.constraints import unmet_constraints
from faultbench.kinds.regression import charts
from faultbench.kinds.regression.effects import effect_of
from faultbench.kinds.regression.results import Results
from faultbench.report.common import (
    HELD_OUT,
    NO_ESTIMATE,
    convergence_sections,
    hyperparameters_table,
    interval_sentence,
    ranking_tables,
)
from faultbench.report.document import PAGE_AND_TERMINAL, Bars, Chart, Part, Place, Report, Table, as_text
from faultbench.wording import counted, listed

_ECHO = 0.98  # an input that correlates with the target this closely may be the target in disguise
_UNEVEN = 2  # times the median split's RMSE


def build_report(results: Results) -> Report:
    sections = _held_out_sections(results) if results.tests else []
    sections[2:2] = _effect_sections(results)
    sections += _model_sections(results)
    figures = {}
    if held_out := results.held_out:
        figures = {
            "Held-out RMSE": as_text(held_out["rmse"]),
            "MAE": as_text(held_out["mae"]),
            "R²": f"{held_out['r2']:.3f}",
            f"Inside the {results.config.interval:.0%} interval": f"{held_out['coverage']:.1%}",
        }
    return Report(
        "Regression",
        _answer(results),
        figures,
        sections,
        [*_notes(results), *unmet_constraints(results.config)],
    )


def caution(results: Results) -> str | None:
    held_out = results.held_out
    short = (
        [interval_sentence(results.config.interval, held_out)]
        if held_out and held_out["coverage_short"]
        else []
    )
    return " ".join([*_useless(results), *_unsupported(results), *short]) or None


def _useless(results: Results) -> list[str]:
    held_out = results.held_out
    useless = held_out and held_out["rmse"] > 0.97 * held_out["baseline_rmse"]
    return ["The model does no better than guessing the mean, so do not rely on it."] if useless else []


def _unsupported(results: Results) -> list[str]:
    coverage, rows = results.config.interval, len(results.data)
    if rows >= rows_for(coverage):
        return []
    return [
        f"{rows} rows cannot support a {100 * coverage:g}% interval, which takes {rows_for(coverage)}. "
        f"Count on no more than {100 * (rows - 1) // (rows + 1)}%; add rows, or lower `interval`."
    ]


def _uneven(results: Results) -> list[str]:
    errors = results.split_rmse.iloc[:, 0]
    worst = results.tests[errors.argmax()]
    if errors.max() <= _UNEVEN * errors.median() or results.config.validation.shuffle:
        return []
    first, last = np.flatnonzero(worst)[[0, -1]] + 1
    where = f"rows {first:,} to {last:,}" if last - first < worst.sum() else f"split {errors.argmax() + 1}"
    return [
        f"The error is uneven: {as_text(errors.max())} in {where}, "
        f"and {as_text(errors.median())} in the median split."
    ]


def _answer(results: Results) -> list[str]:
    config, names, held_out = results.config, results.full.model.names, results.held_out
    total = len(results.data.names)
    uses = f"from {listed(names)}" if len(names) < total or total < 4 else f"from all {total} variables"
    lead = f"{config.target} is predicted {uses}."
    if len(names) > 1 and results.main_variables and not _useless(results):
        lead += f" It depends most on {listed(results.main_variables[:3])}."
    if held_out is None:
        return [lead, NO_ESTIMATE, *_unsupported(results)]
    unseen = (
        "groups"
        if config.dataset.group
        else "rows at random"
        if config.validation.shuffle
        else "blocks of rows"
    )
    return [
        *_useless(results),
        lead,
        f"Held-out RMSE {as_text(held_out['rmse'])}, against {as_text(held_out['baseline_rmse'])} for "
        f"guessing the mean, pooled over {counted(held_out['splits'], 'split')} that hold out {unseen}.",
        *_uneven(results),
        *_unsupported(results),
        interval_sentence(config.interval, held_out),
    ]


def _notes(results: Results) -> list[str]:
    data, target = results.data, results.config.target
    sample = even_sample(len(data), 5000)
    strengths = np.abs(
        [pearson(np.column_stack([x, results.actual[sample]]))[0][0, 1] for x in data.values[sample].T]
    )
    remedy = f"If that is measured with {target} or computed from it, put it in dataset.ignore."
    if echoes := [
        name for name in compress(data.names, strengths >= _ECHO) if name in results.full.model.names
    ]:
        return [*data.notes, f"{target} is almost a straight line in {listed(echoes)}. {remedy}"]
    if results.held_out and results.held_out["r2"] > 0.9999:
        return [*data.notes, "The fit is all but exact: check that no input is computed from the target."]
    return list(data.notes)


def _held_out_sections(results: Results) -> list[Part]:
    once = results.rows.drop_duplicates("row")
    points = {
        "name": results.config.target,
        "actual": once["actual"].to_numpy(),
        "predicted": once["prediction"].to_numpy(),
        "outside": once["outside"].to_numpy(bool),
    }
    by_split = results.split_rmse.set_axis(results.split_rmse.index + 1).reset_index(names="split number")
    assert results.held_out
    mean = {"model": "the mean", "rmse": results.held_out["baseline_rmse"]}
    shown = pd.DataFrame(
        [*results.models.drop(columns=["mean_rank", "split_mean_rmse"]).to_dict("records"), mean]
    )
    caption = (
        "Over all held-out rows; sd is the spread of the splits' RMSEs. The first model is the saved one."
    )
    paper: tuple[Place, ...] = ("paper",) if len(results.scored) > 1 else ()
    return [
        Table("", HELD_OUT, shown, caption, PAGE_AND_TERMINAL),
        Table("models", HELD_OUT, results.models, caption, ("csv", *paper)),
        Chart("parity", "Parity", partial(charts.parity, **points), "Held-out rows only.", 4.2),
        Chart("residuals", "Residuals", partial(charts.residuals, **points), "Held-out rows only."),
        *ranking_tables(results.split_rmse, "splits", results.overlap),
        Table.file("splits", by_split),
        Table.file("held_out", results.rows),
    ]


def _effect_sections(results: Results) -> list[Part]:
    model, target, importance = results.full.model, results.config.target, results.importance
    caption = (
        f"How far the {'held-out' if results.tests else 'training'} RMSE rises when a variable's values are "
        "permuted. Variables that stand in for each other share their importance."
    )
    shown = {name: max(rise, 0) for name, rise in list(importance.items())[:15]}
    sections: list[Part] = [
        Bars("Importance", shown, "{:.3g}", caption),
        Table.file("importance", pd.DataFrame(importance.items(), columns=["variable", "rmse_rise"])),
    ]
    if _useless(results) or not results.main_variables:
        return sections
    values = results.data.values[:, results.full.selected]
    effects = [effect_of(model.blend, values, model.names.index(name)) for name in results.main_variables]
    caption = f"The predicted {target} as one variable changes. It shows what the model learnt, not a cause."
    logs = [variable.name for variable in model.blend.inputs.variables if variable.transform == "log"]
    draw = partial(charts.effects, name=target, curves=effects, logs=logs)
    height = 3.0 if len(effects) <= 3 else 5.2
    return [
        *sections,
        Chart("effects", "Effects", draw, caption, height),
        Table.file("effects", pd.concat(effects)),
    ]


def _read_as(variable: Variable) -> str:
    if variable.levels:
        return counted(len(variable.levels), "text value")
    return "angle" if variable.is_angle else "number"


def _model_sections(results: Results) -> list[Part]:
    lines = [(one.name, _read_as(one), one.transform) for one in results.full.model.blend.inputs.variables]
    variables = pd.DataFrame(lines, columns=["variable", "read_as", "transform"])
    sections: list[Part] = [
        hyperparameters_table(results.full.hyperparameters),
        Table("selected_variables", "Variables", variables),
    ]
    return sections + (convergence_sections(results.full.record) if results.full.record else [])
