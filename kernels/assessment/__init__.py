"""Grading found edges against the experts' marks.

Plain Python throughout: a coil has a few dozen edges, too few for arrays to pay, and a scorer that
imports nothing heavy starts at once.
"""

from coilscan.kernels.assessment.classic import Classic
from coilscan.kernels.assessment.fuzzy_edge import IdealEdge, ideal_edge, membership
from coilscan.kernels.assessment.human import expert_scores, leave_one_out
from coilscan.kernels.assessment.literature import cover, f1_score
from coilscan.kernels.assessment.marks import consensus, group_marks, has_majority, ideal_edges
from coilscan.kernels.assessment.offline import Assessment, Pair, Reference, assess
from coilscan.kernels.assessment.rolling import RollingScore, Score
from coilscan.kernels.assessment.settings import Scoring
from coilscan.kernels.assessment.testset import SetScore, bootstrap_interval, summarise

__all__ = [
    "Assessment",
    "Classic",
    "IdealEdge",
    "Pair",
    "Reference",
    "RollingScore",
    "Score",
    "Scoring",
    "SetScore",
    "assess",
    "bootstrap_interval",
    "consensus",
    "cover",
    "expert_scores",
    "f1_score",
    "group_marks",
    "has_majority",
    "ideal_edge",
    "ideal_edges",
    "leave_one_out",
    "membership",
    "summarise",
]
