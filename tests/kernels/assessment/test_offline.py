import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from coilscan.kernels.assessment import Scoring, assess, ideal_edge, membership
from support.assessment import literal_membership, literal_pairs, mean

CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "data/ssr.jsonl").read_text().splitlines()]
MEMBERSHIPS = ["lee", "pratt", "spread", "dci", "pvalue"]
PAPER_MARKS = [140, 140, 140, 150, 160, 160, 160]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_scores(case):
    scores = {name: assess(case["found"], case["ideal"], membership=name).ssr for name in MEMBERSHIPS}
    assert scores == pytest.approx(case["ssr"], abs=1e-9, rel=0)


def test_the_papers_intervals():
    edge = ideal_edge(PAPER_MARKS, Scoring())
    assert (edge.plateau, edge.reach) == pytest.approx((5.4418, 14.0128), abs=1e-4)


@pytest.mark.parametrize("name", MEMBERSHIPS)
def test_memberships_follow_their_formulas(name):
    rng, scoring = random.Random(1), Scoring(membership=name)
    for count in [*range(1, 12), 40, 201] * 5:
        marks = [round(rng.gauss(500, rng.choice([0.3, 4, 30]))) for _ in range(count)]
        position = round(rng.gauss(500, rng.choice([1, 10, 100])))
        expected = literal_membership(name, position, marks)
        assert membership(position, ideal_edge(marks, scoring), scoring) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.randrange(6),
        lambda rng: rng.randrange(40),
        lambda rng: rng.uniform(0, 1000),
        lambda rng: rng.choice([0, 1e-17, 2e-17, 0.3, 0.1 + 0.2, 7, 1000]),
    ],
    ids=["duplicates", "ties", "scattered", "distances that round to a tie"],
)
def test_pairs_are_those_of_the_literal_loop(draw):
    rng = random.Random(2)
    for _ in range(400):
        ideal = [[draw(rng) for _ in range(rng.randint(1, 3))] for _ in range(rng.randrange(9))]
        found = [draw(rng) for _ in range(rng.randrange(9))]
        expected = [(mean(ideal[i]), sorted(ideal[i]), found[j]) for i, j in literal_pairs(found, ideal)]
        pairs = [(pair.ideal, list(pair.edge.marks), pair.found) for pair in assess(found, ideal).pairs]
        assert sorted(pairs) == sorted(expected)


def test_a_perfect_answer_with_close_edges_scores_one():
    assert assess([100, 105], [100, 105]).ssr == 1


def test_empty_lists_divide_by_nothing():
    assert [assess(found, ideal).ssr for found, ideal in [([], []), ([5], []), ([], [5])]] == [1, 0, 0]


def test_unsigned_arrays_do_not_wrap():
    found, ideal = np.array([98, 300], np.uint16), np.array([[100, 101, 102]], np.uint16)
    assert assess(found, ideal) == assess(list(found), list(ideal)) == assess([98, 300], [[100, 101, 102]])


def test_without_a_floor_on_the_spread_pvalue_is_lee():
    scores = [assess([x], [[7, 7, 7]], membership="pvalue", min_spread=0).ssr for x in (7, 7.5, 8)]
    assert scores == [1, 1, 0]


@pytest.mark.parametrize(
    ("t_norm", "expected"),
    [
        ("product", 0.8 * 2 / 3),
        ("minimum", 2 / 3),
        ("lukasiewicz", 0.8 + 2 / 3 - 1),
        ("yager", 1 - (0.2**2 + (1 / 3) ** 2) ** 0.5),
        ("dubois-prade", 0.8 * 2 / 3 / 0.9),
    ],
)
def test_t_norms(t_norm, expected):
    options = {"t_norm": t_norm, "dubois_alpha": 0.9}
    result = assess([100, 200, 300, 400, 5000], [100, 200, 300, 400, 500, 600], **options)
    assert (result.ssr, result.ossr, result.ussr) == pytest.approx((expected, 0.8, 2 / 3))
    assert [assess(found, [5], **options).ssr for found in ([], [5], [900])] == [0, 1, 0]


def test_classic_measures_by_hand():
    classic = assess([100, 203, 206], [100, 200], scans=1000, membership="pratt").classic
    assert classic._asdict() == pytest.approx(
        {
            "n_tp": 1.5,
            "n_fp": 1.5,
            "n_fn": 0.5,
            "n_tn": 996.5,
            "edge_error": 25,
            "non_edge_error": 150 / 998,
            "probability_of_error": 0.002,
            "crisp_probability_of_error": 0.003,
            "yasnoff": 45,
            "pratt": (1 + 0.5 + 0.2) / 3,
            "strasters": (0.5 + 0.2) / 2,
        }
    )


def test_classic_measures_of_perfect_and_empty_answers():
    for edges in ([], [10, 20]):
        classic = assess(edges, edges, scans=50).classic
        assert (classic.pratt, classic.strasters, classic.yasnoff, classic.edge_error) == (1, 1, 0, 0)
    classic = assess([10], [], scans=50).classic
    assert (classic.pratt, classic.strasters, classic.yasnoff) == (0, 0, None)


@pytest.mark.parametrize(
    ("found", "ideal", "options", "cause"),
    [
        ([float("nan")], [1], {}, "nan is not a position"),
        ([1], [[1, float("inf")]], {}, "inf is not a position"),
        (["1"], [1], {}, "list of numbers"),
        ([[1, 2]], [1], {}, "list of numbers"),
        ([1], [[]], {}, "at least one mark"),
        ([1], {"a": [1]}, {}, "consensus"),
        ([1], [1], {"membership": "fuzzy"}, "membership must be one of"),
        ([1], [1], {"plateau": 0.99, "support": 0.8}, "plateau must be at most support"),
        ([1], [1], {"tolerance": float("nan")}, "tolerance"),
        ([1], [1], {"scans": 0}, "scans"),
    ],
)
def test_bad_input_names_its_cause(found, ideal, options, cause):
    with pytest.raises(ValueError, match=cause):
        assess(found, ideal, **options)


def test_scoring_loads_no_heavy_library():
    code = "import sys, coilscan.kernels.assessment as a; a.assess([1], [2]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "scipy", "numba"} & set(loaded.split())
