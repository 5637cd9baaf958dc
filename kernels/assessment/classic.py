"""The measures that came before SSR, for comparison with it."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from coilscan.kernels.assessment.fuzzy_edge import HALF_SCAN


class Classic(NamedTuple):
    n_tp: float
    n_fp: float
    n_fn: float
    n_tn: float
    edge_error: float
    """Percent of the ideal edges that were missed."""
    non_edge_error: float
    """Percent of the other scans that were called edges."""
    probability_of_error: float
    """With the chosen membership: fuzzy, unless that is `lee`."""
    crisp_probability_of_error: float
    yasnoff: float | None
    """Scans². None where a found edge has no ideal edge to be measured from."""
    pratt: float
    strasters: float


def classic_measures(
    found: Sequence[float],
    means: Sequence[float],
    pairs: Sequence[tuple[int, int]],
    n_tp: float,
    scans: int,
    pratt_scale: float,
) -> Classic:
    """`found` and `means` are sorted, and `pairs` is their matching."""
    n_found, n_ideal = len(found), len(means)
    if not scans >= max(n_ideal, 1):
        raise ValueError(f"scans must be at least 1 and at least the number of ideal edges, not {scans!r}")
    n_fp, n_fn, other_scans = n_found - n_tp, n_ideal - n_tp, scans - n_ideal
    hits = {index for ideal, index in pairs if abs(found[index] - means[ideal]) <= HALF_SCAN}
    squares = [_distance_to_nearest(position, means) ** 2 for position in found]
    merits = [1 / (1 + pratt_scale * square) for square in squares]
    false_merits = [merit for index, merit in enumerate(merits) if index not in hits]
    return Classic(
        n_tp=n_tp,
        n_fp=n_fp,
        n_fn=n_fn,
        n_tn=other_scans - n_fp,
        edge_error=100 * n_fn / n_ideal if n_ideal else 0.0,
        non_edge_error=100 * n_fp / other_scans if other_scans else 0.0,
        probability_of_error=(n_fp + n_fn) / scans,
        crisp_probability_of_error=(n_found + n_ideal - 2 * len(hits)) / scans,
        yasnoff=math.fsum(squares) if means or not found else None,
        pratt=math.fsum(merits) / max(n_ideal, n_found) if means or found else 1.0,
        strasters=math.fsum(false_merits) / len(false_merits) if false_merits else 1.0,
    )


def _distance_to_nearest(position: float, means: Sequence[float]) -> float:
    above = bisect_left(means, position)
    return min((abs(position - mean) for mean in means[max(above - 1, 0) : above + 1]), default=math.inf)
