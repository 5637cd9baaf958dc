"""Owns the cleaning step's memory, and brings samples of any type and layout to it."""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning import repeats
from coilscan.kernels.cleaning.borders import HOTTEST_CELSIUS, STARK_CELSIUS, WARM_FLOOR_CELSIUS
from coilscan.kernels.cleaning.drops import LOOK_AHEAD_SCANS
from coilscan.kernels.cleaning.notes import BLOCK_SCANS, NOTE, ZONES, read_reports
from coilscan.kernels.cleaning.pixels import (
    LARGEST_SAMPLE,
    PREVIOUS,
    STILL,
    STUCK_SCANS,
    WORK_ROWS,
    narrow_step,
)
from coilscan.kernels.cleaning.scan_step import CLEANING, cleaning_step, giving_step
from coilscan.kernels.cleaning.strip_pixels import WAITING_ROWS
from coilscan.kernels.cleaning.survey import LEAST_PIXELS
from coilscan.kernels.cleaning.totals import GROUP_PIXELS, GROUPED_FROM_PIXELS
from coilscan.kernels.cleaning.zones import place_pixels
from coilscan.kernels.description.scan_columns import MISSING
from coilscan.kernels.jit.compile import frozen
from coilscan.kernels.jit.records import Table, new_state
from coilscan.kernels.jit.simd import LANES, padded
from coilscan.kernels.operators.base import missing_sample
from coilscan.kernels.operators.layout import copy_rows
from coilscan.kernels.samples import Scanner
from coilscan.kernels.settings import Settings

BLOCK_BYTES = 2**20
COPIED_BLOCKS = 4
"""So many are put in row order at once, because short pieces of columns are slow to fetch."""
_UINT8, _UINT16, _FLOAT32, _FLOAT64 = map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64))


def look_ahead(settings: Settings) -> int:
    """A short operator is meant to see short segments, so it has only shorter drops taken out."""
    return min(LOOK_AHEAD_SCANS, settings.window // 4) if settings.clean else 0


def missing_scans(count: int, width: int) -> Table:
    return np.broadcast_to(np.float32(math.nan), (count, width))


class Cleaner:
    """Fills the rings `zones` and `notes`. All but their last `delay` scans are clean."""

    def __init__(self, scanner: Scanner, settings: Settings, ring: int) -> None:
        width = self._width = scanner.width
        self.delay, self.taken = look_ahead(settings), 0
        self.block = min(max(1 << (BLOCK_BYTES // (4 * width)).bit_length() >> 1, 16), BLOCK_SCANS)
        self.zones, self.notes = padded(ring, ZONES, np.float32), np.zeros(ring, NOTE)
        self.notes[ring - self.delay :][["condition", "distance"]] = MISSING, math.nan
        self._no_reading, self._one_shape = scanner.no_reading, (width,)
        self._dtype: np.dtype[Any] | None = None
        self.shift: float | None = None
        self._states = new_state(CLEANING)
        self._work = work = padded(WORK_ROWS, width + 4 * LANES, np.float32)
        self._narrowed = self._narrowed_view = self._rows = self._no_rows = np.empty((0, width), np.float32)
        self._copies: Table = self._no_rows
        state = self.state = self._states[0]
        self.columns, self.trace, self.leaving = state["columns"], state["trace"], frozen(state["leaving"])
        self._distances, self._reports = state["distances"], state["reports"]
        self._count: memoryview[int] = self._states["reports"]["count"].data

        degree = 1 / abs(scanner.scale)
        self._polarity = state["polarity"] = math.copysign(1, scanner.scale)
        state["cleans"], state["mirror"], state["binned"] = (
            settings.clean,
            settings.mirror,
            bool(settings.step),
        )
        state["fixed_left"], state["fixed_right"] = settings.borders or (0, 0 if settings.clean else width)
        state["left"], state["right"] = settings.borders or (0, width)
        state["clip_low"], state["clip_high"] = scanner.clip or (-math.inf, math.inf)
        state["motion"]["anchor"] = state["threshold"] = math.nan
        state["borders"]["stark"], state["borders"]["per_pixel"] = STARK_CELSIUS * degree, 1 / width
        # A scanner whose range begins above room temperature reads the floor as its lowest value.
        lowest = min(sample * self._polarity for sample in scanner.clip or (-math.inf * self._polarity,))
        state["borders"]["warm_floor"] = max((WARM_FLOOR_CELSIUS - scanner.offset) * degree, lowest + degree)
        state["borders"]["hottest"] = (HOTTEST_CELSIUS - scanner.offset) * degree
        state["borders"]["zero"] = math.nan if 0 in (scanner.clip or ()) else 0.0
        state["alerts"]["least"] = (settings.threshold or 0.0) * degree
        repeats.prepare(state["repeats"], width, degree)
        state["drops"]["delay"] = self.delay
        pixels = state["pixels"]
        pixels["width"] = pixels["view_right"] = width
        pixels["group"] = GROUP_PIXELS if width >= GROUPED_FROM_PIXELS else 1
        pixels["per_group"] = 1 / pixels["group"]
        pixels["bridge"] = min(max(3, width // 48), width // 4)
        # A pixel counts as stuck until it has moved, or finding one out would look like a change.
        work[PREVIOUS], work[STILL, :width], work[STILL, width:] = math.nan, STUCK_SCANS, -math.inf
        if scanner.places is not None and width > 1:
            place_pixels(work, scanner.places)
            state["uneven"] = True

    @property
    def borders(self) -> tuple[float, float]:
        return float(self.state["left"]), float(self.state["right"])

    @property
    def rows(self) -> Table:
        """The pixels that the last describing call gave out, from row 0, padded to whole lanes."""
        if self._rows is self._no_rows:
            self._rows = padded(self.block + WAITING_ROWS, self._width, np.float32)
            self._rows[self.block :] = math.nan
        return self._rows

    def gauge(self, scans: Table, no_reading: float | None) -> bool:
        """Learn the scanner's noise from the first whole scan before binning. Returns False if there is none.

        Binning averages the noise away but not the pixels' own errors, so no fainter change can be trusted.
        """
        if self._width < LEAST_PIXELS:
            return True
        for scan in scans:
            readings = _readings(scan, missing_sample(no_reading, scans.dtype))
            if len(readings) >= max(LEAST_PIXELS, self._width // 4):
                bends = np.sort(abs(np.diff(readings.astype(np.float64), 2)))
                # The largest are those of borders and drops. The rest average 1.27 deviations.
                pixel_noise = bends[: len(bends) * 3 // 4].mean() / 1.27
                self.state["drops"]["least_noise"] = pixel_noise / math.sqrt(max(self._width / ZONES, 1))
                return True
        return False

    def clean(
        self, scans: Table, first: int, rows: int, distance: Table | None, describing: bool
    ) -> list[Any]:
        """Take so many scans from `first` on. If `describing`, at most `block`, and there are reports."""
        if scans.dtype is not self._dtype or self.shift is None:
            self._adapt(scans, first, rows)
        flags = scans.flags
        if self._native and flags.c_contiguous and flags.aligned:
            return self._clean(frozen(scans) if flags.writeable else scans, first, rows, distance, describing)
        most, reports = min(max(rows, 1), COPIED_BLOCKS * self.block), []
        if len(self._copies) < most or self._copies.dtype != self._read_as:
            size = most * self._width
            self._copies = padded(1, size, self._read_as)[0, :size].reshape(most, -1)
        for start in range(first, first + rows, most):
            copy = copy_rows(scans, start, self._copies[: min(most, first + rows - start)])
            reports += self._clean(
                copy, 0, len(copy), None if distance is None else distance[start:], describing
            )
        return reports

    def _clean(
        self, scans: Table, first: int, rows: int, distance: Table | None, describing: bool
    ) -> list[Any]:
        if rows > self.block and (self._narrows or distance is not None):  # these have room for one block
            for start in range(first, first + rows, self.block):
                self._clean(scans, start, min(self.block, first + rows - start), distance, False)
            return []
        if distance is not None:
            self._distances[:rows] = distance[first : first + rows]
        if self._narrows:
            narrow_step(scans, first, rows, self._narrowed, self._missing, self._polarity, self.shift or 0.0)
            scans, first = self._narrowed_view, 0
        self.taken += rows
        measured, done, reports = distance is not None, 0, []
        if not describing:
            cleaning_step(self._states, self._work, scans, first, rows, self.zones, self.notes, measured)
        while describing and done < rows:
            done = giving_step(
                self._states,
                self._work,
                scans,
                first,
                rows,
                self.zones,
                self.notes,
                measured,
                self.rows,
                done,
            )
            if self._count[0]:
                reports += read_reports(self._reports)
        return reports

    def clean_one(self, scan: Any) -> bool:
        """The short way for one scan like the last, with no describing. Returns False if it is not one."""
        if (
            type(scan) is not np.ndarray
            or scan.dtype is not self._dtype
            or scan.shape != self._one_shape
            or self.shift is None
        ):
            return False
        self._one[:] = scan  # quicker than checking its layout and making a read-only view
        scans = self._one_view
        if self._narrows:
            narrow_step(scans, 0, 1, self._narrowed, self._missing, self._polarity, self.shift)
            scans = self._narrowed_view
        self.taken += 1
        cleaning_step(self._states, self._work, scans, 0, 1, self.zones, self.notes, False)
        return True

    def _adapt(self, scans: Table, first: int, rows: int) -> None:
        """Choose how to read this type. Wide samples are first shifted near zero, where float32 is finest."""
        dtype = self._dtype = scans.dtype
        fitting = (kind for kind in (_UINT8, _UINT16, _FLOAT32) if np.can_cast(dtype, kind))
        self._read_as = next(fitting, _FLOAT64)
        self._native, self._missing = dtype == self._read_as, missing_sample(self._no_reading, dtype)
        self._one = np.empty(self._width, self._read_as)
        self._one_view = frozen(self._one[np.newaxis])
        for scan in scans[first : first + rows] if self.shift is None else ():
            readings = _readings(scan, self._missing)
            if readings.size:
                middle = float(np.sort(readings)[readings.size // 2]) * self._polarity
                self.state["shift"] = self.shift = middle if self._read_as == _FLOAT64 else 0.0
                self.state["borders"]["warm_floor"] -= self.shift
                self.state["borders"]["hottest"] -= self.shift
                self.state["borders"]["zero"] -= self.shift
                break
        as_it_is = self._read_as == _FLOAT32 and math.isnan(self._missing) and self._polarity > 0
        self._narrows = bool(self.shift) or not as_it_is
        if self._narrows and self._narrowed is self._no_rows:
            self._narrowed = padded(self.block, self._width, np.float32)
            self._narrowed_view = frozen(self._narrowed)


def _readings(scan: Table, missing: float) -> Table:
    return scan[(np.abs(scan, dtype=np.float64) < LARGEST_SAMPLE) & (scan != missing)]
