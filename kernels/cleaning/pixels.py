"""Reads one scan into a working row that has a plausible value in every pixel.

A pixel with no reading is bridged from its neighbours. A wide gap, or one at an end of the view, takes the
pixel's own recent mean, moved with the rest of the scan, since a straight line would flatten the cross
profile and look like a change. A dead or stuck pixel is one that stands still between lively neighbours; it
is bridged too, or it would carry its error from zone to zone as the strip wanders.

Missing readings at the ends of the view may be a masked floor, so the view follows them when they move
gradually. When they spread at once, they are a gap.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from coilscan.kernels.cleaning.notes import gain_of
from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import (
    LANES,
    between,
    cast,
    count,
    is_whole,
    lane_numbers,
    load,
    load_within,
    preceding,
    prefetch,
    store,
    to_bits,
    total,
    where,
)

LARGEST_SAMPLE = 1e17
"""Past this a square would overflow float32, so it is no reading."""
DEAD_SCANS = 4
"""Still for so long, a pixel is dead if it also stands out. Its onset is short enough to pass for a patch."""
STANDS_OUT_ROUGHNESSES, FAR_OUT_ROUGHNESSES = 6.0, 30.0
RESTLESS_SHARE = 0.45
"""A scanner is lively if this share of its pixels moves in each scan."""
STUCK_SCANS = 28
"""Still for so long between lively neighbours, a pixel is stuck, whatever it reads."""
RESTING_SCANS = 20
"""After a small move, the count begins so much later: a coarse pixel often rests, but a dead one jumped."""
RIM_STEEPENING = 3.0
"""Towards an end of the view, a rim may fall so many times as steeply with each pixel."""
WATCH_EVERY_SCANS, REVIEW_EVERY_SCANS = 2, 4
USUAL_EVERY_SCANS, USUAL_MEMORY = 8, 16
"""Each pixel's usual reading, which fills wide gaps, is the mean of so many scans taken so far apart."""
GAPPED_SCANS, GAPPED_MEMORY_SCANS = 512, 2
"""For so long after a wide gap it is the mean of the last few scans, so the next gaps follow a change."""
VIEW_MEMORY_SCANS = 16

# Rows of the work table. Past the last pixel, STILL is minus infinity.
# GAPS has a pair for each lanes with missing readings: their first column, and a bit for each of those.
ROW, PREVIOUS, STILL, USUAL, TOTALS, SMOOTH, PLACES, PIXEL_AT, COPIED, GAPS = range(10)
WORK_ROWS = 10

PIXELS = record(
    parts={"dead": (np.int32, (128, 2))},
    whole="group width bridge scans dead_runs first stop missing gaps gapped_until",
    real="view_left view_right base per_group",
)
"""A scan's readings are from `first` to `stop`. It has so many `missing`, and so many numbers in GAPS."""


@step
def narrow_step(
    scans: Table, first: int, rows: int, out: Table, no_reading: float, polarity: float, shift: float
) -> None:
    """Scans as float32, hot upwards and less `shift`. Only this is compiled for each type of sample."""
    for row in range(rows):
        for column in range(0, scans.shape[1], LANES):
            prefetch(scans, first + row, column)
            samples = load_within(scans, first + row, column)
            if is_whole(scans) and shift == 0 and polarity > 0:  # float32 holds these exactly
                counts = cast(samples, out)
                store(out, row, column, where(counts != no_reading, counts, math.nan))
            else:
                values = cast(samples, np.float64)
                store(
                    out,
                    row,
                    column,
                    cast(where(values != no_reading, values * polarity - shift, math.nan), out),
                )


@helper(inline=True)
def readings_of(values: Any) -> Any:
    return where(abs(values) < LARGEST_SAMPLE, values, math.nan)


@helper(inline=True)
def _copy(pixels: Any, work: Table, column: int, values: Any) -> None:
    store(work, ROW, column, values)
    if count(abs(values) < LARGEST_SAMPLE) < LANES:
        values, pair = readings_of(values), np.uintp(pixels.gaps)
        store(work, ROW, column, values)
        work[GAPS, pair], work[GAPS, pair + np.uintp(1)] = column, to_bits(values != values)
        pixels.gaps, pixels.missing = pixels.gaps + 2, pixels.missing + count(values != values)


@helper(inline=True)
def read_scan(pixels: Any, work: Table, scans: Table, row: int) -> int:
    """Copy a scan to the working row, with NaN for no reading, and return how many of those there are."""
    whole, pixels.missing, pixels.gaps = pixels.width & -LANES, 0, 0
    for column in range(0, whole, LANES):
        _copy(pixels, work, column, load(scans, row, column))
    if whole < pixels.width:
        _copy(
            pixels,
            work,
            whole,
            where(lane_numbers() < pixels.width - whole, load_within(scans, row, whole), 0.0),
        )
    return pixels.missing


@helper(inline=True)
def _watch_pixels(work: Table, width: int, jump: float) -> bool:
    """Count the scans for which each pixel has stood still. Returns whether any may be dead."""
    longest = cast(0.0, work)
    for column in range(0, width, LANES):
        values = load(work, ROW, column)
        still = load(work, STILL, column) + where(values == values, cast(WATCH_EVERY_SCANS, work), 0.0)
        move = abs(values - load(work, PREVIOUS, column))
        still = where(move > 0.0, where(move > jump, cast(0.0, work), -RESTING_SCANS), still)
        store(work, STILL, column, still)
        store(work, PREVIOUS, column, values)
        longest = max(longest, still)
    return count(longest >= DEAD_SCANS) > 0


@helper(inline=True)
def _bridge(work: Table, start: int, stop: int, width: int) -> None:
    left = work[ROW, np.uintp(start - 1 if start > 0 else stop)]
    right = work[ROW, np.uintp(stop)] if stop < width else left
    if stop - start == 1:
        work[ROW, np.uintp(start)] = left + (right - left) * np.float32(0.5)
        return
    slope = (right - left) / np.float32(stop - start + 1)
    for pixel in range(start, stop):
        left += slope
        work[ROW, np.uintp(pixel)] = left


@helper(inline=True)
def _bridge_dead(pixels: Any, work: Table) -> None:
    for run in range(pixels.dead_runs):
        _bridge(work, pixels.dead[run, 0], pixels.dead[run, 1], pixels.width)


@helper(inline=True)
def _follow(view: float, reached: int, leeway: int) -> float:
    """An end of the view, counted inwards, after a scan whose readings begin at `reached`."""
    if reached < view - leeway:
        return float(reached)
    return view if reached > view + 2 * leeway else view + (reached - view) / VIEW_MEMORY_SCANS


@helper(inline=True)
def _gap_around(work: Table, pixel: int, width: int) -> tuple[int, int]:
    """It may begin earlier, because a dead pixel beside a gap has become part of it."""
    start, stop = pixel, pixel + 1
    while start > 0 and math.isnan(work[ROW, np.uintp(start - 1)]):
        start -= 1
    while stop < width and math.isnan(work[ROW, np.uintp(stop)]):
        values = load(work, ROW, stop)
        stop += trailing_zeros(to_bits(values == values))
    return start, min(stop, width)


@helper
def fill_gaps(pixels: Any, work: Table) -> None:
    """Give a value to each pixel that has no reading. At least one has."""
    width, moved, stop = pixels.width, math.nan, 0
    pixels.first, pixels.stop = 0, width
    for pair in range(0, pixels.gaps, 2):
        column, bits = int(work[GAPS, np.uintp(pair)]), int(work[GAPS, np.uintp(pair + 1)])
        while bits and stop < column + LANES:
            pixel, bits = column + trailing_zeros(bits), bits & bits - 1
            if not math.isnan(work[ROW, np.uintp(pixel)]):
                continue
            start, stop = _gap_around(work, pixel, width)
            if start == 0:
                pixels.first = stop
            if stop == width:
                pixels.stop = start
            wide = min(stop, pixels.view_right) - max(start, pixels.view_left) > 2 * pixels.bridge
            on_rim = (start == 0 and pixels.view_left < 0.5) or (
                stop == width and pixels.view_right > width - 0.5
            )
            if pixels.scans > 0 and (wide or on_rim):
                moved = _moved(work, width) if math.isnan(moved) else moved
                pixels.gapped_until = pixels.scans + GAPPED_SCANS if wide else pixels.gapped_until
                for part in range(start & -LANES, stop, LANES):
                    usual = load(work, USUAL, part) + moved
                    store(work, ROW, part, where(between(part, start, stop), usual, load(work, ROW, part)))
            else:
                _bridge(work, start, stop, width)
    if pixels.scans == 0:
        pixels.view_left, pixels.view_right = pixels.first, pixels.stop


@helper
def _moved(work: Table, width: int) -> float:
    """How far the scan's readings are from their usual values, on average."""
    sums = readings = cast(0.0, work)
    for column in range(0, width, LANES):
        away = load(work, ROW, column) - load(work, USUAL, column)
        if column + LANES > width:
            away = where(lane_numbers() < width - column, away, math.nan)
        sums, readings = sums + where(away == away, away, 0.0), readings + cast(away == away, work)
    return total(sums) / max(total(readings), 1.0)


@helper(inline=True)
def _suspects(work: Table, column: int, far: float, lively: bool) -> int:
    """A bit for each pixel at which a run of dead ones may begin."""
    still, values = load(work, STILL, column), load(work, PREVIOUS, column)
    if lively:
        fits_in = abs(values - load(work, PREVIOUS, column + 1)) <= far
        return to_bits(where(fits_in, still - STUCK_SCANS, still - DEAD_SCANS) >= 0.0)
    # Most pixels may be still, but only a run that begins with a jump can be dead.
    left = load(work, ROW, column - 1) if column else preceding(cast(math.inf, work), load(work, ROW, 0))
    return to_bits(where(abs(values - left) > far, still, 0.0) >= DEAD_SCANS)


@helper(inline=True)
def _still_run(work: Table, start: int, done: int, far: float, lively: bool) -> tuple[int, int, int]:
    """The run around a suspect, and where the still pixels end. Those before `done` are in other runs."""
    stop = start + 1
    while lively and start > done and work[STILL, np.uintp(start - 1)] >= DEAD_SCANS:
        start -= 1
    while work[STILL, np.uintp(stop)] >= DEAD_SCANS:
        if not lively and abs(work[PREVIOUS, stop] - work[PREVIOUS, stop - 1]) > far > 0:
            break  # a resting neighbour is no part of it
        stop += 1
    done, longest = stop, 0.0
    if stop - start > 1:  # with coarse samples a live neighbour may stand still for a while too
        for pixel in range(start, stop):
            longest = max(longest, min(work[STILL, np.uintp(pixel)], STUCK_SCANS))
        while 2 * work[STILL, np.uintp(start)] <= longest:
            start += 1
        while 2 * work[STILL, np.uintp(stop - 1)] <= longest:
            stop -= 1
    return start, stop, done


@helper(inline=True)
def _apart(work: Table, start: int, stop: int, width: int, roughness: float) -> float:
    """How far a run's reading lies outside what its neighbours allow."""
    near, further = (start - 1, stop if stop < width else start - 2) if start else (stop, stop + 1)
    one, other, reading = work[ROW, near], work[ROW, further], work[PREVIOUS, start]
    if start == 0 or stop == width:
        if abs(work[PREVIOUS, stop - 1] - reading) > STANDS_OUT_ROUGHNESSES * roughness:
            return 0.0  # the rim itself slopes
        other = one + np.float32(RIM_STEEPENING) * (one - other)
    return max(min(one, other) - reading, reading - max(one, other))


@helper
def _review(pixels: Any, work: Table, roughness: float, lively: bool) -> None:
    """List the short runs of dead pixels. Unless the scanner is `lively`, standing still proves little."""
    width, done, runs = pixels.width, 0, 0
    far = (STANDS_OUT_ROUGHNESSES if lively else FAR_OUT_ROUGHNESSES) * roughness
    work[PREVIOUS, width] = math.nan
    for column in range(0, width, LANES):
        suspects = int(_suspects(work, column, far, lively))
        while suspects and runs < len(pixels.dead):
            start, suspects = column + trailing_zeros(suspects), suspects & suspects - 1
            if start < done:
                continue
            start, stop, done = _still_run(work, start, done, far, lively)
            stuck = lively and work[STILL, np.uintp(start)] >= STUCK_SCANS
            if stop - start <= pixels.bridge and (stuck or _apart(work, start, stop, width, roughness) > far):
                pixels.dead[np.uintp(runs), 0], pixels.dead[np.uintp(runs), 1] = start, stop
                runs += 1
    pixels.dead_runs = runs


@helper(inline=True)
def repair(
    pixels: Any, work: Table, missing: int, roughness: float, bridges_dead: bool, lively: bool
) -> None:
    """Mend the working row."""
    width, any_still = pixels.width, False
    if bridges_dead and (pixels.scans % WATCH_EVERY_SCANS == 0 or pixels.scans < REVIEW_EVERY_SCANS):
        any_still = _watch_pixels(work, width, STANDS_OUT_ROUGHNESSES * roughness)
    if 2 * missing < width:  # or it might overwrite the only readings
        _bridge_dead(pixels, work)
    if missing:
        fill_gaps(pixels, work)
    else:
        pixels.first, pixels.stop = 0, width
    if missing or pixels.view_right - pixels.view_left < width:
        pixels.view_left = _follow(pixels.view_left, pixels.first, pixels.bridge)
        pixels.view_right = width - _follow(width - pixels.view_right, width - pixels.stop, pixels.bridge)
    due = pixels.scans % REVIEW_EVERY_SCANS == 0 or pixels.scans < REVIEW_EVERY_SCANS
    if due and bridges_dead:
        pixels.dead_runs = 0
        if any_still:
            _review(pixels, work, roughness, lively)
            _bridge_dead(pixels, work)
    gapped = pixels.scans < pixels.gapped_until
    if gapped or pixels.scans % USUAL_EVERY_SCANS == 0:
        gain = np.float32(
            1 / GAPPED_MEMORY_SCANS
            if gapped
            else gain_of(pixels.scans // USUAL_EVERY_SCANS + 1, USUAL_MEMORY)
        )
        for column in range(0, width, LANES):
            usual = load(work, USUAL, column)
            store(work, USUAL, column, usual + (load(work, ROW, column) - usual) * gain)
    pixels.scans += 1
