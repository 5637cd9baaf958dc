"""From the experts' marks to ideal edges.

Marks are joined into groups, nearest first, never two of one expert and never wider than `max_span`. A
group is an ideal edge if more than half of the experts are in it. A join that is refused once stays
refused, since groups only grow; so it is enough to visit each close pair of marks once, in order of
distance, as Kruskal's algorithm does.
"""

import heapq
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from coilscan.kernels.assessment.positions import as_positions
from coilscan.kernels.assessment.settings import MAX_SPAN_SCANS

ExpertMarks = Mapping[str, Iterable[float]]
Labels = Mapping[str, Sequence[Hashable]]
"""For each expert and each of their marks, the edge that it belongs to, or None where that is not said."""


@dataclass(slots=True)
class _Group:
    members: dict[int, int]  # expert -> mark, both as indices
    low: float
    high: float
    labelled: bool


def group_marks(
    marks: ExpertMarks, groups: Labels | None = None, max_span: float = MAX_SPAN_SCANS
) -> list[dict[str, float]]:
    """Every group, with or without a majority, as {expert: mark} in expert order; sorted by mean."""
    if not isinstance(marks, Mapping):
        raise ValueError("marks must map each expert to a list of positions")
    if not max_span >= 0:
        raise ValueError(f"max_span must not be negative, not {max_span!r}")
    experts = list(marks)
    rows: list[tuple[float, int, Hashable]] = []
    for number, expert in enumerate(experts):
        own = as_positions(marks[expert], f"the marks of expert {expert!r}")
        labels = groups[expert] if groups and expert in groups else [None] * len(own)
        if len(labels) != len(own):
            raise ValueError(f"expert {expert!r} has {len(own)} marks but {len(labels)} edge labels")
        rows += [(position, number, label) for position, label in zip(own, labels, strict=True)]
    rows.sort(key=lambda row: row[:2])
    positions = [row[0] for row in rows]

    group_of: list[_Group] = []
    by_label: dict[Hashable, _Group] = {}
    for mark, (position, number, label) in enumerate(rows):
        group = _Group({}, position, position, label is not None)
        if label is not None:
            group = by_label.setdefault(label, group)
        if number in group.members:
            raise ValueError(f"expert {experts[number]!r} has two marks for edge {label!r}")
        group.members[number], group.high = mark, position
        group_of.append(group)
    _join_nearest(positions, group_of, len(experts), max_span)

    joined = [
        {experts[number]: positions[mark] for number, mark in sorted(group.members.items())}
        for group in {id(group): group for group in group_of}.values()
    ]
    return sorted(joined, key=lambda group: (math.fsum(group.values()) / len(group), sorted(group.values())))


def _join_nearest(positions: list[float], group_of: list[_Group], experts: int, max_span: float) -> None:
    # Each mark waits in the heap with the nearest later mark that it has not tried yet.
    heap = [(positions[mark + 1] - positions[mark], mark, mark + 1) for mark in range(len(positions) - 1)]
    heapq.heapify(heap)
    while heap:
        _, mark, later = heapq.heappop(heap)
        group, other = group_of[mark], group_of[later]
        if group.members.keys().isdisjoint(other.members) and not (group.labelled and other.labelled):
            low, high = min(group.low, other.low), max(group.high, other.high)
            if high - low <= max_span:
                group.members |= other.members
                group.low, group.high, group.labelled = low, high, group.labelled or other.labelled
                for member in other.members.values():
                    group_of[member] = group
        later += 1
        while later < len(positions) and group_of[later] is group:
            later += 1
        has_room = later < len(positions) and len(group.members) < experts
        if has_room and positions[later] - group.low <= max_span:
            heapq.heappush(heap, (positions[later] - positions[mark], mark, later))


def has_majority(group: Mapping[str, float], marks: ExpertMarks) -> bool:
    return 2 * len(group) > len(marks)


def ideal_edges(
    marks: ExpertMarks, groups: Labels | None = None, max_span: float = MAX_SPAN_SCANS
) -> list[list[float]]:
    """`consensus` for marks that may come grouped. A mark without a label joins the nearest group."""
    joined = group_marks(marks, groups, max_span)
    return [list(group.values()) for group in joined if has_majority(group, marks)]


def consensus(marks: ExpertMarks, max_span: float = MAX_SPAN_SCANS) -> list[list[float]]:
    """The edges that more than half of the experts marked: each as its marks, in expert order.

    >>> consensus({"a": [148, 900], "b": [151], "c": [150, 2040]})
    [[148, 151, 150]]
    """
    return ideal_edges(marks, None, max_span)
