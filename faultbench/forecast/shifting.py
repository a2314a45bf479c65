"""Hold load under a cap by moving it in time. None is ever dropped."""

import numpy as np

from faultbench.arrays import Floats, Ints


def capped(load: Floats, places: Ints, cap: float, reach: int) -> Floats:
    """Load above the cap goes to the first room within `reach` places later, or else earlier.

    What finds no room stays where it is, so the cap may still be exceeded.
    """
    load = load.copy()
    for later in (True, False):
        for at in np.flatnonzero(load > cap):
            if later:
                others = load[at + 1 : np.searchsorted(places, places[at] + reach, side="right")]
            else:
                others = load[np.searchsorted(places, places[at] - reach) : at][::-1]
            room = np.maximum(cap - others, 0)
            moved = np.clip(load[at] - cap - (np.cumsum(room) - room), 0, room)
            others += moved
            load[at] -= moved.sum()
    return load
