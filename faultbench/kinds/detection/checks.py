"""Whether a config and its data make a detection problem, found out before any work is done."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import stretches
from faultbench.config.detection import DetectionConfig, Dynamics
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.splits import notes_on_blocks
from faultbench.features.cleaning import look_like_codes, outlier_notes, outliers
from faultbench.features.corrections import Compass
from faultbench.kinds.constraints import with_constraints_settled
from faultbench.kinds.detection.grid import usable_level
from faultbench.models.registry import CLASSIFIER
from faultbench.wording import counted, listed

_LEAST_NORMAL, _LEAST_UNLABELLED = 4, 20


def checked(config: DetectionConfig, data: Dataset) -> tuple[DetectionConfig, Dataset]:
    """The config with its data-dependent defaults, and the data with its order settled and notes added."""
    _require_classes(config, data)
    is_default = config.learns_normal(bool(data.is_fault.any()))
    if config.classifier.is_calibrated and not data.is_fault.any() and not is_default:
        config = config.model_copy(
            update={"classifier": config.classifier.model_copy(update={"name": "svdd"})}
        )
    if data.levels and (config.denoise or not config.classifier.is_calibrated or not data.is_fault.any()):
        data = _without_text(data)
    notes = list(data.notes)
    if data.is_fault.any():
        if config.dynamics is True or isinstance(config.dynamics, Dynamics):
            raise InputError(
                "dynamics is for training on normal rows alone, and the data has faults. Leave it out."
            )
    else:
        _require_no_search(config, data)
        if data.labels is not None:
            notes.append("Every row is normal, so there is no search, and misses cannot be measured.")
    if not is_default:
        if set(data.names) <= set(data.conditions):
            raise InputError(
                f"{data.source} has no variable but dataset.conditions, so there is nothing to watch."
            )
        noted = Compass.fit(data).apply(data.values)
        if config.classifier.is_calibrated:  # it and its guard learn that outliers are normal, bar codes
            noted = np.where((look_like_codes(noted) & outliers(noted, data.is_fault)).any(axis=0), noted, 0)
        notes += outlier_notes(noted, data.is_fault, data.names)
    ordered = data.ordered or (config.dataset.ordered is None and config.dataset.faults_from_row is not None)
    if not ordered and (config.denoise or config.dynamics):
        _require_possible_order(config, data)
        notes.append("The rows are taken to be in time order. Say so with dataset.ordered: true.")
        ordered = True
    if config.denoise and (level := usable_level(config.denoise, len(data))) < config.denoise.level:
        if level == 0:
            raise InputError(
                f"denoise: {len(data)} rows are too few for {config.denoise.wavelet}. Use a shorter wavelet, "
                "such as haar, or leave denoise out."
            )
        notes.append(f"denoise.level is capped at {level}, the deepest that {len(data):,} rows support.")
    data = replace(data, ordered=ordered)
    if config.validation.outer_folds:
        notes += notes_on_blocks(data, config.validation.shuffle)
    data = replace(data, notes=tuple(notes))
    return _with_defaults(with_constraints_settled(config, data), data), data


def _without_text(data: Dataset) -> Dataset:
    needs, data = "faults, classifier: auto and no denoise", data.with_numbered_levels_as_numbers()
    if not data.levels:
        return data
    if data.is_text.all():
        raise InputError(f"{data.source} has only text columns, and using those needs {needs}.")
    note = f"Not used as variables, as text needs {needs}: {listed(data.levels, 8)}."
    return replace(data.with_columns(~data.is_text), notes=(*data.notes, note))


def _require_classes(config: DetectionConfig, data: Dataset) -> None:
    spec, faults = config.dataset, int(data.is_fault.sum())
    if data.labels is not None and not faults and spec.normal is None and len(np.unique(data.labels)) > 1:
        raise InputError(
            f"{data.source}: dataset.normal must say which label is normal. "
            f"The labels are {listed(np.unique(data.labels).tolist(), 12)}."
        )
    normal, least = len(data) - faults, _LEAST_NORMAL if faults else _LEAST_UNLABELLED
    if normal < least:
        raise InputError(
            f"{data.source} has {counted(normal, 'normal row')}; training needs at least {least}."
        )
    if faults and faults < (3 if config.validation.outer_folds else 2):
        raise InputError(
            f"{data.source} has only {counted(faults, 'fault row')}. A search needs 2, and its held-out "
            "estimate 3. Add faults, or train on the normal rows alone, with no dataset.label."
        )


def _require_no_search(config: DetectionConfig, data: Dataset) -> None:
    asked = {
        f"optimizer: {config.optimizer.name}": config.optimizer.name not in ("auto", "none"),
        f"classifier: {config.classifier.name}": config.classifier.learner.task == CLASSIFIER,
        "classifier.limit: weighted": config.classifier.limit == "weighted",
        "constraints": config.constraints.need_a_search,
    }
    for key in (key for key, given in asked.items() if given):
        raise InputError(
            f"{key} needs fault rows, and {data.source} has none. Give dataset.label and dataset.normal, "
            "or leave it out to train on normal rows with all variables."
        )


def _require_possible_order(config: DetectionConfig, data: Dataset) -> None:
    step = "denoise" if config.denoise else "dynamics"
    if config.dataset.ordered is False:
        raise InputError(f"{step} needs rows in time order, but dataset.ordered is false. Leave {step} out.")
    if data.labels is not None and 1 < len(np.unique(data.labels)) == len(stretches(data.labels, len(data))):
        raise InputError(
            f"{step} needs rows in time order, but {data.source} is sorted by label and has no time column. "
            f"Leave {step} out, name dataset.time, or if that is the true order, say dataset.ordered: true."
        )


def _with_defaults(config: DetectionConfig, data: Dataset) -> DetectionConfig:
    faults = bool(data.is_fault.any())
    kernel = config.classifier.kernel or (
        "linear"
        if not faults and config.dynamics_for(data.ordered) and not config.learns_normal(faults)
        else "rbf"
    )
    classifier = config.classifier.model_copy(update={"kernel": kernel, "limit": config.limit_rule(faults)})
    return config.model_copy(update={"classifier": classifier})
