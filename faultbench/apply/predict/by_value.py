"""`predict` with a model for each value of dataset.by. Without that key there is one model, under ""."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from faultbench.apply.health import verdict
from faultbench.apply.request import Request
from faultbench.errors import InputError
from faultbench.kinds.by_value import side_by_side
from faultbench.kinds.experiment import Outcome
from faultbench.wording import counted, listed, quoted


def as_one(
    request: Request,
    outcomes: dict[str, Outcome],
    unseen: Mapping[str, int],
    notes: list[str],
    refusals: Sequence[str] = (),
) -> Outcome:
    """`unseen` counts the rows of values that have no model, and `notes` are the reader's."""
    column, problems = request.spec.by or "", list(refusals)
    if not outcomes:
        raise InputError(
            problems[0]
            if problems
            else f"{request.source_name} has {column} {quoted(unseen)}, and the models are for "
            f"{quoted(request.saved.by)}."
        )
    if unseen:
        counts = listed(f"'{value}' ({counted(count, 'row')})" for value, count in unseen.items())
        problems.append(f"Not predicted, as training had no such {column}: {counts}.")
    whole = _side_by_side(column, outcomes, unseen, problems) if request.saved.by else outcomes[""]
    return replace(whole, report=replace(whole.report, notes=[*notes, *whole.report.notes]))


def _side_by_side(
    column: str, outcomes: dict[str, Outcome], unseen: Mapping[str, int], problems: list[str]
) -> Outcome:
    reasons: dict[str, list[str]] = {"ok": [], "blind": [], "stale": []}
    for value, outcome in outcomes.items():
        if health := outcome.report.health:
            reasons[health.status] += [f"{value}: {why}" for why in health.reasons]
    if problems:
        reasons["blind"].append("Some rows were not predicted.")
    whole = side_by_side(column, outcomes)
    answer, health = [*whole.report.answer, *problems], verdict(reasons["blind"], reasons["stale"])
    report = replace(whole.report, answer=answer, health=health)
    return replace(whole, summary=whole.summary | {"unseen": dict(unseen)}, report=report)
