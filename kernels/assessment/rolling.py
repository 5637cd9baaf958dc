"""The SSR of a coil that is still running.

An ideal edge *counts* once the watermark (no edge before it will still be reported) has passed its reach,
or once the matching over all ideal edges pairs it with a found edge within its reach. The rolling SSR is
that of the counted ideal edges against the edges found so far, so it never dips while an edge is awaited.

Two matchings are kept up to date for this: one over all ideal edges, which decides what counts, and one
over those that count, which is scored. Each pair made or broken is booked in a tally, so an event costs
the same at the tail of a coil as at its head.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count as counter

from coilscan.kernels.assessment.fuzzy_edge import IdealEdge, ideal_edge, membership
from coilscan.kernels.assessment.offline import Ideal, Reference
from coilscan.kernels.assessment.positions import as_positions
from coilscan.kernels.assessment.ratios import success_ratios
from coilscan.kernels.assessment.running_matching import Node, RunningMatching
from coilscan.kernels.assessment.settings import Scoring

_FULL_CREDIT = 2**1074  # every float is a whole number of 1/this, so credit adds and cancels exactly


@dataclass(frozen=True)
class Score:
    ssr: float | None
    """None, like the other ratios, while no ideal edge counts and none is found."""
    ossr: float | None
    ussr: float | None
    position: int
    """The scan at which the score came to hold; for the final one, the number of scans."""
    final: bool
    window_ssr: float | None
    """The SSR of the last `window` scans."""
    n_found: int
    n_ideal: int
    """The ideal edges that count."""
    unseen: int
    """Ideal edges left out because their scans never arrived."""


class _Tally:
    """Credit and edges, each booked at a position, summed over the coil and over its latest part."""

    def __init__(self) -> None:
        self.whole = [0, 0, 0]  # credit, found edges, ideal edges
        self._recent = [0, 0, 0]
        self._bookings: list[tuple[float, int, int]] = []

    def book(self, position: float, column: int, amount: int) -> None:
        if amount:
            self.whole[column] += amount
            self._recent[column] += amount
            heapq.heappush(self._bookings, (position, column, amount))

    def since(self, start: float) -> list[int]:
        while self._bookings and self._bookings[0][0] < start:
            _, column, amount = heapq.heappop(self._bookings)
            self._recent[column] -= amount
        return self._recent


_CREDIT, _FOUND, _IDEAL = range(3)


class RollingScore:
    """Give it each found edge before the watermark that passes that edge."""

    def __init__(self, ideal: Ideal, scoring: Scoring | None = None) -> None:
        self._scoring = scoring or Scoring()
        self._serial = counter()
        self._edges: dict[Node, IdealEdge] = {}  # the ideal edges whose scans were not lost
        self._sorted: list[Node] = []
        self._due: list[tuple[int, Node]] = []  # a heap, by the first watermark that makes each count
        self._counted: set[Node] = set()
        self._found: list[Node] = []
        self._gaps: list[tuple[float, float]] = []
        self._unseen = self._position = 0
        self._watermark = -math.inf
        self._tally = _Tally()
        self._met: dict[Node, bool] = {}  # ideal edges whose partner changed -> it is now within reach
        self._scored = RunningMatching(self._book_pair)
        edges = Reference(ideal, self._scoring).edges
        self._overall = RunningMatching(self._note_pair, max((edge.reach for edge in edges), default=0.0))
        for edge in edges:
            self._await(edge)

    def advance(self, watermark: float) -> list[Score]:
        """One score for each scan up to the watermark at which more ideal edges came to count."""
        self._watermark = watermark
        due = self._due
        scores = []
        while due and due[0][0] <= watermark:
            position, before = due[0][0], len(self._counted)
            while due and due[0][0] == position:
                self._count(heapq.heappop(due)[1])
            if len(self._counted) > before:
                scores.append(self._score(position))
        return scores

    def add_found(self, position: float) -> list[Score]:
        (position,) = as_positions([position], "found edges")
        node = (position, (), next(self._serial))
        self._found.append(node)
        self._tally.book(position, _FOUND, 1)
        self._scored.add(node)
        self._overall.add(node)
        self._count_met()
        return [self._score(math.ceil(position))]

    def add_ideal(self, marks: float | Iterable[float]) -> list[Score]:
        """An ideal edge that becomes known in mid-coil, perhaps after its scans have gone by."""
        edge = ideal_edge(marks, self._scoring)
        if any(start <= edge.mean < stop for start, stop in self._gaps):
            self._unseen += 1
            return []
        if edge.reach > self._overall.limit:
            self._overall = RunningMatching(self._note_pair, 2 * edge.reach)
            for node in self._sorted + self._found:
                self._overall.add(node)
        before = len(self._counted)
        self._await(edge)
        self._count_met()
        met = [self._score(self._position)] if len(self._counted) > before else []
        return met + self.advance(self._watermark)

    def add_gap(self, start: float, count: float) -> None:
        """Leave out the ideal edges inside lost scans. The next score shows it."""
        self._gaps.append((start, start + count))
        inside = slice(bisect_left(self._sorted, (start,)), bisect_left(self._sorted, (start + count,)))
        for node in self._sorted[inside]:
            self._overall.remove(node)
            if node in self._counted:
                self._counted.remove(node)
                self._scored.remove(node)
                self._tally.book(node[0], _IDEAL, -1)
            del self._edges[node]
            self._unseen += 1
        del self._sorted[inside]
        self._count_met()

    def finish(self, scans: int, complete: bool = True) -> Score:
        """The final score, in which every ideal edge counts but those whose scans never arrived."""
        if not complete:
            self.add_gap(scans, math.inf)
        for node in self._sorted:
            self._count(node)
        self._position = scans
        return self._score(scans, final=True)

    def _await(self, edge: IdealEdge) -> None:
        node = (edge.mean, edge.marks, next(self._serial))
        self._edges[node] = edge
        insort(self._sorted, node)
        heapq.heappush(self._due, (math.floor(edge.mean + edge.reach) + 1, node))
        self._overall.add(node)

    def _count(self, node: Node) -> None:
        if node in self._edges and node not in self._counted:
            self._counted.add(node)
            self._tally.book(node[0], _IDEAL, 1)
            self._scored.add(node)

    def _note_pair(self, ideal: Node, found: Node, sign: int) -> None:
        self._met[ideal] = sign > 0 and abs(found[0] - ideal[0]) <= self._edges[ideal].reach

    def _count_met(self) -> None:
        for node, met in self._met.items():
            if met:
                self._count(node)
        self._met.clear()

    def _book_pair(self, ideal: Node, found: Node, sign: int) -> None:
        edge, position = self._edges[ideal], found[0]
        numerator, denominator = membership(position, edge, self._scoring).as_integer_ratio()
        credit = sign * numerator * (_FULL_CREDIT // denominator)
        if abs(position - edge.mean) <= edge.reach:
            # The pair leaves the window as one, so that the window's start never makes a false edge.
            self._tally.book(position, _FOUND, -sign)
            self._tally.book(edge.mean, _FOUND, sign)
            self._tally.book(edge.mean, _CREDIT, credit)
        else:
            self._tally.book(min(position, edge.mean), _CREDIT, credit)

    def _score(self, position: int, final: bool = False) -> Score:
        position = self._position = max(position, self._position)
        _, n_found, n_ideal = self._tally.whole
        if not (n_found or n_ideal) and (self._unseen or not final):
            return Score(None, None, None, position, final, None, 0, 0, self._unseen)
        ssr, ossr, ussr = self._ratios(*self._tally.whole)
        window_ssr = self._ratios(*self._tally.since(position - self._scoring.window))[0]
        return Score(ssr, ossr, ussr, position, final, window_ssr, n_found, n_ideal, self._unseen)

    def _ratios(self, credit: int, n_found: int, n_ideal: int) -> tuple[float, float, float]:
        return success_ratios(credit / _FULL_CREDIT, n_found, n_ideal, self._scoring)
