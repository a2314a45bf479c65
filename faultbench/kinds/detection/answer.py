"""A detection run's results in plain words."""

from faultbench.evaluation.alarms import Estimate
from faultbench.evaluation.splits import fault_episodes
from faultbench.kinds.constraints import unmet_constraints
from faultbench.kinds.detection.doubts import doubts, stretches_warning
from faultbench.kinds.detection.effects import directions, rule_sentences
from faultbench.kinds.detection.results import Results
from faultbench.report.common import NO_ESTIMATE, error_sentence, unjudged_sentence, unmet_sentence
from faultbench.report.document import as_text
from faultbench.wording import counted, listed

_LOSSES = {"brier": "smoothed Brier score", "rank": "share of misranked pairs", "counted": "weighted error"}
_PROMISING = 0.38  # a balanced error below this is more than a slight lead over chance


def answer(results: Results) -> list[str]:
    held_out, record = results.held_out, results.full.record
    watch = _watched(results)
    if held_out is None:
        sentences = [f"Watch {watch}.", *_explanation(results), NO_ESTIMATE, *rule_sentences(results)]
    elif held_out.error is None:
        sentences = [
            f"Watch {watch}. Expect false alarms on {held_out.false_alarms.percent} of normal rows.",
            "The model learnt from normal rows alone, so how many faults it misses is unknown.",
        ]
    else:
        sentences = _with_faults(results, held_out, watch)
    if (rule := results.full.model.rule).n > 1 and not results.config.alarm.n:
        sentences.append(
            f"As faults last, an alarm takes {rule.k} flagged rows among the last {rule.n} (alarm.n)."
        )
    if results.not_judged:
        sentences.append(unjudged_sentence(results.not_judged, has_faults=bool(record)))
    if warning := stretches_warning(results):
        sentences.insert(0, warning)
    if record and results.config.optimizer.name == "exact":
        sentences.append(search_sentence(results))
    return [*unmet_sentence(record, results.config.constraints.max_f1), *sentences]


def _watched(results: Results) -> str:
    data, count = results.data, len(results.selected)
    if results.is_a_choice:
        watched = listed(results.selected)
    else:
        watched = f"all {count:,} variables" if count == len(data.names) > 1 else counted(count, "variable")
    given = results.names(results.full.model.corrections.reads)
    return f"{watched} (given {listed(given)})" if given else watched


def figures(results: Results) -> dict[str, str]:
    shown = {}
    if held_out := results.held_out:
        if held_out.error:
            shown["Held-out error"] = f"{held_out.error.value:.3f}"
        shown["False alarms"] = f"{held_out.false_alarms.value:.1%}"
        if held_out.misses:
            shown["Misses"] = f"{held_out.misses.value:.1%}"
            if results.alarms.any():
                shown["Alarms that are real"] = f"{results.data.is_fault[results.alarms].mean():.0%}"
    return shown | {"Variables": f"{len(results.selected)} of {len(results.data.names)}"}


def notes(results: Results) -> list[str]:
    data, model = results.data, results.full.model
    said = [*data.notes, *unmet_constraints(results.config)]
    if results.full.record is None and (idle := [name for name in data.names if name not in model.required]):
        said.append(f"The detector leaves out columns that never move or are often blank: {listed(idle)}.")
    if extra := len(model.pipeline.reads) - len(results.selected):
        said.append(
            f"Denoising mixes columns, so the model reads {counted(extra, 'more variable')} than it selects."
        )
    if results.folds and data.ordered and (episodes := fault_episodes(data)):
        split = any(results.fold_of[run.start] != results.fold_of[run.stop - 1] for run in episodes)
        if split or len(episodes) < len(results.folds):
            said.append(
                f"The faults come in {counted(len(episodes), 'episode')}, too few to hold out whole in "
                "every fold. The estimate covers only the episodes seen, and a new one may be harder."
            )
    missed = [label for label, share in results.detection_by_label.items() if share < 0.5]
    if 0 < len(missed) < len(results.detection_by_label):
        said.append(f"Most held-out rows labelled {listed(missed)} were missed.")
    return said


def caution(results: Results) -> str | None:
    held_out = results.held_out
    if held_out is None or held_out.error is None:
        return None
    if held_out.error.value >= results.constant_answer and (results.signal != "none" or _is_blinded(results)):
        return f"With these weights the model does not beat {_constant(results)}."
    if results.signal != "none":
        return None
    assert held_out.balanced
    if held_out.balanced.value < _PROMISING:
        return "There is no signal that these rows can prove: the faults are too few to rule out chance."
    return "There is no signal: on held-out rows the model cannot be told from chance."


def _is_blinded(results: Results) -> bool:
    """An uncalibrated score is judged only at its limit, where lopsided weights can hide a signal."""
    a1, a2 = results.config.weights.normalised
    return a1 != a2 and not results.config.classifier.is_calibrated


def _explanation(results: Results) -> list[str]:
    if not results.full.record:
        return []
    return [*(directions(results) if results.is_a_choice else []), *doubts(results)]


def _expectation(results: Results, held_out: Estimate) -> list[str]:
    """The held-out rates. They are promised only if most outer folds had the saved model's variables."""
    assert held_out.misses
    alarms, is_fault = results.alarms, results.data.is_fault
    missed, caught, false = (
        round(1000 * rows.mean()) for rows in (~alarms & is_fault, alarms & is_fault, alarms & ~is_fault)
    )
    counts = f"Of every 1,000 held-out rows, {caught + false:,} were flagged: "
    counts += f"{caught} faults were caught, and {missed} missed."
    if alarms.any():
        counts += f" {is_fault[alarms].mean():.0%} of the alarms were real."
    false_alarms, misses = (
        f"{held_out.false_alarms.percent} of normal rows",
        f"{held_out.misses.percent} of fault rows",
    )
    if results.same_variables is None or results.same_variables > 0.5:
        return [counts, f"Expect false alarms on {false_alarms}, and to miss {misses}."]
    return [
        counts,
        f"On held-out rows there were false alarms on {false_alarms}, and {misses} were missed. Most of "
        "the folds chose other variables than the saved model has, so these rates are not promised for it.",
    ]


def _constant(results: Results) -> str:
    a1, a2 = results.config.weights.normalised
    return "alarming on every row" if a1 <= a2 else "never alarming"


def _with_faults(results: Results, held_out: Estimate, watch: str) -> list[str]:
    assert held_out.error and held_out.misses and held_out.balanced
    rivals = f"{results.constant_answer:.3f} for {_constant(results)}"
    if (everything := results.all_variables) and everything.error:
        rivals = f"{everything.error.value:.3f} with all variables and {rivals}"
    measured = error_sentence(held_out.error, rivals)
    expect, cautions = _expectation(results, held_out), list(filter(None, [caution(results)]))
    if results.signal != "none":
        lead = (
            f"Watch {watch}."
            if results.signal == "clear"
            else f"The signal is weak. The best found is {watch}."
        )
        if stretches_warning(results):
            lead = f"The faults are best told from the other rows by {watch}."
        return [lead, *_explanation(results), *expect, measured, *cautions, *rule_sentences(results)]
    if _is_blinded(results):
        advice = f"No signal shows at these weights, so do not act on the choice of {watch}."
        return [*cautions, measured, *expect, f"{advice} Equal weights may find one."]
    if held_out.balanced.value < _PROMISING:
        return [
            *cautions,
            measured,
            *expect,
            f"{watch} may work. Add faults from other days before relying on it.",
            *doubts(results),
        ]
    return [
        *cautions,
        measured,
        f"Any effect is too weak to show in these rows, so do not act on the choice of {watch}.",
    ]


def search_sentence(results: Results) -> str:
    record = results.full.record
    assert record
    chosen = results.full.hyperparameters
    searched = ("C", "s", *(("denoise_level",) if results.config.denoise else ()))
    settings = listed(f"{name} = {as_text(chosen[name])}" for name in searched if name in chosen)
    text = f"The search chose {settings}. Its" if settings else "The search's"
    text += f" own {_LOSSES[results.config.search_loss]}, {record.error:.4f}, is optimistic. "
    text += f"Its objective is f = {record.objective:.4f}"
    if record.certified:
        return f"{text}, and no other candidate's is lower."
    if record.lower_bound is not None:
        return f"{text}, not proven best: the bound is {record.lower_bound:.4f}."
    return f"{text}."
