"""A detection run's findings in plain words."""

from faultbench.detection.findings import Findings
from faultbench.detection.held_out import Estimate
from faultbench.evaluation.folds import fault_episodes
from faultbench.report.document import as_text
from faultbench.wording import counted, listed


def answer(findings: Findings) -> list[str]:
    held_out, record = findings.held_out, findings.full.record
    total = len(findings.data.names)
    if len(findings.selected) == total or not findings.full.trade_off:
        watch = "all " * (len(findings.selected) == total > 1) + counted(len(findings.selected), "variable")
    else:
        watch = listed(findings.selected)
    if held_out is None:
        sentences = [f"Watch {watch}.", "There is no held-out estimate, so the error on new rows is unknown."]
    elif held_out.error is None:
        sentences = [
            f"Watch {watch}. Expect false alarms on {held_out.false_alarms.percent} of normal rows.",
            "The model learnt from normal rows alone, so how many faults it misses is unknown.",
        ]
    else:
        sentences = _with_faults(findings, held_out, watch)
    if findings.not_judged:
        sentences.append(
            f"{findings.not_judged:.1%} of the rows lack a value that the model needs, and are not judged."
            + " Faults among them count as misses." * bool(record)
        )
    if record and not record.feasible:
        sentences.insert(
            0,
            f"No subset found meets constraints.max_f1 = {findings.config.constraints.max_f1:g}. "
            f"The nearest, described here, has f1 = {record.error:.4f}.",
        )
    return [*sentences, *_search(findings)]


def figures(findings: Findings) -> dict[str, str]:
    shown = {}
    if held_out := findings.held_out:
        if held_out.error:
            shown["Held-out error"] = f"{held_out.error.value:.3f}"
        shown["False alarms"] = f"{held_out.false_alarms.value:.1%}"
        if held_out.misses:
            shown["Misses"] = f"{held_out.misses.value:.1%}"
    return shown | {"Variables": f"{len(findings.selected)} of {len(findings.data.names)}"}


def notes(findings: Findings) -> list[str]:
    data, model = findings.data, findings.full.model
    said = list(data.notes)
    if findings.full.record is None and (idle := [n for n in data.names if n not in findings.selected]):
        said.append(f"The detector leaves out columns that never move or are often blank: {listed(idle)}.")
    if extra := len(model.required) - len(findings.selected):
        said.append(
            f"Denoising mixes columns, so the model reads {counted(extra, 'more variable')} than it selects."
        )
    if findings.folds and data.ordered and (episodes := fault_episodes(data)):
        split = any(findings.fold_of[run.start] != findings.fold_of[run.stop - 1] for run in episodes)
        if split or len(episodes) < len(findings.folds):
            said.append(
                f"The faults come in {counted(len(episodes), 'episode')}, too few to hold out whole in "
                "every fold. The estimate covers only the episodes seen, and a new one may be harder."
            )
    missed = [label for label, share in findings.detection_by_label.items() if share < 0.5]
    if 0 < len(missed) < len(findings.detection_by_label):
        said.append(f"Most held-out rows labelled {listed(missed)} were missed.")
    return said


def _with_faults(findings: Findings, held_out: Estimate, watch: str) -> list[str]:
    assert held_out.error and held_out.misses and held_out.balanced
    error, balanced = held_out.error, held_out.balanced
    measured = f"Held-out error {error.value:.3f} (95% interval {error.low:.3f} to {error.high:.3f})"
    if (everything := findings.all_variables) and everything.error:
        measured += f", against {everything.error.value:.3f} with all variables and"
    else:
        measured += ", against"
    measured += f" {findings.constant_answer:.3f} for a constant answer."
    a1, a2 = findings.config.weights.normalised
    constant = "alarming on every row" if a1 <= a2 else "never alarming"
    expect = (
        f"Expect false alarms on {held_out.false_alarms.percent} of normal rows, and to miss "
        f"{held_out.misses.percent} of fault rows."
    )
    useless = error.value >= findings.constant_answer
    if held_out.signal != "none":
        lead = (
            f"Watch {watch}."
            if held_out.signal == "clear"
            else f"The signal is weak. The best found is {watch}."
        )
        return [
            lead,
            measured,
            expect,
            *[f"With these weights the model does not beat {constant}."] * useless,
        ]
    no_signal = "There is no signal: on held-out rows the model cannot be told from chance."
    if a1 != a2:  # such weights can make a constant answer the search's best, even where there is a signal
        lead = f"With these weights the model does not beat {constant}." if useless else no_signal
        hint = f"No signal shows at these weights, so do not act on the choice of {watch}."
        return [lead, measured, expect, f"{hint} Equal weights may find one."]
    return [
        no_signal,
        measured,
        f"Its balanced error is {balanced.percent}, where guessing gives 50%. Any real effect is too weak "
        f"to show in these rows, so do not act on the search's choice of {watch}.",
    ]


def _search(findings: Findings) -> list[str]:
    record = findings.full.record
    chosen = dict(findings.full.hyperparameters)
    if chosen.get("C_used") == chosen.get("C"):
        chosen.pop("C_used", None)
    if not findings.config.denoise:
        del chosen["denoise_level"]
    settings = ", ".join(f"{name} = {as_text(value)}" for name, value in chosen.items())
    if record is None:
        return [f"Settings: {settings}."]
    text = f"In the search, f = {record.objective:.4f} and f1 = {record.error:.4f}, which is optimistic"
    text += f" ({settings})." if settings else "."
    if record.certified:
        text += " No other subset or grid value has a lower f."
    elif record.lower_bound is not None:
        text += (
            f" It is not proven best: f could be lower by up to {record.objective - record.lower_bound:.4f}."
        )
    return [text]
