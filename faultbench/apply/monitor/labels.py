"""What new rows say about themselves, if anything, so that the alarms can be scored."""

from collections.abc import Sequence

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.data.labels import fault_flags, one_hot_labels
from faultbench.data.names import match_columns
from faultbench.data.read.cells import Texts
from faultbench.data.spec import DatasetSpec
from faultbench.data.stream import Block


class Labels:
    def __init__(self, spec: DatasetSpec, available: Sequence[str]) -> None:
        wanted = spec.label_columns or ([spec.label] if spec.label else [])
        found = match_columns(wanted, available)
        self._spec = spec
        self.columns = list(found.values()) if len(found) == len(wanted) else []
        self.tell_faults = bool(spec.faults_from_row or (self.columns and spec.normal))
        self.lack_normal = bool(self.columns and spec.normal)

    def of(self, numbers: Ints, block: Block) -> tuple[Texts | None, Bools, Bools]:
        """The labels, which rows are faults, and which have a label at all."""
        spec, nothing = self._spec, np.zeros(len(block), bool)
        if spec.faults_from_row:
            return None, numbers >= spec.faults_from_row, ~nothing
        if not self.columns:
            return None, nothing, nothing
        labels = block.texts[self.columns[0]]
        if spec.label_columns:
            # 0 is the one value that is not a mark.
            flags = [fault_flags(block.texts[name], ["0", "false"]) for name in self.columns]
            marks = np.column_stack([np.where(filled, marked, np.nan) for marked, filled in flags])
            labels = one_hot_labels(marks, self.columns, spec.normal)
        is_fault, has_label = fault_flags(labels, spec.normal)
        self.lack_normal &= not (has_label & ~is_fault).any()
        return labels, is_fault, has_label
