"""The assessment of a whole coil: match, sum the pairs' memberships, and take the ratios."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from coilscan.kernels.assessment.classic import Classic, classic_measures
from coilscan.kernels.assessment.fuzzy_edge import MEMBERSHIPS, IdealEdge, ideal_edge
from coilscan.kernels.assessment.matching import match
from coilscan.kernels.assessment.positions import as_positions
from coilscan.kernels.assessment.ratios import success_ratios
from coilscan.kernels.assessment.settings import Scoring

Ideal = Iterable[float | Iterable[float]]
"""Ideal edges, each as its marks. A bare number is one mark."""


class Pair(NamedTuple):
    ideal: float
    """The ideal edge's mean."""
    found: float
    distance: float
    membership: float
    edge: IdealEdge


class Assessment(NamedTuple):
    ssr: float
    ossr: float
    ussr: float
    n_tp: float
    n_found: int
    n_ideal: int
    pairs: list[Pair]
    """In the ideal edges' order. Matching goes on until a list is empty, so a pair may be worth nothing."""
    classic: Classic | None
    """Only when the number of scans was given."""


class Reference:
    """A coil's ideal edges, prepared once to assess any number of answers."""

    def __init__(self, ideal: Ideal, scoring: Scoring) -> None:
        if hasattr(ideal, "keys"):
            raise ValueError("ideal must be a list of edges; consensus() makes one from each expert's marks")
        self.scoring = scoring
        self.edges = sorted([ideal_edge(marks, scoring) for marks in ideal])
        self._means = [edge.mean for edge in self.edges]

    def assess(self, found: Iterable[float], scans: int | None = None) -> Assessment:
        positions = sorted(as_positions(found, "found edges"))
        scoring, edges, credit = self.scoring, self.edges, MEMBERSHIPS[self.scoring.membership]
        matched = match(self._means, positions)
        pairs = []
        for ideal, index in matched:
            edge, position = edges[ideal], positions[index]
            distance = abs(position - edge.mean)
            pairs.append(Pair(edge.mean, position, distance, credit(distance, edge, scoring), edge))
        n_tp = math.fsum([pair.membership for pair in pairs])
        classic = None
        if scans is not None:
            classic = classic_measures(positions, self._means, matched, n_tp, scans, scoring.pratt_scale)
        ratios = success_ratios(n_tp, len(positions), len(edges), scoring)
        return Assessment(*ratios, n_tp, len(positions), len(edges), pairs, classic)


_scoring = lru_cache(maxsize=32)(Scoring)  # checking the options costs as much as a small assessment


def assess(found: Iterable[float], ideal: Ideal, *, scans: int | None = None, **scoring: Any) -> Assessment:
    """Grade found edges against ideal edges, both in any order. Keywords are the fields of `Scoring`.

    >>> round(assess([158], [[140, 140, 140, 150, 160, 160, 160]]).ssr, 4)
    0.6754
    """
    return Reference(ideal, _scoring(**scoring)).assess(found, scans)
