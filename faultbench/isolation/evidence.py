"""The report of an isolation run."""

from collections import Counter
from dataclasses import asdict

import numpy as np
import pandas as pd

from faultbench.evaluation.neighbours import notes_on_blocks
from faultbench.evaluation.subsets import unmet_constraints
from faultbench.isolation.findings import Findings
from faultbench.report.common import (
    NO_ESTIMATE,
    error_sentence,
    hyperparameters_table,
    rates_table,
    unjudged_sentence,
    variables_file,
)
from faultbench.report.convergence import convergence_sections
from faultbench.report.document import PAGE_AND_TERMINAL, Bars, Part, Report, Table
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

_FEW_ROWS = 10


def report(findings: Findings) -> Report:
    model, record = findings.full.model, findings.full.choice.record
    figures = {
        "Classes": str(len(model.labels)),
        "Variables": f"{len(findings.selected)} of {len(model.names)}",
    }
    sections: list[Part] = []
    if findings.error:
        figures = {"Named correctly": f"{1 - findings.error.value:.1%}"} | figures
        if model.has_normal:
            figures["False alarms"] = f"{findings.naming['false_alarms']:,}"
        sections.append(_held_out(findings))
        sections += naming_sections(findings.naming, "held-out rows")
    if findings.hull:
        caption = (
            "On the first fold, with all variables and the first value of each hyperparameter. seconds is "
            "processor time, with the reduction counted in. exact: proven equal to training on all rows."
        )
        frame = pd.DataFrame(map(asdict, findings.hull))
        sections.append(Table("hull", "Convex-hull reduction", frame, caption, (*PAGE_AND_TERMINAL, "csv")))
    if record:
        sections += convergence_sections(record)
    if findings.folds and findings.config.optimizer.name != "none":
        chosen = Counter(model.names[column] for fold in findings.folds for column in fold.variables)
        shares = {name: count / len(findings.folds) for name, count in chosen.most_common(20)}
        sections.append(Bars("Stability: how often each variable is chosen", shares, full=1))
    return Report(
        "Fault isolation", _answer(findings), figures, [*sections, *_winner(findings)], _notes(findings)
    )


def caution(findings: Findings) -> str | None:
    useless = findings.error and findings.error.value >= findings.constant_answer
    return "The model does no better than always giving the commonest label." if useless else None


def _answer(findings: Findings) -> list[str]:
    error, classes = findings.error, len(findings.full.model.labels)
    if error is None:
        sentences = [f"Rows are named among {classes} classes.", NO_ESTIMATE]
    else:
        sentences = [
            *filter(None, [caution(findings)]),
            f"{1 - error.value:.1%} of held-out rows are named correctly, among {classes} classes.",
            error_sentence(error, f"{findings.constant_answer:.3f} for always giving the commonest label"),
            *naming_sentences(findings.naming),
        ]
    if findings.not_judged:
        sentences.append(unjudged_sentence(findings.not_judged, has_faults=True))
    if findings.config.optimizer.name != "none":
        sentences.append(f"The search chose {listed(findings.selected)}.")
    if (record := findings.full.choice.record) and not record.feasible:
        sentences.append(f"No subset found meets constraints.max_f1; the least error is {record.error:.4f}.")
    return sentences


def _notes(findings: Findings) -> list[str]:
    problem, model, classifier = findings.problem, findings.full.model, findings.config.classifier
    notes = [*problem.data.notes, *unmet_constraints(findings.config)]
    if len(normal := findings.config.dataset.normal or []) > 1:
        notes.append(f"The normal labels {listed(normal)} are one class, called {problem.labels[0]}.")
    if findings.folds:
        notes += notes_on_blocks(problem.data, findings.config.validation.shuffle)
    if optional := [model.names[column] for column in model.optional if column in model.reads]:
        notes.append(f"Often blank, so the model has learnt to judge rows without them: {listed(optional)}.")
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


def _held_out(findings: Findings) -> Table:
    assert findings.error
    lines = [
        ("this model", findings.error.value, *findings.rates),
        ("commonest label", findings.constant_answer, None, None),
    ]
    caption = f"The whole procedure was repeated {len(findings.folds)} times, and scored on unseen rows."
    return rates_table(lines, f"{caption} The error is the share of rows that are named wrongly.")


def _winner(findings: Findings) -> list[Table]:
    model = findings.full.model
    return [
        hyperparameters_table(
            {"classifier": findings.config.classifier.name, **findings.full.hyperparameters}
        ),
        variables_file(findings.selected),
        Table.file("features", pd.DataFrame({"feature": [model.sources[at].name for at in model.used]})),
    ]
