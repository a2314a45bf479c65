"""From the arguments of `monitor` and `predict` to their request."""

from pathlib import Path
from typing import Any

from faultbench.apply.request import Request
from faultbench.config.kinds import KINDS
from faultbench.config.loader import dataset_from_options
from faultbench.errors import InputError
from faultbench.storage.model_file import load_model


def request_for(
    command: str,
    model: Path,
    data: Path,
    out: Path | None,
    given: dict[str, Any],
    settings: list[str] | None,
    **others: Any,
) -> Request:
    """New rows are read as the training rows were, with the `given` dataset keys and --set on top."""
    saved = load_model(model)
    if (right := KINDS[saved.kind].command) != command:
        raise InputError(f"{model} holds a model of kind {saved.kind}. Apply it with `faultbench {right}`.")
    remembered = saved.dataset.model_dump(exclude_defaults=True)
    asked = dataset_from_options(given, settings or ()).model_dump(exclude_unset=True)
    if asked.keys() & (labellers := {"label", "label_columns", "faults_from_row", "events"}):
        remembered = {key: value for key, value in remembered.items() if key not in labellers}
    source = None if str(data) == "-" else data
    out = out or Path("results", f"{command}_{source.name.partition('.')[0] if source else 'stdin'}")
    return Request(model, saved, source, dataset_from_options(remembered | asked, ()), out, **others)
