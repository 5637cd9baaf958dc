import random

import pytest

from coilscan.kernels.assessment import cover, f1_score
from coilscan.stream.store.marks import read_marks

# Published in TCPDBench for a detector that finds nothing: (scans, F1, cover).
NO_EDGES = {
    "well_log": (675, 0.237, 0.225),
    "run_log": (376, 0.446, 0.304),
    "bank": (581, 1.000, 1.000),
    "brent_spot": (500, 0.315, 0.266),
    "jfk_passengers": (468, 0.723, 0.630),
    "shanghai_license": (205, 0.636, 0.547),
    "businv": (330, 0.588, 0.461),
    "children_per_woman": (301, 0.507, 0.429),
    "gdp_iran": (58, 0.652, 0.583),
    "ozone": (54, 0.723, 0.574),
    "rail_lines": (37, 0.537, 0.428),
    "gdp_japan": (58, 0.889, 0.802),
}


def experts(*marks):
    return {f"e{number}": own for number, own in enumerate(marks)}


@pytest.mark.parametrize("series", NO_EDGES)
def test_published_scores_of_finding_nothing(tcpd, series):
    scans, *published = NO_EDGES[series]
    marks = read_marks(tcpd / f"{series}.marks.csv").marks
    assert [round(f1_score([], marks), 3), round(cover([], marks, scans), 3)] == published


def test_worked_examples():
    assert f1_score([10, 20], experts([10, 20], [11, 20], [10], [0, 5])) == 1
    assert f1_score([10], experts([], [10], [50])) == pytest.approx(0.909091, abs=1e-6)
    assert f1_score([], experts([], [10], [50])) == pytest.approx(0.8)
    assert cover([10, 20], experts([10, 20], [10], [0, 5]), 45) == pytest.approx(0.796296, abs=1e-6)


def test_both_equal_their_literal_definitions():
    def hits(truth, found):
        free = set(found)
        for point in sorted(truth):
            free -= set(
                sorted((x for x in free if abs(x - point) <= 5), key=lambda x: (abs(x - point), x))[:1]
            )
        return len(found) - len(free)

    def segments(cuts):
        labels = [sum(cut <= scan for cut in cuts) for scan in range(60)]
        return [{scan for scan in range(60) if labels[scan] == label} for label in set(labels)]

    rng = random.Random(9)
    for _ in range(300):
        found, *marks = ({0, *rng.choices(range(62), k=rng.randrange(12))} for _ in range(4))
        precision = hits(set().union(*marks), found) / len(found)
        recall = sum(hits(own, found) / len(own) for own in marks) / 3
        assert f1_score(found, experts(*marks)) == pytest.approx(2 / (1 / precision + 1 / recall))
        ours = segments(found)
        covered = [
            len(a) * max(len(a & b) / len(a | b) for b in ours) for own in marks for a in segments(own)
        ]
        assert cover(found, experts(*marks), 60) == pytest.approx(sum(covered) / 60 / 3)
