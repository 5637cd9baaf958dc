"""The steps after cleaning, joined as the settings ask: first the spots, and then a detector.

algorithm             threshold   clean   detector
boxcar                none        on      learned: the default
boxcar, fdog or log   any other pair      the paper's peaks above a threshold
merge                                     region merging
another name                              a user's own
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels import trace
from coilscan.kernels.cleaning.notes import BLOCK_SCANS, ZONES, read_reports
from coilscan.kernels.description.scan_columns import HEAD_WAIT_SCANS
from coilscan.kernels.detectors.departure import SPOTS
from coilscan.kernels.detectors.learned import LONGEST_WAIT_BLOCKS, LOOK_BACK_BLOCKS, LearnedDetector
from coilscan.kernels.detectors.protocol import THRESHOLD, WATERMARK, CleanStrip, Detector, Finding
from coilscan.kernels.detectors.spot_report import FAINTEST_CELSIUS
from coilscan.kernels.detectors.spots import spots_step
from coilscan.kernels.jit.compile import step
from coilscan.kernels.jit.records import Table, new_state, ring_size
from coilscan.kernels.operators import ALGORITHMS
from coilscan.kernels.settings import Settings


def horizon(settings: Settings) -> int:
    """The most scans by which an edge or a spot can lie behind the newest scan."""
    merged = 4 * (settings.region + settings.min_region) if settings.algorithm == "merge" else 0
    learned = max((LONGEST_WAIT_BLOCKS + LOOK_BACK_BLOCKS) * settings.block, HEAD_WAIT_SCANS)
    return max(learned, 6 * settings.window, merged) + 2 * settings.window + 16


def ring_scans(settings: Settings) -> int:
    return ring_size(horizon(settings) + BLOCK_SCANS)


def make_detector(strip: CleanStrip, settings: Settings) -> Detector:
    # The others are imported, and so compiled, only if they are chosen.
    if settings.is_learned:
        return LearnedDetector(strip, settings)
    if settings.algorithm not in ALGORITHMS:
        from coilscan.kernels.detectors.plugin import PluginDetector

        return PluginDetector(strip, settings)
    if settings.algorithm == "merge":
        from coilscan.kernels.detectors.merging import MergingDetector

        return MergingDetector(strip, settings)
    from coilscan.kernels.detectors.peaks import ThresholdDetector

    return ThresholdDetector(strip, settings)


class SpotFinder:
    """Wipes the spots from a strip. `settled` holds, for each whole stride, how many scans are then final."""

    def __init__(self, strip: CleanStrip, settings: Settings) -> None:
        self._strip, self._states = strip, new_state(SPOTS)
        self.settled = np.zeros(len(strip.zones), np.int64)
        state, length = self._states[0], settings.window
        state["stride"], state["length"], state["learnt"] = settings.stride, length, -1
        # In one column every excursion is full-width, so only those that the operator blurs are spots.
        state["longest"] = length - 1 if strip.scanner.width > 1 else length // 2
        state["faintest"] = FAINTEST_CELSIUS / abs(strip.scanner.scale)
        state["level_share"] = min(strip.scanner.width, ZONES) ** -0.5
        self._reports = state["reports"]

    def advance(self, stop: int, ending: bool, reads: bool = True) -> list[Any]:
        strip, done = self._strip, False
        found: list[Any] = []
        while not done:
            done = spots_step(self._states, strip.zones, strip.notes, self.settled, stop, ending)
            found += read_reports(self._reports) if reads else ()
        return found


class Search:
    """Counts cleaned scans. What it returns was decided when there were `known` of them."""

    def __init__(self, strip: CleanStrip, settings: Settings) -> None:
        self._strip, self._stride, self._ring, self.due = (
            strip,
            settings.stride,
            len(strip.zones),
            settings.stride,
        )
        self._spots = SpotFinder(strip, settings) if settings.clean else None
        self._detector, self._settled = make_detector(strip, settings), 0
        self.watermark, self.threshold = 0.0, math.nan

    def advance(self, stop: int, ending: bool, with_spots: bool) -> tuple[list[Any], list[Finding]]:
        """The spots' reports and the edges. Nothing happens before `stop` is `due`."""
        first, last = self.due, stop if ending else stop - stop % self._stride
        self.due, spots, settled = last + self._stride, [], last
        if self._spots:
            spots = self._spots.advance(last, ending, with_spots)
            settled = last if ending else int(self._spots.settled[last % self._ring])
        if settled == self._settled and not ending:
            return spots, []
        self._settled, found = settled, self._detector.advance(settled, ending)
        if not ending:
            self.watermark, self.threshold = self._strip.progress[settled % self._ring].tolist()
        for index, finding in enumerate(found if self._spots else ()):
            known = max(first, finding.known // self._stride * self._stride)
            while known < last and self._spots.settled[known % self._ring] < finding.known:  # type: ignore[union-attr]
                known += self._stride
            found[index] = finding._replace(known=min(known, last))
        return spots, found

    def fill_trace(self, rows: Table, stop: int, scale: float, given: float) -> None:
        """Fill in the watermark and the threshold of the rows that end with `stop` cleaned scans."""
        settled = self._spots.settled if self._spots else _NOT_WAITING
        _trace_step(rows, self._strip.progress, settled, stop, self._stride, scale, given)


_NOT_WAITING = np.empty(0, np.int64)


@step
def _trace_step(
    rows: Table, progress: Table, settled: Table, stop: int, stride: int, scale: float, given: float
) -> None:
    ring = len(progress) - 1
    for row in range(len(rows)):
        known = max(stop - len(rows) + 1 + row, 0) // stride * stride & ring
        then = progress[settled[known] & ring if len(settled) else known]
        rows[row, trace.WATERMARK], rows[row, trace.THRESHOLD] = (
            then[WATERMARK],
            given or then[THRESHOLD] * scale,
        )
