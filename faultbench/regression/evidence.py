"""A regression's findings as a report."""

from functools import partial

import pandas as pd

from faultbench.regression import charts
from faultbench.regression.findings import Findings
from faultbench.regression.scores import EVERYWHERE, ranking_tables, settings_table
from faultbench.report import plots
from faultbench.report.convergence import convergence_table
from faultbench.report.document import Bars, Chart, Report, Table, as_text
from faultbench.wording import counted, listed

Sections = list[Table | Chart | Bars]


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
    return Report("Regression", _answer(findings), figures, sections, list(findings.data.notes))


def interval_sentence(coverage: float, held_out: dict[str, float]) -> str:
    return (
        f"The {coverage:.0%} intervals cover {held_out['coverage']:.1%} of held-out rows, and are "
        f"{as_text(held_out['interval_width'])} wide on average."
    )


def _answer(findings: Findings) -> list[str]:
    config, names, held_out = findings.config, findings.full.model.names, findings.held_out
    uses = f"The model uses {len(names)} of {counted(len(findings.data.names), 'variable')}: {listed(names)}."
    if held_out is None:
        return [uses, "Nothing was held out, so its error is unknown."]
    unseen = "groups" if config.dataset.group else "rows" if config.validation.shuffle else "blocks of rows"
    answer = [
        f"On held-out {unseen}, {config.target} is predicted with an RMSE of {as_text(held_out['rmse'])} and "
        f"an MAE of {as_text(held_out['mae'])}, over {counted(held_out['splits'], 'split')}.",
        f"Guessing the mean gives an RMSE of {as_text(held_out['baseline_rmse'])}.",
        interval_sentence(config.interval, held_out),
        uses,
    ]
    if held_out["rmse"] > 0.97 * held_out["baseline_rmse"]:
        answer[1] += " The model does no better, so do not rely on it."
    elif held_out["r2"] > 0.9999:
        answer[1] += " The fit is all but exact: check that no input is computed from the target."
    return answer


def _held_out_sections(findings: Findings) -> Sections:
    once = findings.rows.drop_duplicates("row")
    points = {
        "name": findings.config.target,
        "actual": once["actual"].to_numpy(),
        "predicted": once["prediction"].to_numpy(),
        "outside": once["outside"].to_numpy(bool),
    }
    by_split = findings.split_rmse.set_axis(findings.split_rmse.index + 1).reset_index(names="split number")
    has_rivals = len(findings.scored) > 1
    return [
        Table(
            "models",
            "Held-out errors",
            findings.models,
            "Means over the splits; sd is the spread of the RMSE. The first model is the saved one.",
            EVERYWHERE if has_rivals else ("csv",),
        ),
        Chart("parity", "Parity", partial(charts.parity, **points), "Held-out rows only.", 4.2),
        Chart("residuals", "Residuals", partial(charts.residuals, **points), "Held-out rows only."),
        *ranking_tables(findings.split_rmse, "splits", findings.overlap),
        Table("splits", "", by_split, places=("csv",)),
        Table("held_out", "", findings.rows, places=("csv",)),
    ]


def _model_sections(findings: Findings) -> Sections:
    lines = [
        (v.name, counted(len(v.levels), "text value") if v.levels else "number", v.transform)
        for v in findings.full.model.blend.inputs.variables
    ]
    variables = pd.DataFrame(lines, columns=["variable", "read_as", "transform"])
    sections: Sections = [
        settings_table(findings.full.hyperparameters),
        Table("selected_variables", "Variables", variables),
    ]
    if record := findings.full.record:
        curve = {str(findings.config.optimizer.name): record.curve[None, :, 2]}
        sections += [
            Chart("convergence", "Convergence", lambda figure: plots.convergence(figure.subplots(), curve)),
            convergence_table(record),
        ]
    return sections
