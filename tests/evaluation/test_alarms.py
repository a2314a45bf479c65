from itertools import groupby

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, f1_score

from faultbench.evaluation.alarms import AlarmScorer, NamingScorer, estimate, score_alarms


def summary(labels, named, step=1000):
    labels, named, tally = np.array(list(labels)), np.array(list(named)), NamingScorer(["."])
    for at in range(0, len(labels), step):
        part = slice(at, at + step)
        tally.add(
            labels[part], named[part], ~np.isin(named[part], [".", ""]), np.arange(len(labels))[part] == 0
        )
    return tally.summary()


@pytest.mark.parametrize("step", [1, 4, 1000])
def test_delays_misses_and_false_alarms(step):
    found = summary(
        "....aaaaa....bbb..aaa..",
        ".bb...baaaa.a......aa..",
        step,
    )
    a, b = found["faults"]
    assert (a["episodes"], a["missed"], a["delay_rows"], a["longest_delay_rows"], a["naming_delay_rows"]) == (
        2,
        0,
        1.5,
        2,
        2,
    )
    assert (b["episodes"], b["missed"], b["delay_rows"], b["false_alarms"]) == (1, 1, None, 1)
    assert (found["false_alarms"], found["false_alarm_rows"], found["lingering_rows"]) == (2, 3, 2)
    assert found["rows_between_false_alarms"] == 6


def test_the_matrix_equals_scikit_learn():
    labels, named = np.random.default_rng(0).choice(list(".abc"), (2, 500), p=[0.5, 0.3, 0.1, 0.1])
    found = summary(labels, named, 37)
    assert found["confusion"]["counts"] == confusion_matrix(labels, named).tolist()
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, named))


def test_a_fault_row_that_was_not_judged_is_missed_and_named_wrongly():
    found = summary([*"..aaaa.."], [".", "", "a", "", "a", "a", "", "a"])
    (line,) = found["faults"]
    assert (line["detected"], line["named"], line["taken_for"], line["episodes"]) == (
        0.75,
        0.75,
        "not judged",
        1,
    )
    assert (found["normal_rows"], found["false_alarms"], found["lingering_rows"]) == (2, 0, 1)


def random_record(seed, rows=120):
    rng = np.random.default_rng(seed)
    alarm, is_fault = (rng.random((2, rows)) < 0.2).cumsum(axis=1) % 2 == 1
    judged, labelled = rng.random((2, rows)) < 0.8
    return alarm & judged, judged, is_fault & labelled, rng.random(rows) < 0.04, labelled


def by_brute_force(alarm, judged, is_fault, starts, labelled):
    def runs(flags, known):
        sequence = starts.cumsum()
        found = groupby(np.flatnonzero(known), lambda row: (sequence[row], flags[row]))
        return [list(run) for (_, flag), run in found if flag]

    faults, normal = runs(is_fault, labelled), labelled & ~is_fault & judged
    delays = [next(row for row in run if alarm[row]) - run[0] for run in faults if alarm[run].any()]
    return {
        "miss_rate": 1 - alarm[is_fault].mean(),
        "false_alarm_rate": alarm[normal].mean(),
        "f1_score": f1_score(is_fault[labelled], alarm[labelled]),
        "fault_episodes": len(faults),
        "episodes_detected": len(delays),
        "mean_delay_rows": np.mean(delays),
        "false_episodes": sum(normal[run].any() and not is_fault[run].any() for run in runs(alarm, judged)),
    }


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_the_scorer_equals_brute_force_however_the_rows_are_cut(step):
    for seed in range(12):
        record, scorer = random_record(seed), AlarmScorer()
        for at in range(0, 120, step):
            scorer.add(*(column[at : at + step] for column in record))
        expected = by_brute_force(*record)
        assert {key: scorer.summary()[key] for key in expected} == pytest.approx(expected)


def test_streams_that_take_turns_keep_their_own_episodes():
    records, scorer = [random_record(seed) for seed in (0, 1)], AlarmScorer()
    for at in range(0, 120, 5):
        for name, record in zip("ab", records, strict=True):
            scorer.add(*(column[at : at + 5] for column in record), stream=name)
    for key in ("fault_episodes", "episodes_detected", "false_episodes"):
        assert scorer.summary()[key] == sum(by_brute_force(*record)[key] for record in records)


def test_the_held_out_estimate_has_the_scorers_rates():
    record = random_record(0)[:3]
    found, scored = estimate(*record), score_alarms(*record)
    assert found.misses.value == pytest.approx(scored["miss_rate"])
    assert found.false_alarms.value == pytest.approx(scored["false_alarm_rate"])
