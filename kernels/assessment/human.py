"""How good can it get? Each expert is graded like a detector, against the ideal edges of the others."""

from coilscan.kernels.assessment.marks import ExpertMarks, Labels, ideal_edges
from coilscan.kernels.assessment.offline import Assessment, Reference
from coilscan.kernels.assessment.settings import Scoring


def expert_scores(
    marks: ExpertMarks, groups: Labels | None = None, scoring: Scoring | None = None
) -> dict[str, Assessment]:
    """Empty unless there are at least two experts."""
    scoring = scoring or Scoring()
    return {
        expert: Reference(ideal_edges(others, groups, scoring.max_span), scoring).assess(own)
        for expert, own in marks.items()
        if (others := {other: theirs for other, theirs in marks.items() if other != expert})
    }
