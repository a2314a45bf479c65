"""A regression's findings as a report."""

from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.sampling import even_sample
from faultbench.evaluation.subsets import unmet_constraints
from faultbench.regression import charts
from faultbench.regression.findings import Findings
from faultbench.report.common import HELD_OUT, NO_ESTIMATE, hyperparameters_table, interval_sentence
from faultbench.report.convergence import convergence_sections
from faultbench.report.document import PAGE_AND_TERMINAL, Chart, Part, Place, Report, Table, as_text
from faultbench.report.ranking import ranking_tables
from faultbench.wording import counted, listed

_ECHO = 0.98  # an input that correlates with the target this closely may be the target in disguise


def report(findings: Findings) -> Report:
    sections = [*(_held_out_sections(findings) if findings.tests else []), *_model_sections(findings)]
    figures = {}
    if held_out := findings.held_out:
        figures = {
            "Held-out RMSE": as_text(held_out["rmse"]),
            "MAE": as_text(held_out["mae"]),
            "R²": f"{held_out['r2']:.3f}",
            f"Inside the {findings.config.interval:.0%} interval": f"{held_out['coverage']:.1%}",
        }
    return Report(
        "Regression",
        _answer(findings),
        figures,
        sections,
        [*_notes(findings), *unmet_constraints(findings.config)],
    )


def caution(findings: Findings) -> str | None:
    held_out = findings.held_out
    useless = held_out and held_out["rmse"] > 0.97 * held_out["baseline_rmse"]
    return "The model does no better than guessing the mean, so do not rely on it." if useless else None


def _answer(findings: Findings) -> list[str]:
    config, names, held_out = findings.config, findings.full.model.names, findings.held_out
    total = len(findings.data.names)
    uses = f"from {listed(names)}" if len(names) < total or total < 4 else f"from all {total} variables"
    lead = f"{config.target} is predicted {uses}."
    if held_out is None:
        return [lead, NO_ESTIMATE]
    unseen = "groups" if config.dataset.group else "rows" if config.validation.shuffle else "blocks of rows"
    return [
        *filter(None, [caution(findings)]),
        lead,
        f"Held-out RMSE {as_text(held_out['rmse'])}, against {as_text(held_out['baseline_rmse'])} for "
        f"guessing the mean, over {counted(held_out['splits'], 'split')} that hold out {unseen}.",
        interval_sentence(config.interval, held_out),
    ]


def _notes(findings: Findings) -> list[str]:
    data, target = findings.data, findings.config.target
    sample = even_sample(len(data), 5000)
    strengths = np.abs(
        [pearson(np.column_stack([x, findings.actual[sample]]))[0][0, 1] for x in data.values[sample].T]
    )
    remedy = f"If that is measured with {target} or computed from it, put it in dataset.ignore."
    if echoes := [
        name for name in compress(data.names, strengths >= _ECHO) if name in findings.full.model.names
    ]:
        return [*data.notes, f"{target} is almost a straight line in {listed(echoes)}. {remedy}"]
    if findings.held_out and findings.held_out["r2"] > 0.9999:
        return [*data.notes, "The fit is all but exact: check that no input is computed from the target."]
    return list(data.notes)


def _held_out_sections(findings: Findings) -> list[Part]:
    once = findings.rows.drop_duplicates("row")
    points = {
        "name": findings.config.target,
        "actual": once["actual"].to_numpy(),
        "predicted": once["prediction"].to_numpy(),
        "outside": once["outside"].to_numpy(bool),
    }
    by_split = findings.split_rmse.set_axis(findings.split_rmse.index + 1).reset_index(names="split number")
    assert findings.held_out
    mean = {"model": "the mean", "rmse": findings.held_out["baseline_rmse"]}
    shown = pd.DataFrame([*findings.models.drop(columns="mean_rank").to_dict("records"), mean])
    caption = "Means over the splits; sd is the spread of the RMSE. The first model is the saved one."
    paper: tuple[Place, ...] = ("paper",) if len(findings.scored) > 1 else ()
    return [
        Table("", HELD_OUT, shown, caption, PAGE_AND_TERMINAL),
        Table("models", HELD_OUT, findings.models, caption, ("csv", *paper)),
        Chart("parity", "Parity", partial(charts.parity, **points), "Held-out rows only.", 4.2),
        Chart("residuals", "Residuals", partial(charts.residuals, **points), "Held-out rows only."),
        *ranking_tables(findings.split_rmse, "splits", findings.overlap),
        Table.file("splits", by_split),
        Table.file("held_out", findings.rows),
    ]


def _model_sections(findings: Findings) -> list[Part]:
    lines = [
        (v.name, counted(len(v.levels), "text value") if v.levels else "number", v.transform)
        for v in findings.full.model.blend.inputs.variables
    ]
    variables = pd.DataFrame(lines, columns=["variable", "read_as", "transform"])
    sections: list[Part] = [
        hyperparameters_table(findings.full.hyperparameters),
        Table("selected_variables", "Variables", variables),
    ]
    return sections + (convergence_sections(findings.full.record) if findings.full.record else [])
