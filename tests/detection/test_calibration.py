"""The limit of a trained model, against the rules of docs/method.md."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.monitoring import model_for
from tests.detection.test_search_error import best_cut
from tests.support import planted


def model_of(data, **blocks):
    return model_for(data, alarm={"guard": False}, **blocks)


@pytest.mark.parametrize("max_rows", [100, 2000])
@pytest.mark.parametrize("a1", [0.1, 0.5, 0.9])
def test_the_weighted_limit_is_the_best_cut_of_all_training_rows_or_on_its_safer_side(a1, max_rows):
    data = planted(rows=300, variables=2, faults=70, shift=2)
    blocks = {"optimizer": {"name": "none", "max_rows": max_rows}, "weights": {"a1": a1, "a2": 1 - a1}}
    verdicts = model_of(data, classifier={"C": 1e-4, "s": 3}, **blocks).score(data.values)
    moved = round(verdicts.limit - best_cut(verdicts.score, data.is_fault, a1), 9)
    assert np.sign(moved) in (0, np.sign(a1 - 0.5))


@pytest.mark.parametrize("s", [1, 2, 4])
def test_with_room_for_every_row_none_lies_beyond_the_radius(s):
    data = planted(faults=0)
    verdicts = model_of(data, classifier={"C": 1, "s": s, "limit": "radius"}).score(data.values)
    assert not verdicts.alarm.any()
    assert verdicts.limit == pytest.approx(verdicts.score.max(), rel=1e-4)


def test_the_false_alarm_limit_is_a_quantile_of_rows_that_neither_scaling_nor_fit_saw():
    data, fresh = planted(rows=40, faults=0), []
    for held in np.split(np.arange(40), 10):
        seen = np.delete(data.values, held, axis=0)
        # A linear centre with equal multipliers is the mean.
        fresh.extend((((data.values[held] - seen.mean(axis=0)) / seen.std(axis=0)) ** 2).sum(axis=1))
    model = model_of(data, classifier={"kernel": "linear", "limit": {"false_alarm": 0.1}})
    assert model.score(data.values).limit == pytest.approx(np.quantile(fresh, 0.9, method="weibull"))


def test_the_limit_on_a_smoothed_score_allows_for_few_independent_stretches():
    rates = []
    for seed in range(40):
        data = replace(planted(seed, rows=3200, variables=3, faults=0), ordered=True)
        model = model_of(data.take(np.arange(200)), dynamics={"lags": 0, "smoothing": 16})
        rates.append(model.score(data.values[200:]).alarm.mean())
    assert np.mean(rates) == pytest.approx(0.01, abs=0.004)
