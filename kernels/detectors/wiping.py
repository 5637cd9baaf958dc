"""Takes a spot out of the zones, and keeps a change that lies under it.

Where the strip is the same on both sides, it is enough to cut off what lies beyond it. Where it has changed,
that would move the change to one end of the spot. So how far the change has come is first found for each
scan: from the zones beside a narrow spot, and from the zones less the spot's own pattern under a broad one.
"""

from typing import Any

from coilscan.kernels.cleaning.notes import ZONES, note_of, zones_of
from coilscan.kernels.detectors.departure import AFTER, BEFORE, PROFILE, ZONE_DEPARTS, has_changed
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import LANES, highest, load, store, total, where

BROAD_SHARE, BRIEF_SCANS = 0.3, 8
"""A spot is broad if its mean across the strip is this share of its peak. A brief one shows no pattern."""
MOVE_SCANS = 4
"""A spot's flanks are sought in the moves over so many scans."""
COVERED_NOISES, ROUNDS = 2.5, 4
"""A zone that is so far to the spot's side is covered by it. Each round trusts such zones less."""


@helper
def _subtract(spots: Any, zones: Table, flank: int) -> None:
    """The part of the spot's pattern that is unlike the change tells how deep the spot is in each scan.

    The part that is like the change is whatever moves together with that depth.
    """
    table = spots.table
    low_base, high_base = load(table, BEFORE, 0), load(table, BEFORE, LANES)
    low_change, high_change = load(table, AFTER, 0) - low_base, load(table, AFTER, LANES) - high_base
    power = total(low_change * low_change + high_change * high_change)
    low, high = load(table, PROFILE, 0), load(table, PROFILE, LANES)
    alike = total(low * low_change + high * high_change) / power
    low, high = low - low_change * alike, high - high_change * alike
    per_power, together, squares = 1 / total(low * low + high * high), 0.0, 0.0
    for scan in range(max(spots.cursor, spots.since + MOVE_SCANS), min(flank + MOVE_SCANS, spots.known)):
        low_move = zones_of(zones, scan, 0) - zones_of(zones, scan - MOVE_SCANS, 0)
        high_move = zones_of(zones, scan, LANES) - zones_of(zones, scan - MOVE_SCANS, LANES)
        deepening = total(low_move * low + high_move * high) * per_power
        if deepening == deepening:
            together += deepening * total(low_move * low_change + high_move * high_change) / power
            squares += deepening * deepening
    for scan in range(spots.cursor, flank if squares > 0 else 0):
        low_zones, high_zones, slot = (
            zones_of(zones, scan, 0),
            zones_of(zones, scan, LANES),
            scan & (len(zones) - 1),
        )
        depth = total((low_zones - low_base) * low + (high_zones - high_base) * high) * per_power
        store(zones, slot, 0, low_zones - (low + low_change * (together / squares)) * depth)
        store(zones, slot, LANES, high_zones - (high + high_change * (together / squares)) * depth)


@helper
def _fill_in(spots: Any, zones: Table, flank: int, noise: float) -> None:
    """Give the covered zones as much of the change as the others show."""
    table, per_covered = spots.table, spots.sign / (COVERED_NOISES * noise)
    for scan in range(spots.cursor, flank):
        come = 0.0
        for done in range(ROUNDS + 2):
            shown = power = 0.0
            for column in range(0, ZONES, LANES):
                base, values = load(table, BEFORE, column), zones_of(zones, scan, column)
                change = load(table, AFTER, column) - base
                covered = max((values - base - change * come) * (per_covered if done else 0.0), 0.0)
                weights = change / (covered * covered + 1.0)
                shown, power = shown + total((values - base) * weights), power + total(change * weights)
                if done > ROUNDS:
                    store(
                        zones,
                        scan & (len(zones) - 1),
                        column,
                        where(covered > 1.0, base + change * come, values),
                    )
            come = min(max(shown / power, 0.0), 1.0)


@helper
def wipe(spots: Any, zones: Table, notes: Table, flank: int) -> None:
    """Wipe the scans from the cursor to `flank`. The spot's PROFILE has been measured."""
    noise = note_of(notes, spots.cursor).noise
    if has_changed(spots):
        low, high = load(spots.table, PROFILE, 0), load(spots.table, PROFILE, LANES)
        if total(low + high) > BROAD_SHARE * ZONES * highest(max(low, high)) and spots.scans > BRIEF_SCANS:
            _subtract(spots, zones, flank)
        _fill_in(spots, zones, flank, noise)
    for column in range(0, ZONES, LANES):
        before, after = load(spots.table, BEFORE, column), load(spots.table, AFTER, column)
        for scan in range(spots.cursor, flank):
            values = zones_of(zones, scan, column)
            limited = min(max(values, min(before, after)), max(before, after))
            beyond = (values - limited) * spots.sign
            values = where((beyond > noise) | (beyond < -ZONE_DEPARTS * noise), limited, values)
            store(zones, scan & (len(zones) - 1), column, values)
            note_of(notes, scan).wiped = True
