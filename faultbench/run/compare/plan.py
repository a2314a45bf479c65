"""From compare's arguments to the runs that it makes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from faultbench.config.common import BaseConfig, ComparisonConfig, Method
from faultbench.config.loader import Draft, parse_override
from faultbench.config.problems import validate
from faultbench.config.yaml_text import one_line, parse_yaml, read_yaml
from faultbench.errors import InputError

_MOST_METHODS = 200  # every pair of them is tested


@dataclass(frozen=True)
class Entry:
    case: str  # the config's name
    method: str
    learner: str
    repeat: int
    config: BaseConfig


class Study(NamedTuple):
    cases: dict[str, Draft]  # with the overrides that all methods share
    methods: list[Method]
    sweep: dict[str, list[Any]]
    repeats: int


def study_of(
    paths: Sequence[Path],
    optimizers: Sequence[str] = (),
    classifiers: Sequence[str] = (),
    repeats: int | None = None,
    overrides: Sequence[str] = (),
    sweeps: Sequence[str] = (),
) -> Study:
    """One comparison file, or any number of experiment configs. The command line has the last word."""
    if len(paths) == 1 and "configs" in (tree := read_yaml(paths[0])):
        given, folder = validate(ComparisonConfig, tree, str(paths[0])), paths[0].parent
    else:
        given, folder = ComparisonConfig(configs=list(paths)), Path()
    if isinstance(given.configs, dict):
        drafts = {
            name: Draft(own, f"{paths[0]}, {name}", folder)
            if isinstance(own, dict)
            else Draft.of(folder / own)
            for name, own in given.configs.items()
        }
    else:
        files = list(dict.fromkeys((folder / path).resolve() for path in given.configs))
        drafts = dict(zip(_names_of(files), map(Draft.of, files), strict=True))
    cases = {name: draft.changed([*given.overrides, *overrides]) for name, draft in drafts.items()}
    configs = [draft.as_written() for draft in cases.values()]
    if len(kinds := sorted({config.kind for config in configs})) > 1:
        raise InputError(
            f"The configs are of different kinds ({', '.join(kinds)}); compare one kind at a time."
        )
    methods, sweep = given.methods, given.sweep | dict(map(_parse_sweep, sweeps))
    if not methods or optimizers or classifiers:
        optimizers = optimizers or given.optimizers or [m.optimizer for m in methods if m.optimizer]
        classifiers = classifiers or given.classifiers or [m.classifier for m in methods if m.classifier][:1]
        if not (optimizers or classifiers or sweep):
            optimizers, classifiers = configs[0].compared_optimizers, configs[0].compared_learners
        pairs = dict.fromkeys(product(optimizers or [""], classifiers or [""]))
        methods = [Method(optimizer=o or None, classifier=c or None) for o, c in pairs]
    count = sum(prod(map(len, (sweep | method.sweep).values())) for method in methods)
    if count > _MOST_METHODS:
        raise InputError(
            f"That makes {count:,} methods, and compare takes {_MOST_METHODS}. Sweep fewer values."
        )
    usual_repeats = None if "repeats" in given.model_fields_set else configs[0].compared_repeats
    return Study(cases, methods, sweep, repeats or usual_repeats or given.repeats)


def _names_of(files: list[Path]) -> list[str]:
    """Their stems, with as many folders as tell them apart."""
    for depth in range(1, max(len(file.parts) for file in files) + 1):
        names = ["/".join(file.with_suffix("").parts[-depth:]) for file in files]
        if len(set(names)) == len(files):
            return names
    return list(map(str, files))


def _parse_sweep(sweep: str) -> tuple[str, list[Any]]:
    key, _, text = sweep.partition("=")
    if not key or not (values := parse_yaml(f"[{text}]", f"--sweep {key}")):
        raise InputError(f"--sweep {sweep}: write key=a,b,c, such as denoise.level=1,2,3.")
    return key.strip(), values


def entries_of(study: Study) -> list[Entry]:
    found: dict[tuple[str, str], BaseConfig] = {}
    ignored: list[dict[tuple[str, str], str]] = []
    swept: set[str] = set()
    for method in study.methods:
        sweep = study.sweep | method.sweep
        runs: dict[tuple[str, ...], dict[str, BaseConfig]] = {}  # swept values -> case -> config
        for values in product(*(map(one_line, own) for own in sweep.values())):
            changes = [f"{key}={value}" for key, value in zip(sweep, values, strict=True)]
            runs[values], complaints = _configs_for(study, method, changes)
            ignored.append(complaints)
        effective = _with_effect(list(sweep), runs)
        swept.update(effective)
        for values, configs in runs.items():
            shown = [f"{k}={v}" for k, v in zip(sweep, values, strict=True) if k in effective]
            label = _label(method, list(configs.values()), shown)
            for case, config in configs.items():
                if found.setdefault((case, label), config).model_dump() != config.model_dump():
                    raise InputError(f"Two methods are called '{label}'; give each a `name` of its own.")
    if ignored_by_all := set(ignored[0]).intersection(*ignored):
        raise InputError(ignored[0][min(ignored_by_all)])
    for sweep in (study.sweep, *(method.sweep for method in study.methods)):
        if idle := [key for key, values in sweep.items() if len(values) > 1 and key not in swept]:
            raise InputError(
                f"--sweep {idle[0]} changes none of these methods. Check the key and its values."
            )
    return [
        Entry(
            case,
            label,
            getattr(config, config.learner_key).name,
            repeat,
            config.model_copy(update={"seed": config.seed + repeat}),
        )
        for wanted in study.cases
        for (case, label), config in found.items()
        if case == wanted
        for repeat in range(study.repeats)
    ]


def _configs_for(
    study: Study, method: Method, swept: list[str]
) -> tuple[dict[str, BaseConfig], dict[tuple[str, str], str]]:
    """By case; and by case and key, a complaint for each key that this method lacks."""
    configs, complaints = {}, {}
    own = [".".join(parse_override(override)[0]) for override in method.overrides]
    for case, draft in study.cases.items():
        asked = {"optimizer": method.optimizer, draft.config_class.learner_key: method.classifier}
        names = [f"{block}.name={name}" for block, name in asked.items() if name]
        configs[case], lacking = draft.changed([*names, *swept, *method.overrides]).settled()
        for key, complaint in lacking.items():
            if key in own:
                raise InputError(complaint)
            complaints[case, key] = complaint
    return configs, complaints


def _with_effect(keys: list[str], runs: dict[tuple[str, ...], dict[str, BaseConfig]]) -> set[str]:
    """The swept keys that, changed alone, change a config. The others do not multiply the runs."""
    effective = set()
    for first, second in combinations(runs, 2):
        differing = [key for key, a, b in zip(keys, first, second, strict=True) if a != b]
        if len(differing) == 1 and any(
            config.model_dump() != runs[second][case].model_dump() for case, config in runs[first].items()
        ):
            effective.update(differing)
    return effective


def _label(method: Method, configs: list[Any], swept: list[str]) -> str:
    """Such as gbpso-svdd level=2. It is one for all cases, so a part that varies between them is left out."""
    searches = hasattr(configs[0], "optimizer") and (method.optimizer or configs[0].compared_optimizers)
    blocks = ["optimizer", configs[0].learner_key] if searches else [configs[0].learner_key]
    names = [{getattr(config, block).name for config in configs} for block in blocks]
    base = method.name or "-".join(min(own) for own in names if len(own) == 1) or "as configured"
    changes = [change.partition("=") for change in [*([] if method.name else method.overrides), *swept]]
    ends = Counter(key.rpartition(".")[2] for key, _, _ in changes)
    short = {key: end for key, _, _ in changes if ends[end := key.rpartition(".")[2]] == 1}
    return " ".join([base, *(f"{short.get(key, key)}={value}" for key, _, value in changes)])
