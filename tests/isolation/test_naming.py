import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from faultbench.evaluation.naming import NamingTally


def summary(labels, named, step=1000):
    labels, named, tally = np.array(list(labels)), np.array(list(named)), NamingTally(["."])
    for at in range(0, len(labels), step):
        part = slice(at, at + step)
        tally.add(labels[part], named[part], named[part] != ".", np.arange(len(labels))[part] == 0)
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
