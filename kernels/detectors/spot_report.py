"""Measures a departure that has come back against the strip on both sides, and reports it if it is a spot."""

from typing import Any

from coilscan.kernels.cleaning.notes import FULL_WIDTH_ZONES, SPOT, ZONES, note_of, report, zones_of
from coilscan.kernels.detectors.departure import AFTER, BEFORE, LEVEL, PROFILE, depth_of
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import LANES, cast, count, highest, load, store, total, where

SPOT_MARGIN = 1.3
"""A departure is reported if it goes this many times as far as a departure."""
AFTER_DEVIATIONS, AFTER_SCANS = 6.0, 14
"""It must also stand out from the noise after it, or it is only the start of a noisier stretch."""
SPOT_RESOLUTIONS, FAINTEST_CELSIUS = 2.5, 0.25
"""However quiet the readings are, a spot is at least this deep."""
RARE_SHARE, OUTLIER_MEMORY_SCANS = 1e-4, 2048
"""Heavy-tailed noise may make a spot of this share of scans, judged by its one-scan departures."""
EXTENT_SHARE = 0.5
"""A spot reaches as far as it has this share of its depth, along the strip and across it."""


@helper
def _noise_after(spots: Any, zones: Table, start: int, stop: int) -> float:
    """From the moves between scans, less the two largest, which may be those of another spot."""
    summed = largest = second = 0.0
    moves = 0
    for scan in range(start + 1, stop):
        low = zones_of(zones, scan, 0) - zones_of(zones, scan - 1, 0)
        high = zones_of(zones, scan, LANES) - zones_of(zones, scan - 1, LANES)
        move = abs(total(low + high) if spots.zone == LEVEL else total(abs(low) + abs(high))) / ZONES
        if move >= 0:
            moves, summed = moves + 1, summed + move
            largest, second = max(largest, move), max(second, min(largest, move))
    return (summed - largest - second) / (moves - 2) if moves > 2 else 0.0


@helper
def measure(spots: Any, zones: Table, notes: Table, flank: int, stop: int) -> None:
    """Report the departure if it is a spot. The strip after it is that from `flank` to `stop`."""
    table, start, end, deepest = spots.table, spots.cursor, spots.end, spots.cursor
    for scan in range(start, end):
        deepest = scan if depth_of(spots, zones, scan) >= spots.peak else deepest
    earliest = max(start - (end - start), spots.since)
    while start > earliest and depth_of(spots, zones, start - 1) >= EXTENT_SHARE * spots.peak:
        start -= 1
    while start < deepest and not depth_of(spots, zones, start) >= EXTENT_SHARE * spots.peak:
        start += 1
    while end > deepest + 1 and not depth_of(spots, zones, end - 1) >= EXTENT_SHARE * spots.peak:
        end -= 1
    peak = mean = 0.0
    for column in range(0, ZONES, LANES):
        around = (load(table, BEFORE, column) + load(table, AFTER, column)) * 0.5
        depths, sums = (zones_of(zones, deepest, column) - around) * spots.sign, cast(0.0, table)
        peak, mean = max(peak, highest(depths)), mean + total(depths) / ZONES
        for scan in range(start, end):
            depths = (zones_of(zones, scan, column) - around) * spots.sign
            sums += where(depths == depths, depths, 0.0)
        store(table, PROFILE, column, sums)
    low, high = load(table, PROFILE, 0), load(table, PROFILE, LANES)
    most, half = highest(max(low, high)), EXTENT_SHARE * total(low + high) / ZONES
    full_width = half > 0 and count(low > half) + count(high > half) >= FULL_WIDTH_ZONES
    # A tail that falls as the cube of the size, as Student's with three degrees of freedom does.
    tail = (spots.outliers / min(spots.learnt, OUTLIER_MEMORY_SCANS) / RARE_SHARE) ** (1 / 3)
    needed = max(
        spots.gate * max(SPOT_MARGIN, tail / (end - start)),
        AFTER_DEVIATIONS * _noise_after(spots, zones, flank, stop),
        AFTER_DEVIATIONS * note_of(notes, stop - 1).noise * (spots.level_share if spots.zone == LEVEL else 1),
    )
    spots.outliers += end - start == 1 and spots.peak < 2 * spots.gate
    clear = spots.peak >= needed and peak >= max(
        SPOT_RESOLUTIONS * note_of(notes, stop - 1).finest, spots.faintest
    )
    if clear and (full_width or spots.sign > 0 or end - start > spots.length // 4):  # or it is water
        depth = spots.sign * (mean if full_width else peak)
        item = report(spots.reports, SPOT, spots.known, start, deepest, end, depth)
        note, first, after = note_of(notes, deepest), 0, ZONES
        while not full_width and table[PROFILE, first] < EXTENT_SHARE * most and first < ZONES - 1:
            first += 1
        while not full_width and table[PROFILE, after - 1] < EXTENT_SHARE * most and after > first + 1:
            after -= 1
        left, right = min(note.left, note.zones_start), max(note.right, note.zones_stop)
        pitch, width = (note.zones_stop - note.zones_start) / ZONES, max(right - left, 1.0)
        item.zones[0] = (note.zones_start + first * pitch - left) / width if first else 0.0
        item.zones[1] = (note.zones_start + after * pitch - left) / width if after < ZONES else 1.0
