"""The cleaning step: scans in, zones and notes out.

Each scan is repaired, its borders are followed, and the strip between them, less the mixed pixels, is
averaged into zones. The scan then waits for a look-ahead of a few more, after which its drops are taken out.
For a describing caller there is a second step, which also watches for sharp changes and gives out the cleaned
scans as pixels.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.alerts import ALERTS, watch
from coilscan.kernels.cleaning.borders import BORDERS, LOST_SCANS, follow_borders, may_be_empty, strip_span
from coilscan.kernels.cleaning.drops import DEVIATION_PER_RESOLUTION, DROPS, remove_drops
from coilscan.kernels.cleaning.notes import BLOCK_SCANS, REPORTS, ZONES, has_room, note_of, zones_of
from coilscan.kernels.cleaning.pixels import COPIED, PIXELS, RESTLESS_SHARE, read_scan, repair
from coilscan.kernels.cleaning.repeats import REPEATS, is_copy, is_restless, watch_repeats
from coilscan.kernels.cleaning.standstill import MOTION, follow_motion
from coilscan.kernels.cleaning.strip_pixels import give_out, pass_on
from coilscan.kernels.cleaning.totals import take_totals
from coilscan.kernels.cleaning.zones import average_uneven_zones, average_zones, interpolate_zones
from coilscan.kernels.description.scan_columns import (
    ARRIVING,
    COLUMNS,
    MISSING,
    NO_STRIP,
    REPEATED,
    STANDING,
    STRIP,
)
from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import LANES, cast, store
from coilscan.kernels.trace import LEFT, POSITION, RIGHT, THRESHOLD, TRACE_COLUMNS, WATERMARK

RIM_SHARE = 0.03
"""Beside a floor, this much of the strip on each side is too cold and steep to say anything of its length."""
COARSE_PIXELS = 48
"""With fewer pixels than this, the zones of a wandering strip are interpolated."""

CLEANING = record(
    tables={"leaving": (BLOCK_SCANS, ZONES)},
    parts={
        "drops": DROPS,
        "alerts": ALERTS,
        "pixels": PIXELS,
        "repeats": REPEATS,
        "borders": BORDERS,
        "motion": MOTION,
        "reports": REPORTS,
        "rims": (np.float64, (2,)),
        "cold_rims": (np.int64, (2,)),
        "distances": (np.float64, (BLOCK_SCANS,)),
        "columns": (np.float64, (BLOCK_SCANS, COLUMNS)),
        "trace": (np.float64, (BLOCK_SCANS, TRACE_COLUMNS)),
    },
    whole="taken cleans binned uneven mirror fixed_left fixed_right",
    real="shift polarity clip_low clip_high left right start stop slip_left slip_right "
    "trace_lag threshold watermark spot_reach",
)


@helper(inline=True)
def _place_strip(state: Any, note: Any) -> None:
    """Note which pixels are strip, and which of them the zones cover."""
    pixels, borders = state.pixels, state.borders
    framed = borders.framed and not state.fixed_right
    if state.fixed_right:
        start = state.left = float(state.fixed_left)
        stop = state.right = float(state.fixed_right)
    else:
        start, stop = strip_span(borders, pixels, 1.0)
        state.left, state.right = strip_span(borders, pixels, 0.0)
        if not framed:  # a masked floor ends where this scan's readings begin
            state.left = pixels.first * (pixels.first > pixels.bridge)
            state.right = pixels.stop if state.right < pixels.width - pixels.bridge else pixels.width
    rim = RIM_SHARE * (stop - start) * framed
    # Where a border is out of view, the strip slides under the zones as far as the other one moves.
    state.slip_left -= (stop - state.stop) * (framed and state.left < 0.5)
    state.slip_right -= (start - state.start) * (framed and state.right > pixels.width - 0.5)
    note.start, note.stop = state.start, state.stop = start, stop
    note.zones_start, note.zones_stop = start + rim, stop - rim
    note.slip_left, note.slip_right = state.slip_left, state.slip_right
    note.left, note.right = state.left, state.right
    note.borders_lost = framed and borders.hidden > LOST_SCANS
    if note.condition == NO_STRIP:
        state.left = state.right = (start + stop) / 2


@helper
def _revise(state: Any, notes: Table, scans: int, condition: int) -> None:
    """Give a condition to the latest scans, as far as they are still in the look-ahead."""
    for scan in range(max(state.taken - min(scans, state.drops.delay), 0), state.taken):
        note = note_of(notes, scan)
        note.condition = note.condition if note.condition == MISSING else condition


@helper(inline=True)
def _take(state: Any, work: Table, scans: Table, row: int, zones: Table, notes: Table) -> None:
    pixels, borders, repeats = state.pixels, state.borders, state.repeats
    note, slot = note_of(notes, state.taken), state.taken & (len(zones) - 1)
    frozen = not state.binned and watch_repeats(repeats, work, COPIED, scans, row)
    missing = read_scan(pixels, work, scans, row)
    note.ignored, note.finest = is_copy(repeats), repeats.finest
    note.head = note.wiped = note.calmed = note.doubtful = note.borders_lost = False
    note.condition, note.resolution = MISSING if missing == pixels.width else REPEATED, repeats.resolution
    if missing == pixels.width or frozen:
        if repeats.frozen == 1:
            _revise(state, notes, repeats.run - 1, REPEATED)
        for column in range(0, ZONES, LANES):
            store(zones, slot, column, cast(math.nan, work))
        _place_strip(state, note)
        return
    repair(
        pixels,
        work,
        missing,
        borders.roughness,
        state.cleans != 0,
        state.binned or is_restless(repeats, RESTLESS_SHARE),
    )
    take_totals(pixels, work, scans, row)
    note.condition, was_absent = STRIP, borders.absent
    if state.cleans:
        note.condition = follow_borders(borders, pixels, work, repeats.resolution)
        note.head, note.doubtful = borders.head, may_be_empty(borders, pixels, work)
        if borders.absent and not was_absent:  # the scans that hid the borders were the ragged tail
            _revise(state, notes, borders.hidden - 1, NO_STRIP)
            for scan in range(state.taken - state.drops.delay, state.taken):
                note_of(notes, scan).ignored = True
    _place_strip(state, note)
    if note.zones_start > note.start and pixels.width < COARSE_PIXELS:
        interpolate_zones(pixels, work, note.zones_start, note.zones_stop, zones, slot)
    elif state.uneven:
        average_uneven_zones(pixels, work, note.zones_start, note.zones_stop, zones, slot)
    else:
        average_zones(pixels, work, np.float64(note.zones_start), np.float64(note.zones_stop), zones, slot)


@helper(inline=True)
def _clean(
    state: Any, work: Table, scans: Table, row: int, zones: Table, notes: Table, distance: float
) -> int:
    """Take a scan. Returns how many zones were filled in the one that leaves the look-ahead."""
    drops, motion, scan = state.drops, state.motion, state.taken
    _take(state, work, scans, row, zones, notes)
    note, leaving = note_of(notes, scan), note_of(notes, scan - drops.delay)
    note.distance = distance
    if not math.isnan(distance) or (note.condition != MISSING and not math.isnan(motion.anchor)):
        follow_motion(motion, state.reports, scan, distance)
    if motion.standing and note.condition == STRIP:
        note.condition, note.distance = STANDING, motion.anchor
    if leaving.condition != STRIP and leaving.condition != ARRIVING:
        leaving.noise = drops.noise
        return 0
    drops.scans *= not leaving.head
    return remove_drops(drops, zones, scan - drops.delay, leaving)


@step
def cleaning_step(
    states: Table,
    work: Table,
    scans: Table,
    first: int,
    rows: int,
    zones: Table,
    notes: Table,
    measured: bool,
) -> None:
    """Take `rows` scans from `first` on. If they are `measured`, the state holds their distances."""
    state = states[0]
    for row in range(rows):
        _clean(state, work, scans, first + row, zones, notes, state.distances[row] if measured else math.nan)
        state.taken += 1


@step
def giving_step(
    states: Table,
    work: Table,
    scans: Table,
    first: int,
    rows: int,
    zones: Table,
    notes: Table,
    measured: bool,
    out: Table,
    done: int,
) -> int:
    """The same for a describing caller. It goes on after `done` scans, and returns how many are done."""
    state = states[0]
    state.reports.count = 0
    for row in range(done, rows):
        if not has_room(state.reports):
            return row
        scan, distance = state.taken, state.distances[row] if measured else math.nan
        filled = _clean(state, work, scans, first + row, zones, notes, distance)
        note, leaving = note_of(notes, scan), note_of(notes, scan - state.drops.delay)
        if note.condition == STRIP and not note.doubtful:
            watch(state.alerts, state.reports, zones, scan, DEVIATION_PER_RESOLUTION * note.resolution)
        elif note.condition != MISSING:
            state.alerts.scans = 0
        pass_on(state, scans, first + row, out, row, rows)
        give_out(state, out, row, leaving, filled)
        for column in range(0, ZONES, LANES):
            values = zones_of(zones, scan - state.drops.delay, column)
            store(state.leaving, row, column, values if leaving.condition == STRIP else cast(math.nan, out))
        trace = state.trace[row]
        trace[POSITION], trace[LEFT], trace[RIGHT] = scan - state.trace_lag, state.left, state.right
        trace[THRESHOLD], trace[WATERMARK] = state.threshold, state.watermark
        state.taken += 1
    return rows
