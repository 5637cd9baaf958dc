"""A departure is a stretch where the strip leaves its baseline: a spot if it comes back, else a change.

This holds the spot finder's state, and the measures of a departure that its parts share.
"""

import math
from typing import Any

from coilscan.kernels.cleaning.notes import REPORTS, ZONES, zones_of
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import LANES, load, store, total, where

# In deviations of the strip about its baseline, texture included.
LEVEL_DEPARTS, ZONE_DEPARTS = 4.0, 5.0
DEVIATION_PER_SPREAD = 1.25
CHANGED_DEVIATIONS, CHANGED_SHARE = 1.2, 0.08
"""The strip has changed under a departure if its two sides differ by so many of a zone's deviations, and by
this share of the departure's depth."""

LEVEL = -1
# Rows of the table.
BASELINE, SPREAD, BEFORE, AFTER, NEAR, PROFILE = range(6)

SPOTS = record(
    tables={"table": (6, ZONES)},
    parts={"reports": REPORTS},
    whole="stride length longest known cursor learnt since walked end back scans zone",
    real="faintest level_share spread outliers sign gate peak summed",
)
"""While the cursor waits, `sign` is not 0, the scans up to `walked` have been looked at, and `end` is the
first that is back. The departure is followed in the `zone` that departed furthest, or in the LEVEL."""


@helper
def take_median(spots: Any, row: int, zones: Table, start: int, stop: int) -> None:
    """Each zone's median of five scans, spread from `start` to `stop`. Lost ones do not count."""
    last = max(stop - 1 - start, 0)
    for column in range(0, ZONES, LANES):
        usual = load(spots.table, BASELINE, column)
        a, b = zones_of(zones, start, column), zones_of(zones, start + last // 4, column)
        c, d = zones_of(zones, start + last // 2, column), zones_of(zones, start + 3 * last // 4, column)
        e = zones_of(zones, start + last, column)
        c = where(c == c, c, where(e == e, e, where(a == a, a, usual)))
        a, b, d, e = where(a == a, a, c), where(b == b, b, c), where(d == d, d, c), where(e == e, e, c)
        low, high = max(min(a, b), min(d, e)), min(max(a, b), max(d, e))
        store(spots.table, row, column, max(min(low, high), min(max(low, high), c)))


@helper
def depth_of(spots: Any, zones: Table, scan: int) -> float:
    """How far a scan is from the strip before, on the departure's side. NaN if it is lost."""
    if spots.zone != LEVEL:
        return (zones[scan & (len(zones) - 1), spots.zone] - spots.table[BEFORE, spots.zone]) * spots.sign
    low = zones_of(zones, scan, 0) - load(spots.table, BEFORE, 0)
    return total(low + (zones_of(zones, scan, LANES) - load(spots.table, BEFORE, LANES))) * spots.sign / ZONES


@helper
def apart(table: Table, first: int, second: int) -> float:
    """The root mean square of two rows' difference."""
    low = load(table, first, 0) - load(table, second, 0)
    high = load(table, first, LANES) - load(table, second, LANES)
    return math.sqrt(total(low * low + high * high) / ZONES)


@helper
def has_changed(spots: Any) -> bool:
    """Whether the strip AFTER the departure is unlike that BEFORE."""
    spread = total(load(spots.table, SPREAD, 0) + load(spots.table, SPREAD, LANES)) / ZONES
    least = max(
        CHANGED_DEVIATIONS * DEVIATION_PER_SPREAD * spread, CHANGED_SHARE * spots.summed / spots.scans
    )
    return apart(spots.table, AFTER, BEFORE) > least
