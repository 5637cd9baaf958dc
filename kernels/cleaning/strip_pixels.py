"""Gives a cleaned scan to the describer: the strip's pixels without drops and dead ones, and its columns."""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.drops import FILLED
from coilscan.kernels.cleaning.notes import ZONES
from coilscan.kernels.cleaning.pixels import readings_of
from coilscan.kernels.description import scan_columns as column_of
from coilscan.kernels.description.scan_columns import MISSING, NO_STRIP, REPEATED, STRIP
from coilscan.kernels.description.scan_figures import load_span
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import LANES, cast, load, load_within, store, total

WAITING_ROWS = 16
"""The scans of the look-ahead wait in so many rows, at the end of the rows that are given out."""
RIM_DROP_ROUGHNESSES = 10.0
RIM_MEMORY_SCANS = 32


@helper(inline=True)
def _blank(rows: Table, row: int, start: int, stop: int) -> None:
    for pixel in range(start, stop):
        rows[row, pixel] = math.nan


@helper
def _blank_rim_drop(state: Any, side: int, rows: Table, row: int, start: int, stop: int) -> None:
    """No zone covers a rim, so a drop on it is told by the rim's coldest pixel. A lasting cold is no drop."""
    coldest = math.inf
    for pixel in range(start, stop):
        warmth = rows[row, pixel] * state.polarity
        coldest = warmth if warmth < coldest else coldest
    if coldest < math.inf:
        usual = state.rims[side] if state.drops.scans > 1 else coldest
        cold = coldest < usual - RIM_DROP_ROUGHNESSES * state.borders.roughness
        state.cold_rims[side] = state.cold_rims[side] + 1 if cold else 0
        state.rims[side] = usual + (coldest - usual) / RIM_MEMORY_SCANS
        if 0 < state.cold_rims[side] <= state.drops.delay:
            _blank(rows, row, start, stop)


@helper(inline=True)
def _convert(state: Any, scans: Table, scan: int, rows: Table, row: int) -> None:
    shift, polarity = np.float32(state.shift), np.float32(state.polarity)
    for column in range(0, state.pixels.width, LANES):
        store(rows, row, column, (readings_of(load_within(scans, scan, column)) + shift) * polarity)


@helper(inline=True)
def _waiting_row(rows: Table, scan: int) -> int:
    return len(rows) - WAITING_ROWS + (scan & (WAITING_ROWS - 1))


@helper
def pass_on(state: Any, scans: Table, scan: int, rows: Table, row: int, batch: int) -> None:
    """Put the scan that leaves the look-ahead into rows[row]. A batch's last few wait for the next."""
    delay = state.drops.delay
    if row + delay >= batch:
        _convert(state, scans, scan, rows, _waiting_row(rows, state.taken))
    if row >= delay:
        _convert(state, scans, scan - delay, rows, row)
    else:
        waiting = _waiting_row(rows, state.taken - delay)
        for column in range(0, rows.shape[1], LANES):
            store(rows, row, column, load(rows, waiting, column))


@helper
def give_out(state: Any, rows: Table, row: int, note: Any, filled: int) -> None:
    """Take the drops and the dead pixels out of rows[row], and fill in its columns."""
    pixels, width, columns = state.pixels, state.pixels.width, state.columns[row]
    low, high = np.float32(state.clip_low), np.float32(state.clip_high)
    first, stop, at_a_limit = int(note.start + 0.5), int(note.stop + 0.5), cast(0.0, rows)
    for column in range(first & -LANES, min(stop, width) if low > -math.inf or high < math.inf else 0, LANES):
        values = load_span(rows, row, column, first, stop)
        at_a_limit += max(cast(values <= low, rows), cast(values >= high, rows))
    clipped = int(total(at_a_limit))
    for run in range(pixels.dead_runs):
        for pixel in range(pixels.dead[run, 0], pixels.dead[run, 1]):
            clipped -= (first <= pixel < stop) and (rows[row, pixel] <= low or rows[row, pixel] >= high)
            rows[row, pixel] = math.nan
    pitch = (note.zones_stop - note.zones_start) / ZONES
    # A pixel that is wider than a zone goes only if its middle is reached, or each drop would take three.
    spared = 0.5 if pitch < 1 else 0.0
    drop_zones, drop_depth = 0, 0.0
    for zone in range(ZONES if filled else 0):
        if state.drops.levels[FILLED, zone] > 0:
            drop_zones |= 1 << (ZONES - 1 - zone if state.mirror else zone)
            drop_depth = max(drop_depth, state.drops.levels[FILLED, zone])
            start = note.zones_start + (zone - 1) * pitch  # its neighbours hold the drop's flanks
            _blank(rows, row, max(int(start + spared), 0), min(math.ceil(start + 3 * pitch - spared), width))
    columns[column_of.DROP_ZONES], columns[column_of.DROP_DEPTH] = drop_zones, drop_depth
    if note.condition == STRIP and note.zones_start > note.start:
        _blank_rim_drop(state, 0, rows, row, first, math.ceil(note.zones_start))
        _blank_rim_drop(state, 1, rows, row, int(note.zones_stop), stop)
    if note.condition == NO_STRIP or note.condition == MISSING or note.condition == REPEATED:
        first = stop = clipped = 0
    left, right = (note.left, note.right) if stop > first else (np.float32(0.0), np.float32(0.0))
    columns[column_of.LEFT_BORDER], columns[column_of.RIGHT_BORDER] = left, right
    if state.mirror:
        columns[column_of.LEFT_BORDER], columns[column_of.RIGHT_BORDER] = width - right, width - left
        first, stop = width - stop, width - first
        for pixel in range(width // 2):
            rows[row, pixel], rows[row, width - 1 - pixel] = rows[row, width - 1 - pixel], rows[row, pixel]
    columns[column_of.LEFT], columns[column_of.RIGHT] = first, stop
    columns[column_of.CLIPPED] = clipped / max(stop - first, 1)
    columns[column_of.BORDERS_LOST] = note.borders_lost and note.condition != NO_STRIP
    columns[column_of.DISTANCE], columns[column_of.NOW] = note.distance, state.taken
    columns[column_of.FINAL] = state.watermark - state.spot_reach
    columns[column_of.AFTER_FLOOR], columns[column_of.CONDITION] = note.head, note.condition
