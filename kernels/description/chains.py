"""Finds the chain of equally spaced places that chance explains least.

The commonest spacings between near neighbours are tried as periods. From a pair of spots with that spacing, a
chain grows turn by turn, and may miss a few. It counts if random spots would hardly ever do as well.
"""

import math

import numpy as np

from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.records import Table

LEAST_REPEATS = 5
MOST_MISSED_TURNS = 5
NEIGHBOURS = 6
TOLERANCE_SCANS, TOLERANCE_SHARE = 1.5, 0.01
"""A spot may miss its place by so many scans, plus this share of the period."""
CHANCE = 1e-5
"""The most that a coil with as many spots at random may be likely to show such a train."""
TRIES = 4

# Rows of the work table. For each spacing, those from _LOW to _HIGH are alike, and _SUPPORT counts them.
# _BEGINS marks the spots from which a chain is yet to be grown.
_LOW, _HIGH, _SUPPORT, _BEGINS, _CHAIN, _TURNS, _BEST_CHAIN, _BEST_TURNS, _ROWS = range(9)


def best_chain(places: Table, pace: float) -> tuple[float, Table] | None:
    """The period and members of the chain that chance explains least, if it is unlikely enough."""
    if len(places) < LEAST_REPEATS:
        return None
    places = np.array(places, np.float64)
    spacings = np.concatenate([places[apart:] - places[:-apart] for apart in range(1, NEIGHBOURS + 1)])
    order = spacings.argsort()
    work = np.zeros((_ROWS, max(len(spacings), len(places))), np.int64)
    size = _search(places, spacings[order], order, float(pace), work)
    if not size:
        return None
    chain, turns = work[_BEST_CHAIN, :size], work[_BEST_TURNS, :size] - work[_BEST_TURNS, :size].mean()
    return float(turns @ (places[chain] - places[chain[0]]) / (turns @ turns)), chain


@step
def _search(places: Table, spacings: Table, order: Table, pace: float, work: Table) -> int:
    """Returns the size of the best chain. The `spacings` rise; `order` says where each was before that."""
    low = high = best = 0
    for index, spacing in enumerate(spacings):
        reach = _reach(spacing, pace)
        while low < index and spacings[low] < spacing - reach:
            low += 1
        while high < len(spacings) and spacings[high] <= spacing + reach:
            high += 1
        work[_LOW, index], work[_HIGH, index] = low, high
        work[_SUPPORT, index] = high - low if spacing > 4 * reach else 0
    least_chance = math.log(CHANCE / len(spacings))
    for _ in range(TRIES):
        pick = _commonest(work)
        if work[_SUPPORT, pick] < LEAST_REPEATS - 2 or 2 * best > len(places):
            break
        low, high, tolerance = work[_LOW, pick], work[_HIGH, pick], _reach(spacings[pick], pace)
        period = (spacings[(low + high - 1) // 2] + spacings[(low + high) // 2]) / 2
        for index in range(work[_LOW, low], work[_HIGH, high - 1]):
            work[_SUPPORT, index] = 0
        for index in range(low, high):
            first, pairs = order[index], len(places) - 1
            while first >= pairs:
                first, pairs = first - pairs, pairs - 1
            work[_BEGINS, first] = True
        for first in range(len(places)):
            size = _chain(places, first, period, tolerance, work) if work[_BEGINS, first] else 0
            chance = _log_chance(places, work, size, tolerance) if size >= LEAST_REPEATS else math.inf
            if chance < least_chance:
                least_chance, best = chance, size
                for index in range(size):
                    work[_BEST_CHAIN, index], work[_BEST_TURNS, index] = (
                        work[_CHAIN, index],
                        work[_TURNS, index],
                    )
    return best


@helper
def _reach(spacing: float, pace: float) -> float:
    return TOLERANCE_SCANS * pace + TOLERANCE_SHARE * spacing


@helper
def _commonest(work: Table) -> int:
    """A train's multiples are nearly as common as its period, so the shortest common spacing goes first."""
    support, most, pick = work[_SUPPORT], 0, 0
    for each in support:
        most = max(most, each)
    while support[pick] < 0.7 * most:
        pick += 1
    for index in range(pick, work[_HIGH, pick]):
        pick = index if support[index] > support[pick] else pick
    return pick


@helper
def _chain(places: Table, first: int, period: float, tolerance: float, work: Table) -> int:
    """List the spots that follow the first at whole periods, and each one's turn. Returns their number."""
    last, after, size, ahead = first, first + 1, 1, 1
    work[_CHAIN, 0], work[_TURNS, 0], work[_BEGINS, first] = first, 0, False
    while ahead <= MOST_MISSED_TURNS + 1 and last + 1 < len(places):
        due, after = places[last] + ahead * period, last + 1 if ahead == 1 else after
        while after + 1 < len(places) and places[after] < due:
            after += 1
        nearest = after - (due - places[after - 1] < places[after] - due)
        if nearest > last and abs(places[nearest] - due) <= tolerance:
            work[_CHAIN, size], work[_TURNS, size] = nearest, work[_TURNS, size - 1] + ahead
            work[_BEGINS, nearest], last, size, ahead = False, nearest, size + 1, 0
            if size > 3:
                period = (places[last] - places[first]) / work[_TURNS, size - 1]
        ahead += 1
    return size


@helper
def _log_chance(places: Table, work: Table, size: int, tolerance: float) -> float:
    """How likely so many hits are, among spots as dense as those around the chain. Two spots always fit."""
    first, last, hits, tries = work[_CHAIN, 0], work[_CHAIN, size - 1], size - 2, work[_TURNS, size - 1] - 1
    others = max(last - first + 1 - size, 1) / (places[last] - places[first])
    hit = -math.expm1(-2 * tolerance * max(others, (len(places) - size) / (places[-1] - places[0])))
    ways = math.lgamma(tries + 1.0) - math.lgamma(hits + 1.0) - math.lgamma(tries - hits + 1.0)
    return ways + hits * math.log(hit)
