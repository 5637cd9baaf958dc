"""Finds a coil's edges, spots and warnings, a block of scans at a time: clean, search, announce."""

import math

import numpy as np

from coilscan.kernels.cleaning.cleaner import Cleaner
from coilscan.kernels.cleaning.notes import LINE_START, LINE_STOP
from coilscan.kernels.detectors.announcer import Announcer
from coilscan.kernels.detectors.protocol import CleanStrip
from coilscan.kernels.detectors.search import Search, horizon, ring_scans
from coilscan.kernels.events import Edge, Event
from coilscan.kernels.jit.compile import frozen
from coilscan.kernels.jit.records import Table
from coilscan.kernels.operators.base import Operator, missing_sample
from coilscan.kernels.samples import Scanner
from coilscan.kernels.settings import Settings
from coilscan.kernels.trace import NO_TRACE, POSITION, PROJECTION, WATERMARK

LEAST_RING_SCANS = 4096
"""Room for long blocks: after each, Python finds its caches cold, which costs as much as 100 scans."""


class Finder:
    """It gives only edges until `start_describing`, and from then on every event, with a trace."""

    def __init__(self, scanner: Scanner, settings: Settings) -> None:
        self._settings, self._scale, self._reads_pixels = settings, abs(scanner.scale), settings.reads_pixels
        ring = max(ring_scans(settings), LEAST_RING_SCANS)
        cleaner = self.cleaner = Cleaner(scanner, settings, ring)
        self.block = max(cleaner.block, 0 if self._reads_pixels else ring - 2 * horizon(settings))
        """The most scans for one `take`. It falls to the cleaner's block once pixels are given out."""
        self._strip = CleanStrip.of(scanner, settings, cleaner, cleaner.zones)
        self._search = Search(self._strip, settings)
        self.announcer = Announcer(scanner.scale, settings.mirror, cleaner.delay, settings.window)
        self.trace = NO_TRACE
        self._operator: Operator | None = None
        self._searching = True

    def stop_searching(self) -> None:
        """From now on, only clean the scans for a describer, and tell when the line stops and starts."""
        self._searching, self.block = False, self.cleaner.block
        self.cleaner.state["watermark"] = math.inf

    def start_describing(self) -> None:
        operator = self._operator = self._strip.make_operator(self._settings)
        self._values, self.block = np.empty(self.cleaner.block), self.cleaner.block
        self._views: dict[int, tuple[Table, Table, Table, Table]] = {}
        """By the number of scans. For a single scan, making them takes longer than the operator does."""
        self.cleaner.state["trace_lag"] = operator.lag + self.cleaner.delay
        self.cleaner.state["spot_reach"] = self._settings.window  # a spot may begin before it is noticed
        self.cleaner.state["threshold"] = self._settings.threshold or math.nan

    @property
    def watermark(self) -> int:
        return int(self._search.watermark) + self.announcer.skipped

    @property
    def threshold(self) -> float | None:
        """In °C; None until there is one."""
        found = self._search.threshold * self._scale
        return self._settings.threshold or (found if math.isfinite(found) else None)

    def take_one(self, scan: object, last_scan: int) -> list[Edge] | None:
        """The short way for one scan like the last, with no describing. None if it is not one."""
        cleaner = self.cleaner
        if self._reads_pixels or not cleaner.clean_one(scan):
            return None
        if cleaner.taken - cleaner.delay < self._search.due:
            return []
        found = self._search.advance(cleaner.taken - cleaner.delay, False, False)[1]
        return [self.announcer.edge(each, last_scan) for each in found]

    def take(self, scans: Table, first: int, rows: int, metres: Table | None, last_scan: int) -> list[Event]:
        """Take at most `block` scans, from `first` on."""
        cleaner, search, announcer, operator = self.cleaner, self._search, self.announcer, self._operator
        reports = cleaner.clean(scans, first, rows, metres, operator is not None or not self._searching)
        if not self._searching:
            stops = [report for report in reports if report[0] in (LINE_STOP, LINE_START)]
            return announcer.announce(stops, [], [], cleaner.taken - rows, NO_TRACE, last_scan)
        if self._reads_pixels:
            self._strip.pixels = self._pixels(scans[first : first + rows])
        cleaned = cleaner.taken - cleaner.delay
        due = cleaned >= search.due
        spots, edges = search.advance(cleaned, False, operator is not None) if due else ([], [])
        if operator is None:
            return [announcer.edge(each, last_scan) for each in edges]

        if rows not in self._views:
            trace = cleaner.trace[:rows]
            self._views[rows] = trace, trace[:, PROJECTION], self._values[:rows], cleaner.leaving[:rows]
        trace, projection, values, zones = self._views[rows]
        pixels = self._strip.pixels if self._reads_pixels else None
        operator.step(operator.state, zones if pixels is None else pixels, values)
        self.trace, projection[...] = trace, values if self._scale == 1 else values * self._scale
        if due:
            self._trace_progress(trace, cleaned)
        if announcer.skipped:
            trace[:, [POSITION, WATERMARK]] += announcer.skipped
        if reports or spots or edges or announcer.warnings:
            return announcer.announce(reports, spots, edges, cleaner.taken - rows, trace, last_scan)
        return []

    def end(self, last_scan: int) -> list[Event]:
        """Call it once the look-ahead has been pushed out."""
        cleaner, announcer = self.cleaner, self.announcer
        if not self._searching:
            return []
        self._strip.pixels = self._pixels(np.empty((0, self._strip.scanner.width)))
        spots, edges = self._search.advance(cleaner.taken - cleaner.delay, True, self._operator is not None)
        if self._operator is None:
            return [announcer.edge(each, last_scan) for each in edges]
        return announcer.announce([], spots, edges, cleaner.taken, NO_TRACE, last_scan) + announcer.close(
            last_scan
        )

    def _trace_progress(self, trace: Table, cleaned: int) -> None:
        """The cleaning step has filled in the watermark and the threshold as they were before this block."""
        search, state, given = self._search, self.cleaner.state, self._settings.threshold
        state["watermark"], state["threshold"] = search.watermark, given or search.threshold * self._scale
        search.fill_trace(trace, cleaned, float(self._scale), float(given or 0))

    def _pixels(self, scans: Table) -> Table:
        samples, no_reading = (
            scans[:, slice(*self._settings.borders or (None,))],
            self._strip.scanner.no_reading,
        )
        pixels = samples.astype(np.float64, order="C")
        if no_reading is not None:
            pixels[pixels == missing_sample(no_reading, samples.dtype)] = math.nan
        return frozen(pixels)
