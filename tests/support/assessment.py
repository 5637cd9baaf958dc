"""The assessment's definitions, written out literally and slowly, to hold the real code to."""

import math
import os
import statistics
from itertools import combinations

import numpy as np
from scipy import stats

from coilscan.stream.store.marks import write_marks


def mean(marks):
    return math.fsum(marks) / len(marks)


def literal_pairs(found, ideal):
    """Closest free pair first. Returns (ideal index, found index), into the lists as given."""
    free_ideal, free_found, pairs = list(range(len(ideal))), list(range(len(found))), []
    while free_ideal and free_found:
        *_, i, j = min(
            (abs(found[j] - mean(ideal[i])), mean(ideal[i]), sorted(ideal[i]), i, found[j], i, j)
            for i in free_ideal
            for j in free_found
        )
        free_ideal.remove(i)
        free_found.remove(j)
        pairs.append((i, j))
    return pairs


def literal_membership(name, position, marks):
    d, n = abs(position - mean(marks)), len(marks)
    spread = 5 if n == 1 else max(statistics.stdev(marks), 1)
    error = spread / math.sqrt(n)
    law, shape = (stats.norm, ()) if n == 1 else (stats.t, (max(n - 1, 4),))
    a, b = (max(t * error, 0.5) for t in law.ppf([0.9, 0.995], *shape))
    u = min(max((d - a) / (b - a), 0), 1)
    return {
        "lee": float(d <= 0.5),
        "pratt": 1 / (1 + d**2 / 9),
        "spread": 1 / (1 + d**2 / (1 + spread**2)),
        "dci": 1 - 2 * u**2 if u <= 0.5 else 2 * (1 - u) ** 2,
        "pvalue": 2 * law.sf(d / error, *shape),
    }[name]


def literal_consensus(marks, max_span):
    ordered = sorted((position, number) for number, own in enumerate(marks.values()) for position in own)
    groups = [[(position, rank, number)] for rank, (position, number) in enumerate(ordered)]

    def nearness(pair):
        return min((abs(a[0] - b[0]), *sorted((a[1], b[1]))) for a in pair[0] for b in pair[1])

    def may_join(both):
        return len({mark[2] for mark in both}) == len(both) and max(both)[0] - min(both)[0] <= max_span

    while allowed := [(a, b) for a, b in combinations(groups, 2) if may_join(a + b)]:
        a, b = min(allowed, key=nearness)
        groups.remove(b)
        a += b
    kept = [sorted(group, key=lambda mark: mark[2]) for group in groups if len(group) > len(marks) / 2]
    return [[mark[0] for mark in group] for group in kept]


def write_stepped_coil(folder, name, edges=(200, 500), scans=800, seed=0, marks=None):
    """A small coil with sharp steps of 6 °C, and three made-up experts who mark them to within a scan."""
    levels = 150 + 6 * (np.searchsorted(edges, np.arange(scans), side="right") % 2)
    image = levels[:, None] + np.random.default_rng(seed).normal(0, 0.5, (scans, 16))
    np.save(folder / f"{name}.npy", image.astype(np.float32))
    marks = marks or {
        expert: [at + shift for at in edges] for expert, shift in zip("abc", (-1, 0, 1), strict=True)
    }
    write_marks(folder / f"{name}.marks.csv", marks)
    return folder / f"{name}.npy"


def who_works(item):
    return item, os.getpid()


def die_at_five(item):
    if item == 5:
        os._exit(1)
