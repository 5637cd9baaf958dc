import random
import sys

import pytest

from coilscan.kernels.assessment import RollingScore, Scoring, assess, ideal_edge, membership
from support.assessment import literal_pairs, mean

SCANS = 240


def random_coil(rng):
    spread = rng.choice([0, 2, 12])
    centres = rng.choices(range(10, SCANS - 10), k=rng.randrange(9))
    ideal = [[at + rng.randint(-spread, spread) for _ in range(rng.randint(1, 4))] for at in centres]
    found = [at + rng.randint(-3, 3) for at in centres if rng.random() < 0.7]
    return ideal, sorted(found + rng.choices(range(SCANS), k=rng.randrange(6)))


def literal_score(found, counted, position, scoring):
    """(SSR, windowed SSR, found, counted)."""
    start, places, credit, recent = position - scoring.window, list(found), 0, 0
    for i, j in literal_pairs(found, counted):
        edge = ideal_edge(counted[i], scoring)
        if abs(found[j] - edge.mean) <= edge.reach:
            places[j] = edge.mean
        credit += membership(found[j], edge, scoring)
        recent += membership(found[j], edge, scoring) * (min(places[j], edge.mean) >= start)

    def ssr(n_tp, n_found, n_ideal):
        return (n_tp / n_found if n_found else 1) * (n_tp / n_ideal if n_ideal else 1)

    held = sum(place >= start for place in places), sum(mean(marks) >= start for marks in counted)
    return ssr(credit, len(found), len(counted)), ssr(recent, *held), len(found), len(counted)


@pytest.mark.parametrize("name", ["dci", "spread"])
@pytest.mark.parametrize("known_at_first", [True, False])
def test_equals_the_literal_definition(name, known_at_first):
    rng, scoring = random.Random(4), Scoring(membership=name, window=60)
    for _ in range(60):
        edges, answer = random_coil(rng)
        ideal = list(edges) if known_at_first else []
        steps = [(scan, 2, "advance", scan) for scan in range(SCANS)]
        steps += [(max(x - rng.randrange(5), 0), 1, "add_found", x) for x in answer]
        steps += [] if known_at_first else [(rng.randrange(SCANS), 0, "add_ideal", e) for e in edges]
        rolling, found, counted, watermark = RollingScore(ideal, scoring), [], set(), -1
        pairs, reach = [], [ideal_edge(marks, scoring).reach for marks in ideal]
        for *_, method, value in sorted(steps):
            before = len(found), len(counted)
            scores = getattr(rolling, method)(value)
            if method == "advance":
                watermark = value
            else:
                (found if method == "add_found" else ideal).append(value)
                pairs, reach = literal_pairs(found, ideal), [ideal_edge(e, scoring).reach for e in ideal]
            counted |= {i for i, marks in enumerate(ideal) if watermark > mean(marks) + reach[i]}
            counted |= {i for i, j in pairs if abs(found[j] - mean(ideal[i])) <= reach[i]}
            assert bool(scores) == (before != (len(found), len(counted)))
            for score in scores[-1:]:
                expected = literal_score(found, [ideal[i] for i in counted], score.position, scoring)
                assert (score.ssr, score.window_ssr, score.n_found, score.n_ideal) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["lee", "pratt", "spread", "dci", "pvalue"])
def test_the_final_score_is_exactly_the_offline_one_of_the_scans_that_arrived(name):
    rng = random.Random(5)
    for _ in range(150):
        ideal, found = random_coil(rng)
        start, count = rng.randrange(SCANS), rng.choice([0, 40])
        rolling = RollingScore(ideal, Scoring(membership=name))
        for position in found:
            rolling.advance(position)
            rolling.add_found(position)
        rolling.add_gap(start, count)
        seen = [marks for marks in ideal if not start <= mean(marks) < start + count]
        final, offline = rolling.finish(SCANS), assess(found, seen, membership=name)
        assert (final.final, final.position, final.unseen) == (True, SCANS, len(ideal) - len(seen))
        if found or seen or not ideal:
            assert (final.ssr, final.ossr, final.ussr) == (offline.ssr, offline.ossr, offline.ussr)


def test_scores_do_not_depend_on_how_the_watermark_moves():
    rng = random.Random(6)
    for _ in range(50):
        ideal, found = random_coil(rng)
        results = []
        for stride in (1, 7, SCANS):
            rolling, scores, watermark = RollingScore(ideal), [], 0
            for position in [*found, SCANS]:
                for watermark in [*range(watermark, position, stride), position]:  # noqa: B020
                    scores += rolling.advance(watermark)
                scores += rolling.add_found(position)
            results.append(scores)
        assert results[0] == results[1] == results[2]


def test_a_perfect_detector_reads_one_throughout():
    ideal = [[98, 100, 102], [104, 105, 106], [470, 500, 530]]
    rolling, scores = RollingScore(ideal), []
    for scan in range(700):
        scores += rolling.advance(scan)
        scores += rolling.add_found(scan) if scan in (100, 105, 500) else []
    assert [(score.ssr, score.window_ssr) for score in [*scores, rolling.finish(700)]] == [(1, 1)] * 4


def test_a_miss_counts_once_the_watermark_is_past_its_reach():
    rolling = RollingScore([[140, 140, 140, 150, 160, 160, 160]])
    assert rolling.advance(164) == []
    assert [(score.position, score.ssr) for score in rolling.advance(9000)] == [(165, 0)]


def test_an_incomplete_coil_leaves_out_the_edges_that_it_never_reached():
    rolling = RollingScore([100, 900])
    rolling.add_found(100)
    final = rolling.finish(500, complete=False)
    assert (final.ssr, final.n_ideal, final.unseen) == (1, 1, 1)


def test_a_coil_whose_edges_were_all_lost_has_no_score():
    assert RollingScore([900]).finish(10, complete=False).ssr is None
    assert RollingScore([]).finish(10).ssr == 1


@pytest.mark.parametrize("pattern", ["false edges", "misses", "blind, then noisy"])
def test_work_grows_no_faster_than_the_edges(pattern):
    def calls(edges):
        rng, made = random.Random(7), [0]
        ideal = [100 * k for k in range(edges)]
        found = {
            "false edges": ideal + rng.sample(range(100 * edges), edges),
            "misses": rng.sample(ideal, edges // 2) + rng.sample(range(100 * edges), edges // 4),
            "blind, then noisy": rng.sample(range(50 * edges, 100 * edges), edges),
        }[pattern]
        rolling = RollingScore(ideal, Scoring(membership="pratt", window=10**9))
        sys.setprofile(lambda *_: made.__setitem__(0, made[0] + 1))
        try:
            for position in sorted(found):
                rolling.advance(position)
                rolling.add_found(position)
        finally:
            sys.setprofile(None)
        return made[0]

    assert calls(1600) < 8 * 2 * calls(200)
