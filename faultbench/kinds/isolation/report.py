"""The report of an isolation run."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from faultbench.evaluation.splits import notes_on_blocks
from faultbench.kinds.constraints import unmet_constraints
from faultbench.kinds.isolation.results import Results
from faultbench.report.common import (
    NO_ESTIMATE,
    convergence_sections,
    error_sentence,
    hyperparameters_table,
    rates_table,
    repeats_caption,
    stability_sections,
    unjudged_sentence,
    unmet_sentence,
    variables_file,
)
from faultbench.report.document import PAGE_AND_TERMINAL, Part, Report, Table
from faultbench.report.naming import naming_sections, naming_sentences
from faultbench.wording import counted, listed

_FEW_ROWS = 10


def build_report(results: Results) -> Report:
    model, record = results.full.model, results.full.record
    figures = {
        "Classes": str(len(model.labels)),
        "Variables": f"{len(results.selected)} of {len(model.names)}",
    }
    sections: list[Part] = []
    if results.error:
        figures = {"Named correctly": f"{1 - results.error.value:.1%}"} | figures
        if model.has_normal:
            figures["False alarms"] = f"{results.naming['false_alarms']:,}"
        sections.append(_held_out(results))
        sections += naming_sections(results.naming, "held-out rows")
    if results.hull:
        caption = (
            "On the first fold, with all variables and the first value of each hyperparameter. seconds is "
            "processor time, with the reduction counted in. exact: proven equal to training on all rows."
        )
        frame = pd.DataFrame(map(asdict, results.hull))
        sections.append(Table("hull", "Convex-hull reduction", frame, caption, (*PAGE_AND_TERMINAL, "csv")))
    if record:
        sections += convergence_sections(record)
    sections += stability_sections(results.stability, len(results.folds))
    return Report(
        "Fault isolation", _answer(results), figures, [*sections, *_winner(results)], _notes(results)
    )


def caution(results: Results) -> str | None:
    useless = results.error and results.error.value >= results.constant_answer
    return "The model does no better than always giving the commonest label." if useless else None


def _answer(results: Results) -> list[str]:
    error, classes = results.error, len(results.full.model.labels)
    if error is None:
        sentences = [f"Rows are named among {classes} classes.", NO_ESTIMATE]
    else:
        sentences = [
            *filter(None, [caution(results)]),
            f"{1 - error.value:.1%} of held-out rows are named correctly, among {classes} classes.",
            error_sentence(error, f"{results.constant_answer:.3f} for always giving the commonest label"),
            *naming_sentences(results.naming),
        ]
    if given := results.data.conditions:
        sentences.append(f"The readings are judged by what {listed(given)} cannot explain.")
    if results.not_judged:
        sentences.append(unjudged_sentence(results.not_judged, has_faults=True))
    if results.config.optimizer.name != "none":
        sentences.append(f"The search chose {listed(results.selected)}.")
    return [*unmet_sentence(results.full.record, results.config.constraints.max_f1), *sentences]


def _notes(results: Results) -> list[str]:
    problem, model, classifier = results.problem, results.full.model, results.config.classifier
    notes = [*problem.data.notes, *unmet_constraints(results.config)]
    if len(normal := results.config.dataset.normal or []) > 1:
        notes.append(f"The normal labels {listed(normal)} are one class, called {problem.labels[0]}.")
    if results.folds:
        notes += notes_on_blocks(problem.data, results.config.validation.shuffle)
    if optional := [model.names[column] for column in model.optional if column in model.reads]:
        notes.append(f"Often blank, so the model has learnt to judge rows without them: {listed(optional)}.")
    if model.codes:
        notes.append(
            f"Read as state codes, and so never given as a cause: {listed(results.names(model.codes))}. They "
            "do help to name faults, so put any that is set only once a fault is known in dataset.ignore."
        )
    counts = np.bincount(problem.classes)
    if rare := [label for label, count in zip(problem.labels, counts, strict=True) if count < _FEW_ROWS]:
        notes.append(f"Too rare to learn well, with under {_FEW_ROWS} rows: {listed(rare)}.")
    if results.splits_episodes:
        notes.append(
            "The faults occur too few times to hold out whole, so the folds cut through them. The estimate "
            "covers only the episodes seen, and a new one may be harder."
        )
    if classifier.hull and "hull" not in classifier.learner.settings:
        notes.append(f"classifier.hull is for svm, and does nothing for {classifier.name}.")
    if extra := len({*model.required} - {*results.selected, *problem.data.conditions}):
        notes.append(f"For its residuals, the model reads {counted(extra, 'more variable')} than it selects.")
    return notes


def _held_out(results: Results) -> Table:
    assert results.error
    rates = results.alarm_rates
    lines = [
        ("this model", results.error.value, rates["false_alarm_rate"], rates["miss_rate"]),
        ("commonest label", results.constant_answer, None, None),
    ]
    caption = f"{repeats_caption(len(results.folds))} The error is the share of rows that are named wrongly."
    return rates_table(lines, caption)


def _winner(results: Results) -> list[Table]:
    model = results.full.model
    classifier = results.config.classifier
    chosen: dict[str, object] = {"classifier": classifier.name, **results.full.hyperparameters}
    if len(classifier.members) > 1:
        chosen |= {f"weight of {member.name}": round(member.weight, 2) for member in model.classifier.members}
    if model.memory:
        chosen |= {"alarm": f"{model.rule.k} of {model.rule.n}", "steady": model.steady}
    settings = hyperparameters_table(chosen)
    if (learnt := results.full.learnt_from) < len(results.data):
        sample = (
            f"The classifier learnt from {learnt:,} of the {len(results.data):,} rows (classifier.max_rows)."
        )
        settings = replace(settings, caption=f"{settings.caption} {sample}")
    return [
        settings,
        variables_file(results.selected),
        Table.file("features", pd.DataFrame({"feature": [model.sources[at].name for at in model.used]})),
    ]
