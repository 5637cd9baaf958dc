import pytest

from coilscan.kernels.assessment import RollingScore, Scoring, consensus, expert_scores
from coilscan.stream.store.marks import MarkSheet
from coilscan.stream.studies.grading import Truth, grade

MARKS = {"a": [100, 400, 700], "b": [102, 402, 702], "c": [900]}


def test_edges_in_lost_scans_are_left_out_as_the_live_scorer_does():
    graded = grade([101, 950], Truth(MarkSheet(MARKS), 1000, [(390, 20)], Scoring()))
    live = RollingScore(consensus(MARKS))
    live.add_found(101)
    live.add_gap(390, 20)
    live.add_found(950)
    assert graded.assessment.ssr == live.finish(1000).ssr == 0.25
    assert (graded.unseen, [edge.mean for edge in graded.misses], graded.false_edges) == ([401], [701], [950])


@pytest.mark.parametrize("membership", ["dci", "lee", "pratt"])
def test_the_explanation_adds_up_to_the_score(membership):
    scoring = Scoring(membership=membership)
    graded = grade([101, 101, 404, 950], Truth(MarkSheet(MARKS), 1000, [], scoring))
    assert sum(pair.membership for pair in graded.hits) == pytest.approx(graded.assessment.n_tp)
    assert (len(graded.hits) + len(graded.misses), len(graded.hits) + len(graded.false_edges)) == (3, 4)
    assert graded.experts == expert_scores(MARKS, None, scoring)
