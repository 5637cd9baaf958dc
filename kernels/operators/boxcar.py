"""The recursive box-car gradient with its projection.

For each pixel the gradient is the mean of the h scans after a scan minus the mean of the h before it, and the
projection is its root mean square over the pixels. The last 2h + 2 scans wait in a ring, unless the batch
itself holds them. A new scan changes each running sum by four samples, whatever h is. There are two ways to
keep the sums:

*Complete*: no reading is missing from the window. One sum a pixel, after minus before, is all that it
takes; for whole-number samples it is an exact int32. Scans are taken two at a time where they can be, with
the same arithmetic: converting samples is most of the work, and the two share one.

*Gapped*: each half keeps its own sum and its count of readings. A missing reading is stored as zero, and
`present` has a bit for each reading in the ring; its last row has one for each pixel. The division is done
only for those lanes whose counts have changed, so a dead pixel or the floor beside the strip costs little.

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

from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.simd import (
    LANES,
    add_squares,
    between,
    cast,
    count,
    from_bits,
    is_whole,
    load,
    load_across,
    load_within,
    no_squares,
    padded,
    prefetch,
    store,
    subtract,
    to_bits,
    total,
    where,
)
from coilscan.kernels.operators import DEFAULT_LENGTH
from coilscan.kernels.operators.base import Operator, Table, float_type, half_length, missing_sample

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
def _sample(ring: Table, slot: int, column: int, like: Any) -> Any:
    return cast(load_across(ring, slot, column), like)


@helper(inline=True)
def _accumulate(
    sums: Table, column: int, after: Any, before: Any, squares: Any, sizes: Any
) -> tuple[Any, Any]:
    gradient = after * load(sums, _AFTER_SHARE, column) - before * load(sums, _BEFORE_SHARE, column)
    size = add_squares(add_squares(no_squares(sums), after), before)  # apart, so the next lanes need not wait
    return add_squares(squares, gradient), sizes + size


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


@helper(inline=True)
def _ones(bits: int, like: Table) -> Any:
    return cast(from_bits(bits), like)


@helper
def _project_afresh(book: Table, ring: Table, present: Table, sums: Table, newest: int) -> float:
    """Take the gapped sums from the ring, and return the sum of the squared gradients."""
    length = len(ring) - 1
    squares = sizes = no_squares(sums)
    for column in range(0, ring.shape[1], LANES):
        after = before = after_readings = before_readings = cast(0.0, sums)
        for age in range(length):
            slot = _back(ring, newest, age)
            values, readings = _sample(ring, slot, column, sums), _ones(present[slot, column // LANES], sums)
            if age < length // 2:
                after += values
                after_readings += readings
            elif age > length // 2:
                before += values
                before_readings += readings
        store(sums, _AFTER, column, after)
        store(sums, _BEFORE, column, before)
        book[_COUNTING] += _share(sums, column, after_readings, before_readings)
        squares, sizes = _accumulate(sums, column, after, before, squares, sizes)
    book[_RESUM_AT] = book[_TAKEN] + RESUM_WINDOWS * length
    book[_PEAK] = total(sizes)
    return total(squares)  # type: ignore[no-any-return]


@helper(inline=True)
def _slots(ring: Table, slot: int) -> tuple[int, int, int, int]:
    """Of a new scan, and of those that then leave the later half, enter the earlier, and leave it."""
    half = (len(ring) - 1) // 2
    return slot, _back(ring, slot, half), _back(ring, slot, half + 1), _back(ring, slot, len(ring) - 1)


@helper(inline=True)
def _slide(earlier: Table, slots: Any, column: int, samples: Any, older: Any, difference: Any) -> Any:
    """Returns the new difference, and the samples that are the next scan's `older`."""
    middle, oldest = _sample(earlier, slots[1], column, older), _sample(earlier, slots[3], column, older)
    return difference + ((cast(samples, older) - middle) - subtract(older, oldest)), middle


@helper(inline=True)
def _slide_twice(
    earlier: Table, differences: Table, slots: Any, column: int, samples: Any, squares: Any, stop: int
) -> Any:
    """All of `slots`, `samples` and `squares` are pairs. If there is a `stop`, the row ends there."""
    older = _sample(earlier, slots[0][2], column, differences)
    first, older = _slide(earlier, slots[0], column, samples[0], older, load(differences, 0, column))
    second, _ = _slide(earlier, slots[1], column, samples[1], older, first)
    if stop:
        first, second = where(between(column, 0, stop), first, 0), where(between(column, 0, stop), second, 0)
    store(differences, 0, column, second)
    return add_squares(squares[0], first), add_squares(squares[1], second)


@helper(inline=True)
def _take_two_in_place(differences: Table, scans: Table, row: int, half: int) -> tuple[Any, Any]:
    """Returns each scan's squared differences. The earlier scans are read where they lie."""
    width, squares = scans.shape[1], (no_squares(differences), no_squares(differences))
    rows = (
        (row, row - half, row - half - 1, row - 2 * half - 1),
        (row + 1, row - half + 1, row - half, row - 2 * half),
    )
    for column in range(0, width & -LANES, LANES):
        prefetch(scans, row, column)
        prefetch(scans, row + 1, column)
        samples = load(scans, row, column), load(scans, row + 1, column)
        squares = _slide_twice(scans, differences, rows, column, samples, squares, 0)
    if width % LANES:  # the earlier scans' last lanes reach into their next rows
        column = width & -LANES
        samples = load_across(scans, row, column), load_within(scans, row + 1, column)
        squares = _slide_twice(scans, differences, rows, column, samples, squares, width)
    return squares


@helper(inline=True)
def _take_two(ring: Table, differences: Table, scans: Table, row: int, slot: int) -> tuple[Any, Any]:
    squares = no_squares(differences), no_squares(differences)
    slots = _slots(ring, slot), _slots(ring, _back(ring, slot, len(ring) - 1))
    for column in range(0, scans.shape[1], LANES):
        prefetch(scans, row, column)
        prefetch(scans, row + 1, column)
        samples = load_within(scans, row, column), load_within(scans, row + 1, column)
        store(ring, slots[0][0], column, samples[0])
        squares = _slide_twice(ring, differences, slots, column, samples, squares, 0)
        store(ring, slots[1][0], column, samples[1])
    return squares


@helper(inline=True)
def _take_one(ring: Table, differences: Table, scans: Table, row: int, slot: int, no_reading: float) -> float:
    """Returns the sum of the squared differences, or NaN if the scan holds `no_reading`."""
    slots, squares, hits = _slots(ring, slot), no_squares(differences), 0
    marker = cast(0.0 if math.isnan(no_reading) else no_reading, scans)
    for column in range(0, scans.shape[1], LANES):
        prefetch(scans, row, column)
        samples, older = load_within(scans, row, column), _sample(ring, slots[2], column, differences)
        difference, _ = _slide(ring, slots, column, samples, older, load(differences, 0, column))
        squares = add_squares(squares, difference)
        store(ring, slot, column, samples)
        hits += count(samples == marker)
        store(differences, 0, column, difference)
    padding_hits = ring.shape[1] - scans.shape[1] if no_reading == 0 else 0
    return float(total(squares)) if math.isnan(no_reading) or hits <= padding_hits else math.nan


@helper(inline=True)
def _run_complete(book: Table, ring: Table, differences: Table, scans: Table, out: Table, first: int) -> int:
    """Take scans from `first` on. Stops at a row that needs the gapped way."""
    length, no_reading = len(ring) - 1, book[_NO_READING]
    stop = (
        len(scans) if is_whole(differences) else min(first + int(book[_RESUM_AT] - book[_TAKEN]), len(scans))
    )
    slot, row, peak, sound = int(book[_TAKEN]) % len(ring), first, book[_PEAK], True
    # A long run reads its earlier scans where they lie, and leaves the ring behind until it ends.
    direct = max(first, length)
    if not (math.isnan(no_reading) and stop - direct > length and scans.shape[1] >= LANES):
        direct = stop
    direct += (stop - direct) % 2
    while sound and row < stop:
        paired = (stop - row) % 2 == 0 and math.isnan(no_reading)  # an odd scan goes first, by the ring
        if paired:
            if row >= direct:
                squares = _take_two_in_place(differences, scans, row, length // 2)
            else:
                squares = _take_two(ring, differences, scans, row, slot)
            energy, next_energy = float(total(squares[0])), float(total(squares[1]))
        else:
            energy = next_energy = _take_one(ring, differences, scans, row, slot, no_reading)
        for _ in range(2 if paired else 1):
            if is_whole(differences):
                sound = not math.isnan(energy)
            else:
                peak = max(peak, energy)
                sound = peak * COLLAPSE <= energy < math.inf
            if not sound:
                break
            out[row] = energy
            row, energy = row + 1, next_energy
        slot = _back(ring, slot, length - paired)
    for passed in range(max(direct, row - len(ring)), row):
        slot = (int(book[_TAKEN]) + passed - first) % len(ring)
        for column in range(0, scans.shape[1], LANES):
            store(ring, slot, column, load_within(scans, passed, column))
    book[_PEAK] = peak
    book[_TAKEN] += row - first
    energies, to_mean = out[first:row], 1.0 / (scans.shape[1] * (length // 2) ** 2)
    for index in range(len(energies)):
        energies[index] = math.sqrt(energies[index] * to_mean)
    return row


@helper(inline=True)
def _admit(ring: Table, present: Table, scans: Table, row: int, slot: int, no_reading: float) -> bool:
    """Store a scan with zero for no reading, and note which readings it has. Returns whether it has all."""
    has_marker, every = not math.isnan(no_reading), True
    marker = cast(no_reading if has_marker else 0.0, scans)
    for part in range(ring.shape[1] // LANES):
        prefetch(scans, row, part * LANES)
        samples = load_within(scans, row, part * LANES)
        # Zero for a reading, since what is not finite gives NaN.
        fault = where(samples != marker, samples - samples, 1) if has_marker else samples - samples
        store(ring, slot, part * LANES, samples)
        bits = real = present[len(ring), part]
        if count(fault != 0):
            store(ring, slot, part * LANES, where(fault == 0, samples, 0))
            bits = np.uint16(to_bits(fault == 0) & real)
            every &= bits == real
        present[slot, part] = bits
    return every


@helper(inline=True)
def _slide_gapped(book: Table, ring: Table, present: Table, sums: Table, slot: int) -> float:
    """Take the scan in `slot`, and return the sum of the squared gradients, or NaN if it is in doubt."""
    _, centre, entering, leaving = _slots(ring, slot)
    for part in range(present.shape[1]):
        new, middle = present[slot, part], present[centre, part]
        older, oldest = present[entering, part], present[leaving, part]
        if (new ^ middle) | (older ^ oldest):
            column = part * LANES
            book[_COUNTING] += _share(
                sums,
                column,
                load(sums, _AFTER_READINGS, column) + _ones(new, sums) - _ones(middle, sums),
                load(sums, _BEFORE_READINGS, column) + _ones(older, sums) - _ones(oldest, sums),
            )
    squares = sizes = no_squares(sums)
    for column in range(0, ring.shape[1], LANES):
        gained = subtract(_sample(ring, slot, column, sums), _sample(ring, centre, column, sums))
        after = load(sums, _AFTER, column) + gained
        gained = subtract(_sample(ring, entering, column, sums), _sample(ring, leaving, column, sums))
        before = load(sums, _BEFORE, column) + gained
        squares, sizes = _accumulate(sums, column, after, before, squares, sizes)
        store(sums, _AFTER, column, after)
        store(sums, _BEFORE, column, before)
    size = total(sizes)
    book[_PEAK] = max(book[_PEAK], size)
    trusted = book[_PEAK] * COLLAPSE <= size < math.inf and book[_TAKEN] < book[_RESUM_AT]
    return total(squares) if trusted else math.nan


@step
def boxcar_step(state: tuple[Table, ...], scans: Table, out: Table) -> None:
    book, ring, present, differences, sums = state
    length = len(ring) - 1
    overhanging = min(length - 1 - int(book[_TAKEN]), len(scans))
    row = 0
    while row < len(scans):
        complete = book[_TAKEN] > book[_GAPPED_UNTIL]
        if complete:
            row = _run_complete(book, ring, differences, scans, out, row)
            if row == len(scans):
                break
        slot = int(book[_TAKEN]) % len(ring)
        if not _admit(ring, present, scans, row, slot, book[_NO_READING]) or complete:
            book[_GAPPED_UNTIL] = book[_TAKEN] + length
        energy = math.nan if complete else _slide_gapped(book, ring, present, sums, slot)
        if math.isnan(energy):
            energy = _project_afresh(book, ring, present, sums, slot)
        out[row] = math.sqrt(energy / book[_COUNTING])
        if book[_TAKEN] == book[_GAPPED_UNTIL]:
            squares = no_squares(sums)
            for column in range(0, ring.shape[1], LANES):
                difference = load(sums, _AFTER, column) - load(sums, _BEFORE, column)
                store(differences, 0, column, cast(difference, differences))
                squares = add_squares(squares, difference)
            for part in range(present.shape[1]):
                present[_back(ring, slot, length), part] = present[slot, part]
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
        ring = padded(length + 1, width, self.dtype)
        present = np.full((length + 2, ring.shape[1] // LANES), 2**LANES - 1, np.uint16)
        present[:, -1] >>= ring.shape[1] - width
        self.state = book, ring, present, differences, padded(6, width, np.float64)

    @property
    def taps(self) -> Table:
        return np.repeat([-1 / self.lag, 0, 1 / self.lag], [self.lag, 1, self.lag])
