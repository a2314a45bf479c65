"""What the inner folds decide: the weights of the blend, each fault's margin, and the alarm's filters."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench import progress
from faultbench.alarms.result import AlarmRule
from faultbench.arrays import Bools, Floats, Ints, columns_of, even_sample
from faultbench.config.isolation import IsolationConfig
from faultbench.errors import InputError
from faultbench.kinds.isolation.blend import Weights, sharpened, weigh
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.model import IsolationModel, RowScores
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import Choice, candidates, fit_members, with_classifier

_FALSE_ALARM = 0.01
_LEARNT_CELLS, _SCORED_CELLS, _SCORED_PROBABILITIES, _LONGEST_RUN = 10_000_000, 15_000_000, 1_000_000, 500
# Neighbouring rows are alike, so new normal rows go further than a quantile of the held-out ones.
_BEYOND = 0.5  # of the way from their median to that quantile
# Heuristics, tried on the sets named in blend.py.
_FEW_TREES = 50
_NORMAL_SHARE = 0.2  # normal rows count for at least this, as they are the rule in use, if not in training
_MARGIN_GAIN = 0.01  # a smaller margin must gain this share of its fault's rows
_RULE_GAIN = 0.005  # 1 of 1 must gain this share of all rows over 2 of 3, which ignores a lone flag
_STEADY_GAIN = 0.002  # and a shorter vote this share


@dataclass(frozen=True)
class OutOfFold:
    """Runs of training rows, with the probabilities that models which never saw them give."""

    problem: Problem
    probabilities: Floats
    settled: Bools  # normal, with no fault left in their windows


def out_of_fold(
    examples: Examples, choice: Choice, config: IsolationConfig
) -> tuple[Weights, OutOfFold | None]:
    """The weights of the members, and their blend's view of held-out rows if any choice needs it.

    Each fold learns its own residuals too, as a new normal row differs from an old one mostly by fitting
    those a little worse.
    """
    problem, names = examples.problem, candidates(examples, choice, config)
    fold_of = problem.folds(config.validation.folds, config.shuffle_seed)
    rules, votes = filters(config)
    has_choices = len(names) > 1 or _tunes_margins(problem, config) or len(rules) * len(votes) > 1
    if not (has_choices and fold_of.any()):
        return dict.fromkeys(names, (1 / len(names), 1.0)), None
    kept, lighter = _runs_to_score(examples), _lighter(config, len(examples.sources))
    seen = np.full((len(names), kept.sum(), len(problem.labels)), 1 / len(problem.labels))
    for fold in np.unique(fold_of[kept]):
        progress.report(fold / (fold_of.max() + 3))
        held = fold_of == fold
        with suppress(InputError):  # too little is left to learn from, so nothing is known of these rows
            inner = Examples(problem.take(~held), lighter)
            inputs = inner.inputs_of(problem.take(held).data, np.flatnonzero(kept[held]))
            inputs = columns_of(inputs, inner.features_of(choice.variables))
            members = fit_members(inner, choice, lighter, names)
            seen[:, held[kept]] = [member.probabilities(inputs) for member in members]
    weights = weigh(list(seen), problem.classes[kept]) if len(names) > 1 else [(1.0, 1.0)]
    blended = np.sum(
        [share * sharpened(one, power) for one, (share, power) in zip(seen, weights, strict=True)], 0
    )
    return (
        {name: pair for name, pair in zip(names, weights, strict=True) if pair[0]},
        OutOfFold(problem.take(kept), blended, problem.settled(examples.steps.memory)[kept]),
    )


def _runs_to_score(examples: Examples) -> Bools:
    """All the rows, or of too many, runs on which the alarm's filters can still be tried."""
    rows, classes = len(examples.problem), len(examples.problem.labels)
    most = min(_SCORED_CELLS // len(examples.sources), _SCORED_PROBABILITIES // classes)
    length = int(np.clip(most // (10 * classes), 1, _LONGEST_RUN))  # several runs of each class
    return np.isin(np.arange(rows) // length, even_sample(-(-rows // length), max(most // length, 1)))


def _lighter(config: IsolationConfig, features: int) -> IsolationConfig:
    block = config.classifier
    trees = min(block.trees, _FEW_TREES) if block.learner.forest else block.trees
    lighter = with_classifier(
        config, trees=trees, max_rows=min(block.max_rows, _LEARNT_CELLS // features + 1)
    )
    return lighter.model_copy(update={"alarm": config.alarm.model_copy(update={"unknown": False})})


def with_alarm_tuned(model: IsolationModel, held: OutOfFold, config: IsolationConfig) -> IsolationModel:
    """Whatever the config leaves open is set so that many held-out rows are named correctly."""
    classes, complete = held.problem.classes, np.ones(len(held.problem), bool)
    seen, weights = RowScores(held.probabilities, ~complete), np.ones(len(classes))
    normal = (classes == 0) & model.has_normal
    if 0 < normal.mean() < _NORMAL_SHARE:
        weights = np.where(normal, _NORMAL_SHARE / normal.mean(), (1 - _NORMAL_SHARE) / (1 - normal.mean()))

    def accuracy(one: IsolationModel) -> float:
        right = one.decide(seen, complete, held.problem.data.sequences).named == classes
        return float(np.average(right, weights=weights))

    def first_within(options: list[IsolationModel], loss: float) -> IsolationModel:
        shares = np.array([accuracy(one) for one in options] if len(options) > 1 else [1.0])
        return options[int(np.argmax(shares >= shares.max() - loss))]

    rules, votes = filters(config)
    model = first_within([replace(model, rule=rule, steady=votes[-1]) for rule in rules], _RULE_GAIN)
    if _tunes_margins(held.problem, config) and held.settled.any():
        margins = _margins(held.probabilities[held.settled], model.rule, config)
        if config.alarm.false_alarm is None:
            margins = _affordable(margins, held.probabilities, classes, weights)
        model = replace(model, margins=np.maximum(margins, config.alarm.lead))
    return first_within([replace(model, steady=vote) for vote in votes], _STEADY_GAIN)


def filters(config: IsolationConfig) -> tuple[list[AlarmRule], list[int]]:
    """The rules and the lengths of the vote to choose from, steadiest first."""
    alarm, windows = config.alarm, config.features.windows or []
    rules = [AlarmRule(2, 3), AlarmRule()] if windows else [AlarmRule()]
    if n := alarm.n or alarm.k:
        rules = [AlarmRule(alarm.k or n // 2 + 1, n)]
    return rules, [alarm.steady] if alarm.steady else [*windows[::-1], 1]


def _tunes_margins(problem: Problem, config: IsolationConfig) -> bool:
    asked = config.alarm.false_alarm
    return problem.has_normal and (asked < 1 if asked else bool(config.features.windows))


def _margins(normal: Floats, rule: AlarmRule, config: IsolationConfig) -> Floats:
    """For each fault, a high quantile of P(fault) - P(normal) over out-of-fold normal rows.

    A fault that looks like normal needs a large margin, and the others none.
    """
    faults = normal[:, 1:]
    # A row that is taken for one fault says nothing of the margins that the others need.
    best = faults.max(axis=1, keepdims=True)
    leads = faults - np.where(faults < best, np.maximum(normal[:, :1], best), normal[:, :1])
    # A margin that lasts for fewer than k rows raises no alarm.
    lasting = sliding_window_view(leads, min(rule.k, len(normal)), axis=0).min(axis=2)
    rate = (config.alarm.false_alarm or _FALSE_ALARM) / lasting.shape[1]
    middle, high = np.quantile(lasting, [0.5, 1 - rate], axis=0)
    return np.asarray(np.minimum(high + _BEYOND * (high - middle), (1 + high) / 2))


def _affordable(margins: Floats, probabilities: Floats, classes: Ints, weights: Floats) -> Floats:
    """Each margin is cut for as long as that gains its fault more weight than it loses in normal rows.

    Where some faults look like normal, full margins might call nearly every row normal.
    """
    likeliest = probabilities[:, 1:].argmax(axis=1)
    leads = probabilities[:, 1:].max(axis=1) - probabilities[:, 0]
    worth = weights * ((classes == likeliest + 1) * 1.0 - (classes == 0))
    options = np.outer(np.linspace(1, 0, 9), margins)
    gains = np.array(
        [np.bincount(likeliest, worth * (leads > one[likeliest]), len(margins)) for one in options]
    )
    slack = _MARGIN_GAIN * np.bincount(classes, weights, len(margins) + 1)[1:]
    return options[(gains >= gains.max(axis=0) - slack).argmax(axis=0), np.arange(len(margins))]
