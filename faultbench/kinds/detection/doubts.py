"""When not to believe a labelled run's choice of variables, in plain words."""

import numpy as np

from faultbench.evaluation.confounding import fault_stretches, follows_time, proxies, settings_held
from faultbench.kinds.detection.results import Results
from faultbench.wording import counted, listed

# A stand-in is as good if it raises the search's error by no more than this. It is a heuristic.
_AS_GOOD_FACTOR, _AS_GOOD_MARGIN = 1.1, 0.01
_ALIKE = 0.7  # the correlation at which two variables share half of their variance


def stretches_warning(results: Results) -> str | None:
    """It comes before all else, as no choice of variables can be trusted then."""
    data = results.data
    if not data.is_fault.any() or not (data.ordered or _drifting(results)):
        return None
    if not (found := fault_stretches(data.is_fault)):
        return None
    inside = sum(data.is_fault[rows].sum() for rows in found)
    which = "The faults come" if inside == data.is_fault.sum() else "Nearly all faults come"
    count = "one stretch" if len(found) == 1 else "two stretches"
    rows = listed(f"{rows.start + 1:,} to {rows.stop:,}" for rows in found)
    return (
        f"{which} in {count} of time (rows {rows}), and {count} cannot tell a cause from anything else that "
        "changed with time. Add faults from other days before acting on this."
    )


def doubts(results: Results) -> list[str]:
    """About the chosen variables, the gravest first."""
    if not results.is_a_choice:
        return _results_of_faults(results)
    return [
        *_results_of_faults(results),
        *_products(results),
        *_time(results),
        *_repeats(results),
        *_fewer(results),
    ]


def _results_of_faults(results: Results) -> list[str]:
    if not (second := results.full.without_results):
        return []
    look, them = ("look", "them") if len(second.left_out) > 1 else ("looks", "it")
    text = (
        f"{listed(results.names(second.left_out))} {look} like a result of the fault, filled in after "
        f"inspection: in one class nearly all rows hold the same value. If so, add {them} to dataset.ignore."
    )
    estimate = results.without_results
    if not second.selected:
        return [text]
    if estimate and estimate.signal == "none":
        return [f"{text} Without {them} there is no signal."]
    text += f" Without {them}, watch {listed(results.names(second.selected))}"
    if estimate and estimate.error:
        text += f": the held-out error is {estimate.error.value:.3f}"
    return [f"{text}."]


def _products(results: Results) -> list[str]:
    data, chosen, said = results.corrected, results.full.selected.tolist(), []
    marks = proxies(data.values, data.is_text)
    for text in sorted({text for number, text in marks.items() if {number, text}.intersection(chosen)}):
        numbers = [
            number for number in marks if marks[number] == text and (text in chosen or number in chosen)
        ]
        said.append(
            f"{listed(results.names(numbers))} only {'tell' if len(numbers) > 1 else 'tells'} the values of "
            f"{data.names[text]} apart. Anything else that differs between them could be the cause."
        )
    for column in chosen:
        if (
            column not in marks
            and not data.is_text[column]
            and (held := settings_held(data.values[:, column]))
        ):
            said.append(
                f"{data.names[column]} rests at {counted(held, 'setting')}, each for a long run of rows. It "
                "may only tell products or production runs apart, so anything else that differs between them "
                "could be the cause."
            )
    return said


def _drifting(results: Results) -> list[int]:
    """Chosen variables that drift down the file, which shows rows in time order even if no key says so."""
    data = results.corrected
    numbers = [column for column in results.full.selected if not data.is_text[column]]
    return [column for column in numbers if follows_time(data.values[:, column], data.is_fault)]


def _time(results: Results) -> list[str]:
    if not (slow := _drifting(results)):
        return []
    return [
        f"{listed(results.names(slow))} {'drift' if len(slow) > 1 else 'drifts'} slowly through the record, "
        "and may only follow time. Anything else that drifted could be the cause."
    ]


def _repeats(results: Results) -> list[str]:
    """Variables that others could replace, and those that the outer folds seldom chose."""
    record, said = results.full.record, []
    assert record
    most = _AS_GOOD_FACTOR * record.error + _AS_GOOD_MARGIN
    groups: list[set[int]] = []
    as_good = [one for one in results.full.stand_ins if one.error <= most and abs(one.correlation) >= _ALIKE]
    for pair in ({one.chosen, one.stand_in} for one in as_good):
        groups = [
            *(group for group in groups if not group & pair),
            pair.union(*(g for g in groups if g & pair)),
        ]
    for group in groups:
        said.append(
            f"{listed(results.names(sorted(group)), 10)} are interchangeable: they move together, and one "
            "does about as well as another."
        )
    replaceable = results.names(np.array(sorted(set().union(*groups)), int))
    shares, repeats = results.stability, len(results.folds)
    if seldom := [name for name in results.selected if shares.get(name, 1) < 0.5 and name not in replaceable]:
        counts = listed(f"{name} came up in {round(shares[name] * repeats)}" for name in seldom)
        said.append(f"The choice may be luck: in {repeats} searches on part of the rows, {counts}.")
    return said


def _fewer(results: Results) -> list[str]:
    """The search judges by a smooth loss, so say if the counted held-out errors needed fewer variables."""
    if not results.held_out or not (error := results.held_out.error):
        return []
    for choice in results.full.trade_off:
        if len(choice.variables) >= len(results.selected):
            break
        fewer = results.held_out_at(len(choice.variables))
        if fewer and fewer.error and fewer.error.value <= error.value:
            names = listed(results.names(choice.variables))
            return [f"Fewer variables did as well on held-out rows, so {names} may be enough."]
    return []
