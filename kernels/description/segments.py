"""Computes the figures of each segment and of the whole coil, from the running sums and the waiting scans."""

import math
import mmap
from operator import add
from typing import Any

import numpy as np

from coilscan.kernels.description.events import Segment
from coilscan.kernels.description.scan_record import SCAN
from coilscan.kernels.description.statistics import (
    BY_METRES,
    BY_SCANS,
    EMPTY_TALLIES,
    PROFILE_POINTS,
    TALLY_NUMBERS,
    Moments,
    profile_figures,
    profile_points,
)
from coilscan.kernels.description.track import Place, Ruler
from coilscan.kernels.description.unseen_steel import SEEN
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import padded

BEFORE_SPOT_SCANS = 8


class Segments:
    """Its pairs of values are weighted by scans and by metres.

    `graded` says whether the strip has any limit.
    """

    def __init__(
        self, book: Any, ruler: Ruler, width: int, horizon: int, graded: bool, kept: int, ring: Table | None
    ) -> None:
        self.strip = padded(kept, width, np.float32)
        """The readings that have entered the figures, of the first `kept` scans."""
        self.strip[:] = math.nan
        if ring is None or ring.shape != (horizon + 2, self.strip.shape[1]):
            # Zeroing megabytes would hold up the first scan. But a new page can take milliseconds to get from
            # the system, which must not happen in mid-coil, so each is touched.
            ring = padded(horizon + 2, width, np.float32, zeroed=False)
            ring.reshape(-1)[:: mmap.PAGESIZE // ring.itemsize] = 0
        self.ring = ring
        self.scans = np.zeros(horizon + 2, SCAN)
        self.tallies, self.columns = EMPTY_TALLIES.copy(), padded(4, width, np.float64)
        self.count = 0
        self._positions, self._distances = self.scans["position"], self.scans["distance"]
        self._positions[:] = book["settled_position"] = -1
        self._tally_bytes = self.tallies.view(np.uint8).data
        self._book, self._sight, self._ruler, self._graded = book, book["sight"], ruler, graded
        self._start = Place(0, math.nan)
        self._coil = [Moments(), Moments()]
        self._profiles = [[0.0] * (2 * PROFILE_POINTS)] * 2
        self._unseen = 0.0, 0.0
        """The coil's totals at the running segment's start."""
        self._measured, self._pixels = True, 0

    def place(self, position: int) -> Place:
        """The place of a recent scan."""
        positions, slot = self._positions, int(self._book["newest"])
        slot = (slot - (positions.item(slot) - position)) % len(positions)
        for _ in range(2):  # scans that took no slot make the first guess too early
            if not (late := position - positions.item(slot)):
                return Place(position, self._distances.item(slot))
            slot = (slot + late) % len(positions)
        newest = self._ruler.newest
        if position >= newest.position:
            pace = float(self._book["track"]["pace"])
            return Place(position, newest.distance + pace * (position - newest.position))
        order = self._positions.argsort()
        order = order[self._positions[order] >= 0]
        return Place(position, float(np.interp(position, self._positions[order], self._distances[order])))

    def mark_outside(self, start: int, stop: int) -> tuple[int, float]:
        """A spot broke a limit. Returns how many of its scans were measured, and their length."""
        scans, positions = self.scans, self._positions
        slots = np.flatnonzero((max(start, self._ruler.head.position) <= positions) & (positions < stop))
        slots = slots[scans["kept"][slots] != 0]
        # A spot may be reported after its segment has ended. It still counts against the coil.
        late = scans[slots[positions[slots] <= self._book["settled_position"]]]
        late = late[(late["outside"] == 0) & (late["cause"] == SEEN)]
        for by, length in enumerate((len(late), float(late["length"].sum())) if len(late) else ()):
            self._coil[by] = self._coil[by]._replace(outside=self._coil[by].outside + length)
        scans["outside"][slots] = 1
        return len(slots), float(scans["length"][slots].sum())

    def hottest_rise(self, start: int, stop: int, across: tuple[float, float]) -> float:
        """How far the hottest pixel in a part of the strip is above the scans just before; NaN if unknown."""
        positions, kept = self._positions, self.scans["kept"] != 0
        inside = np.flatnonzero(kept & (start <= positions) & (positions < stop))
        before = np.flatnonzero(kept & (start - BEFORE_SPOT_SCANS <= positions) & (positions < start))
        if not len(inside) or not len(before):
            return math.nan
        left, right = self.scans[["left", "right"]][inside[0]].item()
        first, after = (left + share * (right - left) for share in across)
        pixels = slice(max(int(2 * first - after), left), min(math.ceil(2 * after - first), right))
        rises = np.fmax.reduce(self.ring[inside, pixels]) - np.fmin.reduce(self.ring[before, pixels]) / 2
        return float(np.fmax.reduce(rises - np.fmax.reduce(self.ring[before, pixels]) / 2, initial=math.nan))

    def forget(self) -> None:
        """Drop the running segment's scans."""
        book = self._book
        book["waiting"] = book["settled_unseen_scans"] = book["settled_unseen_metres"] = self.columns[:] = 0
        self.scans["kept"], self._unseen, self.strip[:] = 0, (0.0, 0.0), math.nan
        self._begin()

    def end(self, stop: Place, tail: Place, now: int) -> Segment:
        """End the running segment, whose scans are settled."""
        book, ruler, tallies = self._book, self._ruler, list(TALLY_NUMBERS.iter_unpack(self._tally_bytes))
        unseen = self._unseen_before(stop.position)
        moments = [Moments.of(tallies[by], max(unseen[by] - self._unseen[by], 0.0)) for by in (0, 1)]
        ends = [
            ruler.metres(place if place.position <= tail.position else tail) for place in (self._start, stop)
        ]
        metres = None if ends[0] is None or ends[1] is None else abs(ends[1] - ends[0])
        unmeasured = book["unmeasured"]
        by_metres = metres and not unmeasured and (moments[BY_METRES].area or not moments[BY_SCANS].area)
        by = BY_METRES if by_metres else BY_SCANS
        pixels = tallies[BY_SCANS][-1] - tallies[BY_SCANS][-2]
        figures = moments[by].figures(self._graded) | profile_figures(profile_points(tallies[by]), pixels)
        start, estimated = self._start.position, bool(book["estimated"]) and metres is not None
        segment = Segment(
            start,
            stop.position,
            now,
            stop.position - start,
            ends[0],
            ends[1],
            metres,
            **figures,
            estimated=estimated,
        )
        self._measured &= not unmeasured
        for by in (BY_SCANS, BY_METRES) if self._measured else (BY_SCANS,):
            self._coil[by] = self._coil[by].pooled(moments[by])
            self._profiles[by] = list(map(add, self._profiles[by], profile_points(tallies[by])))
        self._start, self._unseen, self._pixels = stop, unseen, max(self._pixels, pixels)
        self.count += 1
        self._begin()
        return segment

    def coil_figures(self) -> dict[str, Any]:
        """Of all the segments that have ended."""
        by = BY_METRES if self._measured and self._coil[BY_METRES].area else BY_SCANS
        return self._coil[by].figures(self._graded) | profile_figures(self._profiles[by], self._pixels)

    def standing(self) -> dict[str, Any]:
        """`seen` and `within_limits` of all the coil so far, once the waiting scans have been summed."""
        book = self._book
        waiting = book["waiting_sums"].tolist()
        measured = self._measured and not book["unmeasured"] and waiting[BY_METRES][0] > 0
        by = BY_METRES if measured else BY_SCANS
        length, bad = waiting[by]
        coil, tally = self._coil[by], self.tallies[by]
        return Moments(
            length=float(coil.length + tally["length"] + length),
            outside=float(coil.outside + tally["outside"] + bad),
            unseen=float(self._sight["unseen_metres" if by == BY_METRES else "unseen_scans"]),
        ).shares(self._graded)

    def _unseen_before(self, stop: int) -> tuple[float, float]:
        """The coil's unseen totals at an edge, which may lie inside an unseen stretch."""
        book, sight = self._book, self._sight
        if not sight["unseen_scans"] and not sight["unseen_metres"]:
            return 0.0, 0.0
        after = self.scans[book["oldest"]] if book["waiting"] else sight
        position = int(after["position"]) if book["waiting"] else self._ruler.newest.position
        between = position - max(int(book["settled_position"]) + 1, self._ruler.head.position)
        beyond = min(max(position - stop, 0) / max(between, 1), 1.0)
        scans, metres = (
            float(after[total] - beyond * (after[total] - book[f"settled_{total}"]))
            for total in ("unseen_scans", "unseen_metres")
        )
        return max(scans, self._unseen[BY_SCANS]), max(metres, self._unseen[BY_METRES])

    def _begin(self) -> None:
        self._tally_bytes[:] = EMPTY_TALLIES.tobytes()
        self._book["unmeasured"] = self._book["estimated"] = 0
