"""An ideal edge as a fuzzy set: how well a found edge at some distance from its mean matches it.

The more the experts' marks scatter, the wider the set. Floors on the deviation and on the degrees of
freedom keep it sensible when the marks coincide or are few.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from coilscan.kernels.assessment.positions import as_positions
from coilscan.kernels.assessment.settings import Scoring
from coilscan.kernels.assessment.student import half_width, two_sided_tail

HALF_SCAN = 0.5  # a mean between two scans is still met in full by the nearest whole one


class IdealEdge(NamedTuple):
    """The marks that agree on one edge. As tuples, ideal edges sort in the order that breaks ties."""

    mean: float
    marks: tuple[float, ...]
    """Sorted."""
    spread: float
    """The marks' sample deviation, at least `min_spread`; `tolerance` for a single mark."""
    standard_error: float
    dof: int | None
    """None for a single mark, which takes the normal distribution."""
    plateau: float
    """The distance up to which `dci` gives full credit."""
    reach: float
    """The distance from which `dci` gives none."""


def ideal_edge(marks: float | Iterable[float], scoring: Scoring) -> IdealEdge:
    positions = as_positions(marks if hasattr(marks, "__iter__") else [marks], "an ideal edge's marks")
    count = len(positions)
    if not count:
        raise ValueError("an ideal edge needs at least one mark")
    positions.sort()
    mean = math.fsum(positions) / count
    if count == 1:
        spread = error = float(scoring.tolerance)
        dof = None
    else:
        spread = max(math.dist(positions, [mean] * count) / math.sqrt(count - 1), scoring.min_spread)
        error = spread / math.sqrt(count)
        dof = max(count - 1, int(scoring.min_dof))
    plateau = max(half_width(scoring.plateau, dof) * error, HALF_SCAN)
    reach = max(half_width(scoring.support, dof) * error, HALF_SCAN)
    return IdealEdge(mean, tuple(positions), spread, error, dof, plateau, reach)


def _lee(distance: float, edge: IdealEdge, scoring: Scoring) -> float:
    return 1.0 if distance <= HALF_SCAN else 0.0


def _pratt(distance: float, edge: IdealEdge, scoring: Scoring) -> float:
    return 1 / (1 + scoring.pratt_scale * distance * distance)


def _spread(distance: float, edge: IdealEdge, scoring: Scoring) -> float:
    return 1 / (1 + distance * distance / (1 + edge.spread * edge.spread))


def _dci(distance: float, edge: IdealEdge, scoring: Scoring) -> float:
    if distance <= edge.plateau:
        return 1.0
    if distance >= edge.reach:
        return 0.0
    way = (distance - edge.plateau) / (edge.reach - edge.plateau)
    return 1 - 2 * way * way if way <= 0.5 else 2 * (1 - way) ** 2


def _pvalue(distance: float, edge: IdealEdge, scoring: Scoring) -> float:
    if not edge.standard_error:
        return _lee(distance, edge, scoring)
    return two_sided_tail(distance / edge.standard_error, edge.dof)


MEMBERSHIPS: dict[str, Callable[[float, IdealEdge, Scoring], float]] = {
    "lee": _lee,
    "pratt": _pratt,
    "spread": _spread,
    "dci": _dci,
    "pvalue": _pvalue,
}


def membership(position: float, edge: IdealEdge, scoring: Scoring) -> float:
    """The credit, from 0 to 1, that a found edge at this position earns from this ideal edge."""
    return MEMBERSHIPS[scoring.membership](abs(position - edge.mean), edge, scoring)
