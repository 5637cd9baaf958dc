"""Finds spots, the departures too short to be segments, and wipes them from the zones.

A cursor moves along the strip with a baseline and the strip's usual spread about it, in each zone and in the
level. Where a scan departs from the baseline, the cursor waits. If the strip comes back within the operator's
length, the departure is measured against the strip on both sides of it, and wiped. If not, it is a change,
and is left to the detector. The scans behind the cursor are *settled*: they never change again.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.notes import (
    ALERT_PASSED,
    ZONES,
    gain_of,
    has_room,
    note_of,
    report,
    zones_of,
)
from coilscan.kernels.description.scan_columns import ARRIVING, MISSING, NO_STRIP, REPEATED, STANDING, STRIP
from coilscan.kernels.detectors.departure import (
    AFTER,
    BASELINE,
    BEFORE,
    DEVIATION_PER_SPREAD,
    LEVEL,
    LEVEL_DEPARTS,
    NEAR,
    PROFILE,
    SPREAD,
    ZONE_DEPARTS,
    apart,
    depth_of,
    has_changed,
    take_median,
)
from coilscan.kernels.detectors.spot_report import AFTER_SCANS, OUTLIER_MEMORY_SCANS, measure
from coilscan.kernels.detectors.wiping import BRIEF_SCANS, wipe
from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import LANES, cast, count, load, store, total, where

TEXTURE_GATES = 2.5
"""A fainter departure widens the spread, so that frequent ones come to count as texture."""
BASELINE_MEMORY_SCANS, SPREAD_MEMORY_SCANS = 16, 256
CAUTION_SCANS = 12
"""While it has seen few scans, the spread counts for more: twice as much after this many."""
BACK_SHARE, BACK_SCANS = 0.5, 2
"""The strip is back when it has been under this share of the departure's mean depth for so many scans.
After a long one it takes more, or a roll's mark on a change would do."""
UNLIKE_SHARE = 0.3
"""A long departure is two changes if the moves at its ends fail to cancel by this share of the larger."""
DRIFT_SHARE = 0.3
"""It is a change too if the strip's earlier drift explains this share of the way back."""
NEW_BASELINE_SCANS = 13
"""After a change, the baseline is the median of so many scans, and the cursor goes on from their middle."""

WAITING, BACK, LASTING = range(3)


@helper(inline=True)
def _follow(spots: Any, zones: Table, note: Any) -> None:
    """Learn from the scan at the cursor, and start to wait if it departs."""
    table, noise = spots.table, np.float32(max(note.noise * (1 / DEVIATION_PER_SPREAD), 1e-30))
    low = zones_of(zones, spots.cursor, 0) - load(table, BASELINE, 0)
    high = zones_of(zones, spots.cursor, LANES) - load(table, BASELINE, LANES)
    level, caution = total(low + high) / ZONES, 1 + CAUTION_SCANS / (spots.learnt + 1)
    spread = max(spots.spread, noise * spots.level_share, note.resolution / 4)
    level_gate, furthest = LEVEL_DEPARTS * DEVIATION_PER_SPREAD * caution * spread, cast(0.0, table)
    spots.learnt += 1
    gain = np.float32(gain_of(spots.learnt + 1, SPREAD_MEMORY_SCANS))
    spots.spread = spread + (min(abs(level), level_gate) - spread) * gain
    for column in range(0, ZONES, LANES):
        away, spreads = high if column else low, load(table, SPREAD, column)
        gates = max(max(spreads, noise), spread) * (ZONE_DEPARTS * DEVIATION_PER_SPREAD * caution)
        store(table, SPREAD, column, spreads + (min(abs(away), gates) - spreads) * gain)
        furthest = max(furthest, abs(away) - gates)
        store(table, PROFILE, column, gates)
    if abs(level) <= level_gate and count(furthest > 0.0) == 0:
        for column in range(0, ZONES, LANES):
            away = (high if column else low) * (1 / BASELINE_MEMORY_SCANS)
            store(table, BASELINE, column, load(table, BASELINE, column) + away)
        spots.outliers *= 1 - 1 / OUTLIER_MEMORY_SCANS
        spots.cursor += 1
        return
    spots.zone, spots.gate, worst = LEVEL, level_gate, abs(level) / level_gate
    spots.sign = math.copysign(1.0, level)
    for zone in range(ZONES):
        away = zones[spots.cursor & (len(zones) - 1), zone] - table[BASELINE, zone]
        if abs(away) > worst * table[PROFILE, zone]:
            spots.zone, spots.gate, worst = zone, table[PROFILE, zone], abs(away) / table[PROFILE, zone]
            spots.sign = math.copysign(1.0, away)
    start = max(spots.cursor - spots.length // 4, spots.since)
    if spots.cursor - start >= BACK_SCANS:
        take_median(spots, BEFORE, zones, start, spots.cursor)
    for column in range(0, ZONES if spots.cursor - start < BACK_SCANS else 0, LANES):
        store(table, BEFORE, column, load(table, BASELINE, column))
    spots.walked, spots.end, spots.back, spots.scans = spots.cursor, 0, 0, 0
    spots.peak = spots.summed = 0.0


@helper
def _is_back_changed(spots: Any, zones: Table) -> bool:
    take_median(spots, AFTER, zones, (spots.end + spots.walked) // 2, spots.walked)
    return has_changed(spots)


@helper
def _is_two_changes(spots: Any, zones: Table) -> bool:
    """A spot that does not fade ends as it began, whatever changes under it."""
    table, scans, left = spots.table, spots.end - spots.cursor, 0.0
    if 2 * scans < spots.length or not _is_back_changed(spots, zones):
        return False
    take_median(spots, NEAR, zones, spots.cursor, spots.cursor + scans // 3)
    take_median(spots, PROFILE, zones, spots.end - scans // 3, spots.end)
    if apart(table, NEAR, PROFILE) > apart(table, AFTER, BEFORE):  # it fades
        return False
    for column in range(0, ZONES, LANES):
        moves = load(table, NEAR, column) - load(table, BEFORE, column)
        moves += load(table, AFTER, column) - load(table, PROFILE, column)
        left += total(moves * moves) / ZONES
    return math.sqrt(left) > UNLIKE_SHARE * max(apart(table, NEAR, BEFORE), apart(table, PROFILE, AFTER))


@helper
def _has_drifted_back(spots: Any, zones: Table) -> bool:
    """Whether the strip was drifting so fast before that it would have undone a change by now."""
    quarter, scans = spots.length // 4, spots.end - spots.cursor
    if scans < quarter or spots.cursor - 2 * quarter < spots.since:
        return False
    drift = 0.0
    for scan in range(spots.cursor - quarter, spots.cursor):
        fall = depth_of(spots, zones, scan - quarter) - depth_of(spots, zones, scan)
        drift += fall / (quarter * quarter) if fall == fall else 0.0
    return drift * scans > DRIFT_SHARE * spots.summed / spots.scans


@helper
def _walk(spots: Any, zones: Table, notes: Table, late: bool, ending: bool) -> int:
    """Look at the new scans of a departure, and return what is known of it."""
    while True:
        if spots.back >= BACK_SCANS + min(spots.scans // 2, spots.length // 8):
            # If it is back changed, this may be a spot just after a change. The shorter one is the spot.
            sure = spots.scans <= BRIEF_SCANS or spots.back >= min(spots.scans, spots.length // 2)
            if sure or not _is_back_changed(spots, zones):
                return BACK
        if spots.walked == spots.known:
            late &= ending or not spots.end or spots.walked - spots.end >= spots.length // 2
            return WAITING if not late else BACK if spots.back >= BACK_SCANS else LASTING
        note, depth = note_of(notes, spots.walked), depth_of(spots, zones, spots.walked)
        if (
            note.head
            or note.condition == STANDING
            or (spots.end or spots.walked) > spots.cursor + spots.longest
        ):
            return LASTING
        if -depth > max(spots.peak, 2 * spots.gate):  # a larger one to the other side must not be lost in it
            return BACK if spots.back >= BACK_SCANS else LASTING
        spots.peak = depth if depth > spots.peak else spots.peak
        if depth * spots.scans >= BACK_SHARE * spots.summed and depth > 0:
            spots.end, spots.back, spots.scans, spots.summed = 0, 0, spots.scans + 1, spots.summed + depth
        elif not math.isnan(depth):  # far out on the other side it is not back: that is another spot
            spots.end = spots.end or spots.walked
            spots.back += -depth * spots.scans <= BACK_SHARE * spots.summed
        spots.walked += 1


@helper
def _take_spot(spots: Any, zones: Table, notes: Table, stop: int) -> None:
    """Measure and wipe a departure that is back, given the scans before `stop`, and move on past it."""
    table, start, flank = spots.table, spots.cursor, spots.end
    scans = spots.end - start
    while flank < min(spots.end + scans // 2, stop - 1) and depth_of(spots, zones, flank) > spots.gate / 2:
        flank += 1
    # The strip further on may hold the next spot, and that close by may rebound: take the calmer.
    take_median(spots, NEAR, zones, flank, min(flank + 5, stop))
    take_median(spots, AFTER, zones, flank, stop)
    for column in range(0, ZONES, LANES):
        before, near = load(table, BEFORE, column), load(table, NEAR, column)
        far = load(table, AFTER, column)
        store(table, AFTER, column, where(abs(near - before) < abs(far - before), near, far))
    measure(spots, zones, notes, flank, stop)
    wipe(spots, zones, notes, flank)
    if spots.peak < TEXTURE_GATES * spots.gate:
        growth = 1 + min(scans - 1, spots.length // 4) / SPREAD_MEMORY_SCANS * LEVEL_DEPARTS
        spots.spread *= growth if spots.zone == LEVEL else 1.0
        table[SPREAD, spots.zone] *= 1.0 if spots.zone == LEVEL else growth
    if scans > BACK_SCANS and not depth_of(spots, zones, (flank + stop - 1) // 2) > spots.gate / 2:
        report(spots.reports, ALERT_PASSED, spots.known, start, start, flank, 0.0)
    spots.cursor = flank
    for column in range(0, ZONES, LANES):
        store(table, BASELINE, column, (load(table, BEFORE, column) + load(table, AFTER, column)) * 0.5)


@helper
def _decide(spots: Any, zones: Table, notes: Table, ending: bool) -> None:
    """Stop waiting if it is clear what the departure is."""
    start, known = spots.cursor, spots.known
    late = ending or known - start > spots.length - spots.stride
    outcome, scans = _walk(spots, zones, notes, late, ending), spots.end - start
    stop = spots.end + scans // 2 + min(max(4 * scans, AFTER_SCANS), spots.length // 4 + 2)
    stop = max(stop, spots.walked)
    if outcome == WAITING or (outcome == BACK and stop > known and not late):
        return
    came_back = outcome == BACK and scans > 0 and spots.peak > spots.gate / 2
    if came_back and not _is_two_changes(spots, zones) and not _has_drifted_back(spots, zones):
        _take_spot(spots, zones, notes, min(stop, known))
    else:
        stop = min(start + NEW_BASELINE_SCANS, max(spots.walked, start + 1) if outcome == LASTING else known)
        take_median(spots, BASELINE, zones, start, stop)
        spots.cursor = spots.since = (start + stop + 1) // 2
        # Floor is no baseline: start afresh when the strip comes back.
        spots.learnt = -1 if note_of(notes, stop - 1).condition == NO_STRIP else spots.learnt
    spots.sign = 0.0


@step
def spots_step(states: Table, zones: Table, notes: Table, settled: Table, stop: int, ending: bool) -> bool:
    """Take whole strides up to `stop`, noting what each has settled. Returns whether it is done."""
    spots = states[0]
    spots.reports.count = 0
    while True:
        while spots.cursor < spots.known:
            if not has_room(spots.reports):
                return False
            note = note_of(notes, spots.cursor)
            if spots.sign:
                _decide(spots, zones, notes, ending and spots.known == stop)
                if spots.sign:
                    break
            elif note.condition == MISSING or note.condition == REPEATED:
                spots.cursor += 1
            elif note.head or note.condition == STANDING or (note.condition == ARRIVING and spots.learnt < 0):
                spots.learnt, spots.cursor = -1, spots.cursor + 1
            elif spots.learnt < 0 and note.condition != STRIP:
                spots.cursor += 1
            else:
                if spots.learnt < 0:
                    take_median(spots, BASELINE, zones, spots.cursor, min(spots.cursor + 5, spots.known))
                    spots.since, spots.outliers = spots.cursor, 0.0
                if spots.learnt < 0 or note.calmed:
                    spots.learnt, spots.spread = 0, note.noise
                    for column in range(0, ZONES, LANES):
                        store(spots.table, SPREAD, column, cast(0.0, zones))
                _follow(spots, zones, note)
        settled[spots.known & (len(settled) - 1)] = spots.cursor - spots.cursor % spots.stride
        if spots.known + spots.stride <= stop:
            spots.known += spots.stride
        elif ending and spots.known < stop:
            spots.known = stop
        else:
            return True
