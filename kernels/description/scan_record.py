"""The record of one scan, which the compiled parts of describing hand to each other."""

from typing import Any

import numpy as np

from coilscan.kernels.description.scan_figures import FIGURE_FIELDS


def fields(*, whole: str = "", real: str = "") -> list[Any]:
    """Fields of a numpy record, from their names."""
    return [(name, np.int64) for name in whole.split()] + [(name, np.float64) for name in real.split()]


SCAN = np.dtype(
    FIGURE_FIELDS
    + fields(
        whole="position span left right standing cause kept outside estimated at_top at_bottom",
        real="distance length unseen_scans unseen_metres wedge crown width centre clipped borders_lost",
    )
)
"""`span` is 1, or more for a long run of lost scans. `length` is the metres up to the next scan. `kept` says
that it counts in its segment's figures. The `unseen` fields are the coil's totals before this scan."""
