"""A model's variables from a stream of new rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from faultbench.arrays import Floats
from faultbench.data.labels import level_codes
from faultbench.data.names import match_columns
from faultbench.data.read.cells import Texts
from faultbench.data.stream import RowStream
from faultbench.features.encoding import Variable


def value_blocks(
    rows: RowStream, variables: Sequence[Variable], texts: Sequence[str] = ()
) -> Iterator[tuple[Floats, dict[str, Texts]]]:
    """Rows x variables, matched by name and blank where the file lacks one; and the `texts` as written."""
    found = match_columns([variable.name for variable in variables], rows.columns)
    present = {at: found[v.name] for at, v in enumerate(variables) if v.name in found}
    numbers = {at: name for at, name in present.items() if not variables[at].levels}
    states = {at: name for at, name in present.items() if variables[at].levels}
    for block in rows.blocks(list(numbers.values()), list(dict.fromkeys([*states.values(), *texts]))):
        values = np.full((len(block), len(variables)), np.nan)
        values[:, list(numbers)] = np.where(np.isinf(block.numbers), np.nan, block.numbers)
        for at, name in states.items():
            values[:, at] = level_codes(block.texts[name], variables[at].levels)
        if len(block):
            yield values, block.texts
