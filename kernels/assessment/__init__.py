"""Grading found edges against the experts' marks.

Plain Python throughout: a coil has a few dozen edges, too few for arrays to pay, and a scorer that
imports nothing heavy starts at once.
"""

from coilscan.kernels.assessment.classic import Classic
from coilscan.kernels.assessment.fuzzy_edge import IdealEdge, ideal_edge, membership
from coilscan.kernels.assessment.marks import consensus, group_marks, has_majority, ideal_edges
from coilscan.kernels.assessment.offline import Assessment, Pair, Reference, assess
from coilscan.kernels.assessment.rolling import RollingScore, Score
from coilscan.kernels.assessment.settings import Scoring

__all__ = [
    "Assessment",
    "Classic",
    "IdealEdge",
    "Pair",
    "Reference",
    "RollingScore",
    "Score",
    "Scoring",
    "assess",
    "consensus",
    "group_marks",
    "has_majority",
    "ideal_edge",
    "ideal_edges",
    "membership",
]
