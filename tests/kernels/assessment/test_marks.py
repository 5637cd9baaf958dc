import random

import pytest

from coilscan.kernels.assessment import consensus, group_marks, ideal_edges
from support.assessment import literal_consensus


def test_marks_are_listed_in_expert_order():
    assert consensus({"a": [148, 900], "b": [151], "c": [150, 2040]}) == [[148, 151, 150]]


def test_half_is_no_majority_and_an_expert_without_marks_counts():
    assert consensus({"a": [5], "b": [6], "c": []}) == [[5, 6]]
    assert consensus({"a": [5], "b": [6], "c": [], "d": []}) == []
    assert consensus({}) == []


def test_a_tie_goes_to_the_earlier_position():
    assert consensus({"a": [110, 90], "b": [100]}) == [[90, 100]]


def test_the_span_is_inclusive():
    assert consensus({"a": [0], "b": [150]}) == [[0, 150]]
    assert consensus({"a": [0], "b": [151]}) == []


def test_equals_the_literal_joining():
    rng = random.Random(3)
    for _ in range(400):
        length, max_span = rng.choice([12, 60, 400]), rng.choice([0, 5, 20, 150])
        marks = {
            name: rng.choices(range(length), k=rng.randrange(5)) for name in "abcde"[: rng.randint(1, 5)]
        }
        assert sorted(consensus(marks, max_span)) == sorted(literal_consensus(marks, max_span))


def test_given_groups_outrank_distance_and_still_need_a_majority():
    marks = {"a": [100, 900], "b": [500], "c": [101]}
    assert ideal_edges(marks, {"a": ["x", "y"], "b": ["x"], "c": ["z"]}) == [[100, 500]]


def test_an_unlabelled_mark_joins_a_given_group():
    assert group_marks({"a": [100], "b": [104], "c": [101]}, {"a": [1], "b": [1]}) == [
        {"a": 100, "b": 104, "c": 101}
    ]


def test_one_expert_twice_in_a_given_group_is_refused():
    with pytest.raises(ValueError, match="expert 'a' has two marks for edge 'x'"):
        ideal_edges({"a": [1, 2]}, {"a": ["x", "x"]})


def test_real_annotators(tcpd):
    marks = {}
    for line in (tcpd / "well_log.marks.csv").read_text().splitlines()[1:]:
        expert, position = line.split(",")
        marks.setdefault(expert, []).append(int(position))
    means = [sum(edge) / len(edge) for edge in consensus(marks)]
    assert means == pytest.approx([179, 255, 281, 311, 343, 402, 413, 422, 432, 465], abs=2)
