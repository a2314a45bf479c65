"""What `predict` is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from faultbench.datasets.sources import source_name
from faultbench.datasets.spec import DatasetSpec
from faultbench.storage.model_file import SavedModel

PREDICTIONS = "predictions.csv"


@dataclass(frozen=True)
class Request:
    saved: SavedModel
    source: Path | None  # None is standard input
    spec: DatasetSpec
    out: Path
    plan: Path | None = None
    replace: bool = False

    @property
    def source_name(self) -> str:
        return source_name(self.source)
