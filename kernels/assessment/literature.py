"""F1 and cover, as the change-point literature computes them, so that our results compare with it.

Both follow van den Burg and Williams, "An Evaluation of Change Point Detection Algorithms" (2020). They
take each expert's marks as they are, with no consensus, and treat positions as sets.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

from coilscan.kernels.assessment.marks import ExpertMarks
from coilscan.kernels.assessment.positions import as_positions


def f1_score(found: Iterable[float], marks: ExpertMarks, margin: float = 5) -> float:
    """Precision is against all marks together, recall the mean of each expert's. Every set gets scan 0."""
    positions = sorted({0, *as_positions(found, "found edges")})
    experts = [{0, *own} for own in _each_expert(marks)]
    precision = _hits(set().union(*experts), positions, margin) / len(positions)
    recall = math.fsum(_hits(own, positions, margin) / len(own) for own in experts) / len(experts)
    return 2 * precision * recall / (precision + recall)


def _hits(truth: set[float], found: list[float], margin: float) -> int:
    """Each true point, in order, takes the nearest unused found point within the margin."""
    passed: list[float] = []  # the unused found points before `ahead`
    ahead = hits = 0
    for point in sorted(truth):
        above = bisect_left(found, point, ahead)
        passed += found[ahead:above]
        ahead = above
        behind = point - passed[-1] if passed else math.inf
        before = found[ahead] - point if ahead < len(found) else math.inf
        if min(behind, before) <= margin:
            hits += 1
            if behind <= before:
                passed.pop()
            else:
                ahead += 1
    return hits


def cover(found: Iterable[float], marks: ExpertMarks, scans: int) -> float:
    """The mean over the experts of how well found segments overlap theirs (Jaccard), weighted by length."""
    if not scans > 0:
        raise ValueError(f"scans must be above 0, not {scans!r}")
    cuts = _cuts(as_positions(found, "found edges"), scans)
    experts = _each_expert(marks)
    total = 0.0
    for own in experts:
        for start, stop in pairwise(_cuts(own, scans)):
            touching = cuts[max(bisect_left(cuts, start) - 1, 0) : bisect_left(cuts, stop) + 1]
            total += (stop - start) * max(
                (min(stop, high) - max(start, low)) / (max(stop, high) - min(start, low))
                for low, high in pairwise(touching)
            )
    return total / scans / len(experts)


def _cuts(positions: list[float], scans: int) -> list[float]:
    return [0, *sorted({position for position in positions if 0 < position < scans}), scans]


def _each_expert(marks: ExpertMarks) -> list[list[float]]:
    if not marks:
        raise ValueError("marks must name at least one expert")
    return [as_positions(own, f"the marks of expert {expert!r}") for expert, own in marks.items()]
