"""From compare's arguments to the runs that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from faultbench.config.common import BaseConfig, ComparisonConfig, Method
from faultbench.config.loader import load_config
from faultbench.config.problems import validate
from faultbench.config.yaml_text import read_yaml
from faultbench.errors import InputError


@dataclass(frozen=True)
class Entry:
    case: str  # the config's name
    method: str
    learner: str
    repeat: int
    config: BaseConfig


def study_of(
    paths: Sequence[Path],
    optimizers: Sequence[str],
    classifiers: Sequence[str],
    repeats: int | None,
    overrides: Sequence[str],
) -> ComparisonConfig:
    """One comparison file, or any number of experiment configs. The command line has the last word."""
    if len(paths) == 1 and "configs" in (tree := read_yaml(paths[0])):
        study, folder = validate(ComparisonConfig, tree, str(paths[0])), paths[0].parent
    else:
        study, folder = ComparisonConfig(configs=list(paths)), Path()
    methods, first = study.methods, load_config(folder / study.configs[0], [*study.overrides, *overrides])
    usual_repeats = None if "repeats" in study.model_fields_set else first.compared_repeats
    if not methods or optimizers or classifiers:
        optimizers = optimizers or study.optimizers or [m.optimizer for m in methods if m.optimizer]
        classifiers = classifiers or study.classifiers or [m.classifier for m in methods if m.classifier][:1]
        if not optimizers and not classifiers:
            optimizers, classifiers = first.compared_optimizers, first.compared_learners
        pairs = product(optimizers or [""], classifiers or [""])
        methods = [Method(optimizer=o or None, classifier=c or None) for o, c in pairs]
    return ComparisonConfig(
        configs=list(dict.fromkeys((folder / path).resolve() for path in study.configs)),
        methods=list(dict.fromkeys(methods)),
        repeats=repeats or usual_repeats or study.repeats,
        overrides=[*study.overrides, *overrides],
    )


def entries_of(study: ComparisonConfig) -> list[Entry]:
    stems = [path.stem for path in study.configs]
    entries = {}
    for path in study.configs:
        case = path.stem if stems.count(path.stem) == 1 else str(path.with_suffix(""))
        key = load_config(path, study.overrides).learner_key
        for method in study.methods:
            asked = {"optimizer": method.optimizer, key: method.classifier}
            changes = [f"{block}.name={name}" for block, name in asked.items() if name]
            config = load_config(path, [*study.overrides, *changes])
            learner = getattr(config, key).name
            optimizer = getattr(getattr(config, "optimizer", None), "name", None)
            searches = optimizer and (method.optimizer or config.compared_optimizers)
            label = f"{optimizer}-{learner}" if searches else learner
            for repeat in range(study.repeats):
                seeded = config.model_copy(update={"seed": config.seed + repeat})
                entries[case, label, repeat] = Entry(case, label, learner, repeat, seeded)
    if len(kinds := sorted({entry.config.kind for entry in entries.values()})) > 1:
        raise InputError(
            f"The configs are of different kinds ({', '.join(kinds)}); compare one kind at a time."
        )
    return list(entries.values())
