"""Readings that their historian marks as bad. It writes a 0 or the last value there, which is no reading."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from faultbench.data.names import expand_patterns, folded, is_named, match_columns, words_of
from faultbench.data.read.cells import cells_at, distinct_texts
from faultbench.data.read.delimited import Batch
from faultbench.data.spec import DatasetSpec
from faultbench.wording import quoted

VALUE = re.compile(r"(.* )?((float|int|real|num)?value|val|reading|wert|messwert|valor|valeur)|v|result|x2")
_QUALITY = re.compile(r"(?:opc ?|(.*) )?(?:quality|status|validity|data ?integrity)")
# OPC Data Access 3.0, 6.8: the two high bits of the quality byte are 11 for good, and 00 for bad.
_OPC_GOOD, _OPC_BAD = "192", frozenset(map(str, range(64)))


def without_bad_readings(
    batches: Iterable[Batch], names: Sequence[str], spec: DatasetSpec, source: str, notes: list[str]
) -> Iterator[Batch]:
    """Blank where a column of quality says Bad, has a bad OPC code, or is a Validity of 0."""
    judged, opc_coded, noted = _judged_columns(names, spec), set(), False
    for batch in batches:
        for at, readings in judged.items():
            texts, codes = distinct_texts(batch.columns[at])
            marks = list(map(folded, texts))
            if _OPC_GOOD in marks:  # other historians write 0 for good
                opc_coded.add(at)
            bad_codes = _OPC_BAD if at in opc_coded else {"0"} if folded(names[at]) == "validity" else ()
            is_bad = np.array([mark.startswith("bad") or mark in bad_codes for mark in marks], bool)
            if is_bad.any():
                rows = np.where(is_bad[codes], -1, np.arange(len(batch)))
                columns = [cells_at(c, rows) if i in readings else c for i, c in enumerate(batch.columns)]
                batch = replace(batch, columns=columns)
                if not noted:
                    notes.append(
                        f"{source}: readings marked as bad in {quoted([names[at] for at in judged], 2)} are "
                        "missing cells. To keep them, put the marks in dataset.ignore."
                    )
                    noted = True
        yield batch


def _judged_columns(names: Sequence[str], spec: DatasetSpec) -> dict[int, list[int]]:
    """For each column of quality, the readings that it judges: its own tag's, or those named like Value."""
    words = list(map(words_of, names))
    owners = {at: found[1] for at, own in enumerate(words) if (found := _QUALITY.fullmatch(own))}
    if not owners:
        return {}
    wanted = [*spec.columns_named(), *spec.ignore, *spec.running, *(spec.variables or ())]
    taken = match_columns(expand_patterns(wanted, names), names).values()
    owners = {at: owner for at, owner in owners.items() if names[at] not in taken}
    position = {own.removesuffix(" value"): at for at, own in enumerate(words)}
    tags = {at: [position[owner]] for at, owner in owners.items() if owner in position}
    if len(tags) > 1:  # a single one, such as Weld quality, is more likely a verdict on the product
        return tags
    values = [at for at, name in enumerate(names) if is_named(name, VALUE)]
    return {at: values for at, owner in owners.items() if values and not owner}
