"""The report of an isolation run."""

from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd

from faultbench.isolation.findings import Findings
from faultbench.report.convergence import convergence_sections
from faultbench.report.document import Bars, Chart, Report, Table
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

_FEW_ROWS = 10


def report(findings: Findings) -> Report:
    model, record = findings.full.model, findings.full.choice.record
    figures = {
        "Classes": str(len(model.labels)),
        "Variables": f"{len(findings.selected)} of {len(model.names)}",
    }
    sections: list[Table | Chart | Bars] = []
    if findings.error:
        figures = {"Named correctly": f"{1 - findings.error.value:.1%}"} | figures
        if model.has_normal:
            figures["False alarms"] = f"{findings.naming['false_alarms']:,}"
        sections += naming_sections(findings.naming, "held-out rows")
    if findings.hull:
        caption = (
            "On the first fold, with all variables and the first value of each hyperparameter. seconds is "
            "processor time, with the reduction counted in. exact: proven equal to training on all rows."
        )
        frame = pd.DataFrame(map(asdict, findings.hull))
        sections.append(Table("hull", "Convex-hull reduction", frame, caption, ("page", "terminal", "csv")))
    if record:
        sections += convergence_sections(record)
    if findings.folds and findings.config.optimizer.name != "none":
        chosen = Counter(model.names[column] for fold in findings.folds for column in fold.variables)
        shares = {name: count / len(findings.folds) for name, count in chosen.most_common(20)}
        sections.append(Bars("Share of folds that chose each variable", shares, full=1))
    return Report(
        "Fault isolation", _answer(findings), figures, [*sections, *_winner(findings)], _notes(findings)
    )


def _answer(findings: Findings) -> list[str]:
    error, model = findings.error, findings.full.model
    if error is None:
        sentences = ["There is no held-out estimate, so the error on new rows is unknown."]
    else:
        sentences = [
            f"{1 - error.value:.1%} of held-out rows are named correctly, among {len(model.labels)} classes.",
            f"The error is {error.percent}, against {findings.constant_answer:.1%} for a constant answer.",
            *naming_sentences(findings.naming),
        ]
        if error.value >= findings.constant_answer:
            sentences.insert(0, "The model does no better than always giving the commonest label.")
    if findings.config.optimizer.name != "none":
        sentences.append(f"The search chose {listed(findings.selected)}.")
    if (record := findings.full.choice.record) and not record.feasible:
        sentences.append(f"No subset found meets constraints.max_f1; the least error is {record.error:.4f}.")
    return sentences


def _notes(findings: Findings) -> list[str]:
    problem, model, classifier = findings.problem, findings.full.model, findings.config.classifier
    notes = list(problem.data.notes)
    if not problem.has_normal:
        notes.append("There is no dataset.normal, so every label is a fault and every row gets one's name.")
    counts = np.bincount(problem.classes)
    if rare := [label for label, count in zip(problem.labels, counts, strict=True) if count < _FEW_ROWS]:
        notes.append(f"Too rare to learn well, with under {_FEW_ROWS} rows: {listed(rare)}.")
    if findings.splits_episodes:
        notes.append(
            "The faults occur too few times to hold out whole, so the folds cut through them. The estimate "
            "covers only the episodes seen, and a new one may be harder."
        )
    if len(problem) > classifier.max_rows:
        notes.append(
            f"The classifier learns from about {classifier.max_rows:,} of the {len(problem):,} rows "
            "(classifier.max_rows). The held-out estimate uses all of them."
        )
    if classifier.hull and classifier.name != "svm":
        notes.append(f"classifier.hull is for svm, and does nothing for {classifier.name}.")
    if (extra := len(model.required) - len(findings.selected)) > 0:
        notes.append(f"For its residuals, the model reads {counted(extra, 'more variable')} than it selects.")
    return notes


def _winner(findings: Findings) -> list[Table]:
    model = findings.full.model
    settings = {"classifier": findings.config.classifier.name, **findings.full.hyperparameters}
    return [
        Table("selected_variables", "", pd.DataFrame({"variable": findings.selected}), places=("csv",)),
        Table(
            "features",
            "",
            pd.DataFrame({"feature": [model.sources[at].name for at in model.used]}),
            places=("csv",),
        ),
        Table("hyperparameters", "Classifier", pd.DataFrame(settings.items(), columns=["name", "value"])),
    ]
