"""One-to-one matching of two sorted lists of positions, closest pair first.

Taking the closest free pair again and again is cubic when done literally. But two free edges that are
each other's nearest will be paired whatever happens elsewhere, so such pairs may be taken in any order.
They are found by following a chain from an edge to its nearest free edge of the other list, to that one's
nearest, and so on: distances shrink, so the chain ends in a mutual pair. Every edge joins the chain once,
and each step is a binary search, hence O(n log n).

Among edges at the same distance the lower index wins, on both sides.
"""

from bisect import bisect_left
from collections.abc import Sequence


class _FreeEdges:
    """A sorted list that skips its taken entries. It costs nothing to set up, however long the list."""

    __slots__ = ("down", "positions", "up")

    def __init__(self, positions: Sequence[float]) -> None:
        self.positions = positions
        self.up: dict[int, int] = {}  # for a taken index, where to look next
        self.down: dict[int, int] = {}

    def take(self, index: int) -> None:
        self.up[index] = index + 1
        self.down[index] = index - 1

    def nearest(self, target: float) -> int:
        positions, up, down = self.positions, self.up, self.down
        above = bisect_left(positions, target)
        below = _skip(down, above - 1) if above - 1 in down else above - 1
        if above in up:
            above = _skip(up, above)
        if below < 0:
            return above
        distance = target - positions[below]
        if above < len(positions) and positions[above] - target < distance:
            return above
        if below and target - positions[below - 1] == distance:
            # Duplicates, or positions so close that their distances round to the same number.
            return _skip(up, bisect_left(positions, -distance, hi=below, key=lambda other: other - target))
        return below


def _skip(links: dict[int, int], index: int) -> int:
    """Follow the links to a free index, and shorten them on the way."""
    free = index
    while free in links:
        free = links[free]
    while index != free:
        links[index], index = free, links[index]
    return free


def match(ideal: Sequence[float], found: Sequence[float]) -> list[tuple[int, int]]:
    """(ideal index, found index) for every pair, in the ideal edges' order. Both lists must be sorted."""
    if len(found) < len(ideal):
        return sorted([(first, second) for second, first in _match_all(found, ideal)])
    return sorted(_match_all(ideal, found))


def _match_all(fewer: Sequence[float], more: Sequence[float]) -> list[tuple[int, int]]:
    free_fewer, free_more = _FreeEdges(fewer), _FreeEdges(more)
    pairs = []
    for start in range(len(fewer)):
        chain = [start]  # only the shorter list's links: the others follow from them
        while chain:
            own = chain[-1]
            if own in free_fewer.up:
                chain.pop()
                continue
            other = free_more.nearest(fewer[own])
            rival = free_fewer.nearest(more[other])
            if rival == own:
                pairs.append((chain.pop(), other))
                free_fewer.take(own)
                free_more.take(other)
            else:
                chain.append(rival)
    return pairs
