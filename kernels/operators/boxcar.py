"""The recursive box-car gradient with its projection.

For each pixel the gradient is the mean of the h scans after a scan minus the mean of the h before it, and the
projection is its root mean square over the pixels. The last 2h + 2 scans wait in a ring. A new
scan changes each running sum by four samples, whatever h is. There are two ways to keep the sums:

*Complete*: no reading is missing from the window. One sum a pixel, after minus before, is all that it
takes; for whole-number samples it is an exact int32. Scans are taken two at a time where they can be, with
the same arithmetic: converting samples is most of the work, and the two share one.

*Gapped*: each half keeps its own sum and its count of readings. The division is done only for those lanes
whose counts have changed, so a dead pixel or the floor beside the strip costs little.

The complete way does not look for gaps: a missing reading spoils its result, and the scan is then done again
the gapped way, from sums taken afresh. That way is kept for at least a window, which pays for the summing.

A float sum remembers the rounding of the largest value that has passed through it. So the sums are also taken
afresh when they collapse, as they do when a spike leaves, and at fixed scan numbers. All of these choices
follow from the samples alone, never from where a batch ends.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from coilscan.kernels.compile import helper, step
from coilscan.kernels.lanes import (
    LANES,
    add_product,
    add_squares,
    cast,
    count,
    is_whole,
    load,
    load_within,
    no_squares,
    padded,
    prefetch,
    store,
    total,
    where,
)
from coilscan.kernels.operators import DEFAULT_LENGTH
from coilscan.kernels.operators.base import Operator, Table, float_type, half_length, missing_sample

NARROW_ROW_BYTES = 1280
"""A ring of rows this narrow holds them in the sums' type, converted once. Wider would miss the cache."""
RESUM_WINDOWS = 512
COLLAPSE = 2.0**-32
"""Squared sums this far below their peak have lost 16 of their 53 bits."""

# The book: what a step carries over to the next, beside its sums.
_TAKEN, _GAPPED_UNTIL, _RESUM_AT, _PEAK, _COUNTING, _NO_READING = range(6)
# Rows of the gapped sums. A share is 1 / readings, or 0 while either half has none.
_AFTER, _BEFORE, _AFTER_READINGS, _BEFORE_READINGS, _AFTER_SHARE, _BEFORE_SHARE = range(6)


@helper(inline=True)
def _back(ring: Table, slot: int, scans: int) -> int:
    """The slot of the scan that came so many before the one in `slot`."""
    return slot - scans + (len(ring) if scans > slot else 0)


@helper(inline=True)
def _sample(ring: Table, slot: int, column: int, like: Table) -> Any:
    return cast(load(ring, slot, column), like)


@helper(inline=True)
def _readings(samples: Any, no_reading: float) -> tuple[Any, Any]:
    """The samples as float64 with zero for no reading, and which of them are readings."""
    values = cast(samples, np.float64)
    valid = (abs(values) < math.inf) & (values != no_reading)
    return where(valid, values, 0.0), valid


@helper(inline=True)
def _accumulate(
    sums: Table, column: int, after: Any, before: Any, squares: Any, sizes: Any
) -> tuple[Any, Any]:
    gradient = after * load(sums, _AFTER_SHARE, column) - before * load(sums, _BEFORE_SHARE, column)
    size = abs(after) + abs(before)
    return add_product(squares, gradient, gradient), add_product(sizes, size, size)


@helper(inline=True)
def _share(sums: Table, column: int, after_readings: Any, before_readings: Any) -> int:
    """Store new counts with their shares, and return by how many pixels the projection has grown."""
    counted = count(load(sums, _AFTER_SHARE, column) > 0.0)
    both = after_readings * before_readings
    inverse = where(both > 0.0, cast(1.0, sums) / both, 0.0)
    store(sums, _AFTER_READINGS, column, after_readings)
    store(sums, _BEFORE_READINGS, column, before_readings)
    store(sums, _AFTER_SHARE, column, inverse * before_readings)
    store(sums, _BEFORE_SHARE, column, inverse * after_readings)
    return count(both > 0.0) - counted  # type: ignore[no-any-return]


@helper
def _project_afresh(book: Table, ring: Table, sums: Table, newest: int) -> float:
    """Take the gapped sums from the ring, and return the sum of the squared gradients."""
    length = len(ring) - 1
    squares = sizes = cast(0.0, sums)
    for column in range(0, ring.shape[1], LANES):
        after = before = after_readings = before_readings = cast(0.0, sums)
        for age in range(length):
            values, valid = _readings(load(ring, _back(ring, newest, age), column), book[_NO_READING])
            if age < length // 2:
                after += values
                after_readings += cast(valid, sums)
            elif age > length // 2:
                before += values
                before_readings += cast(valid, sums)
        store(sums, _AFTER, column, after)
        store(sums, _BEFORE, column, before)
        book[_COUNTING] += _share(sums, column, after_readings, before_readings)
        squares, sizes = _accumulate(sums, column, after, before, squares, sizes)
    book[_RESUM_AT] = book[_TAKEN] + RESUM_WINDOWS * length
    book[_PEAK] = total(sizes)
    return total(squares)  # type: ignore[no-any-return]


@helper(inline=True)
def _run_complete(book: Table, ring: Table, differences: Table, scans: Table, out: Table, first: int) -> int:
    """Take scans from `first` on. Stops at a row that needs the gapped way, with that row in the ring."""
    length, width, no_reading = len(ring) - 1, scans.shape[1], book[_NO_READING]
    has_marker = not math.isnan(no_reading)
    marker = cast(no_reading if has_marker else 0.0, differences)
    padding_hits = ring.shape[1] - width if no_reading == 0 else 0
    to_mean = 1.0 / (width * (length // 2) ** 2)
    resum_row = first + int(book[_RESUM_AT] - book[_TAKEN])
    slot, row, peak, sound = int(book[_TAKEN]) % len(ring), first, book[_PEAK], True
    while sound and row < len(scans):
        paired = row + 1 < len(scans) and not has_marker
        # For the first scan. The slot that it reads last is the one that the second scan is stored in.
        centre, entering = _back(ring, slot, length // 2), _back(ring, slot, length // 2 + 1)
        oldest = _back(ring, slot, length)
        next_centre, next_oldest = _back(ring, slot, length // 2 - 1), _back(ring, slot, length - 1)
        squares = next_squares = no_squares(differences)
        hits = 0
        for column in range(0, width, LANES):
            prefetch(scans, row, column)
            samples = cast(load_within(scans, row, column), ring)
            new, middle = cast(samples, differences), _sample(ring, centre, column, differences)
            lost = _sample(ring, entering, column, differences) - _sample(ring, oldest, column, differences)
            difference = load(differences, 0, column) + ((new - middle) - lost)
            squares = add_squares(squares, difference)
            store(ring, slot, column, samples)
            if paired:
                prefetch(scans, row + 1, column)
                samples = cast(load_within(scans, row + 1, column), ring)
                new, lost = (
                    cast(samples, differences),
                    middle - _sample(ring, next_oldest, column, differences),
                )
                difference += (new - _sample(ring, next_centre, column, differences)) - lost
                next_squares = add_squares(next_squares, difference)
                store(ring, oldest, column, samples)
            else:
                hits += count(new == marker)
            store(differences, 0, column, difference)
        energy, next_energy = float(total(squares)), float(total(next_squares))
        for _ in range(2 if paired else 1):
            sound = not has_marker or hits <= padding_hits
            if not is_whole(differences):
                peak = max(peak, energy)
                sound = sound and row < resum_row and peak * COLLAPSE <= energy < math.inf
            if not sound:
                break
            out[row] = math.sqrt(energy * to_mean)
            row, energy = row + 1, next_energy
        slot = next_oldest if paired else oldest
    book[_PEAK] = peak
    book[_TAKEN] += row - first
    return row


@helper(inline=True)
def _take_gapped(book: Table, ring: Table, sums: Table, scans: Table, row: int, slot: int) -> float:
    """Take one scan, and return the sum of the squared gradients."""
    no_reading = book[_NO_READING]
    length = len(ring) - 1
    centre, entering = _back(ring, slot, length // 2), _back(ring, slot, length // 2 + 1)
    leaving = _back(ring, slot, length)
    squares = sizes = cast(0.0, sums)
    readings = 0
    for column in range(0, ring.shape[1], LANES):
        prefetch(scans, row, column)
        samples = cast(load_within(scans, row, column), ring)
        new, new_valid = _readings(samples, no_reading)
        middle, middle_valid = _readings(load(ring, centre, column), no_reading)
        older, older_valid = _readings(load(ring, entering, column), no_reading)
        oldest, oldest_valid = _readings(load(ring, leaving, column), no_reading)
        after = load(sums, _AFTER, column) + (new - middle)
        before = load(sums, _BEFORE, column) + (older - oldest)
        store(ring, slot, column, samples)
        store(sums, _AFTER, column, after)
        store(sums, _BEFORE, column, before)
        readings += count(new_valid)
        if count((new_valid ^ middle_valid) | (older_valid ^ oldest_valid)):
            book[_COUNTING] += _share(
                sums,
                column,
                load(sums, _AFTER_READINGS, column) + cast(new_valid, sums) - cast(middle_valid, sums),
                load(sums, _BEFORE_READINGS, column) + cast(older_valid, sums) - cast(oldest_valid, sums),
            )
        squares, sizes = _accumulate(sums, column, after, before, squares, sizes)
    if readings < (scans.shape[1] if no_reading == 0 else ring.shape[1]):
        book[_GAPPED_UNTIL] = book[_TAKEN] + length
    size = total(sizes)
    book[_PEAK] = max(book[_PEAK], size)
    trusted = book[_PEAK] * COLLAPSE <= size < math.inf and book[_TAKEN] < book[_RESUM_AT]
    return total(squares) if trusted else math.nan


@step
def boxcar_step(state: tuple[Table, Table, Table, Table], scans: Table, out: Table) -> None:
    book, ring, differences, sums = state
    length = len(ring) - 1
    overhanging = min(length - 1 - int(book[_TAKEN]), len(scans))
    # Padding reads as zero: a reading with no gradient, unless zero stands for no reading.
    padding = 0 if book[_NO_READING] == 0 else ring.shape[1] - scans.shape[1]
    row = 0
    while row < len(scans):
        complete = book[_TAKEN] > book[_GAPPED_UNTIL]
        if complete:
            row = _run_complete(book, ring, differences, scans, out, row)
            if row == len(scans):
                break
            book[_GAPPED_UNTIL] = book[_TAKEN] + length
        slot = int(book[_TAKEN]) % len(ring)
        energy = math.nan if complete else _take_gapped(book, ring, sums, scans, row, slot)
        if math.isnan(energy):
            energy = _project_afresh(book, ring, sums, slot)
        out[row] = math.sqrt(energy / (book[_COUNTING] - padding))
        if book[_TAKEN] == book[_GAPPED_UNTIL]:
            squares = cast(0.0, sums)
            for column in range(0, ring.shape[1], LANES):
                difference = load(sums, _AFTER, column) - load(sums, _BEFORE, column)
                store(differences, 0, column, cast(difference, differences))
                squares = add_product(squares, difference, difference)
            book[_PEAK] = total(squares)
        book[_TAKEN] += 1
        row += 1
    for row in range(overhanging):
        out[row] = math.nan


class BoxCar(Operator):
    step = staticmethod(boxcar_step)

    def __init__(
        self,
        width: int,
        dtype: DTypeLike,
        length: int = DEFAULT_LENGTH,
        no_reading: float | None = None,
        **_: Any,
    ) -> None:
        half = self.lag = half_length(length, width)
        # An int64 adds up a square of as much as half × 2¹⁶ for each pixel.
        exact = np.dtype(dtype) in (np.uint8, np.uint16) and half**2 * width < 2**30
        self.dtype = np.dtype(dtype) if exact else float_type(dtype)
        book = np.zeros(6)
        book[_GAPPED_UNTIL], book[_RESUM_AT] = -1, RESUM_WINDOWS * length
        book[_NO_READING] = missing_sample(no_reading, dtype)
        differences = padded(1, width, np.int32 if exact else np.float64)
        narrow = differences.nbytes <= NARROW_ROW_BYTES
        ring = padded(length + 1, width, differences.dtype if narrow else self.dtype)
        self.state = book, ring, differences, padded(6, width, np.float64)

    @property
    def taps(self) -> Table:
        return np.repeat([-1 / self.lag, 0, 1 / self.lag], [self.lag, 1, self.lag])
