"""What cleaning hands on: for each scan, ZONES means across the strip and a note, in rings by scan index."""

from typing import Any

import numpy as np

from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import LANES, load

ZONES = 2 * LANES
FULL_WIDTH_ZONES = 28
"""What covers this many zones spans the strip."""
BLOCK_SCANS = 1024
"""The most scans that one call of the cleaning step takes."""

_WHOLE = "condition", "head", "calmed", "doubtful", "ignored", "wiped", "borders_lost"
_REAL = (
    "left",
    "right",
    "start",
    "stop",
    "zones_start",
    "zones_stop",
    "slip_left",
    "slip_right",
    "noise",
    "resolution",
    "finest",
)
NOTE = np.dtype(
    [
        ("distance", np.float64),
        *((name, np.float32) for name in _REAL),
        *((name, np.int8) for name in _WHOLE),
    ],
    align=True,
)
"""
condition                 One of those in `scan_columns`
head                      The strip arrives here: all that came before was floor
calmed                    The noise has fallen so far that what was learnt of it no longer holds
doubtful                  The view may yet turn out to be floor before the head
ignored                   It is a copy of the scan before, or a ragged end, and takes no part in finding edges
wiped                     A spot has been taken out of it
left, right               The borders, in pixels
start, stop               The strip's pixels, less the mixed ones
zones_start, zones_stop   The pixels that the zones cover
slip_left, slip_right     How far the strip has slipped under each end of the zones, in pixels
noise                     A zone's deviation from scan to scan
resolution                The step between two readings; 0 while it is unknown
finest                    The same, or else a small move that may be it
"""

# The kinds of report.
EDGE, SPOT, ALERT, ALERT_PASSED, LINE_STOP, LINE_START = range(6)

REPORT = np.dtype(
    [(name, np.int64) for name in ("kind", "known", "start", "position", "stop")]
    + [("size", np.float64), ("zones", np.float32, (ZONES,))]
)
"""What a compiled step has found. It was decided when the step had taken `known` scans."""
REPORTS = record(parts={"items": (REPORT, (64,))}, whole="count")


def read_reports(reports: Any) -> list[Any]:
    """Each as a tuple of its fields."""
    count = reports["count"]
    return reports["items"][:count].copy().tolist() if count else []


@helper
def report(reports: Any, kind: int, known: int, start: int, position: int, stop: int, size: float) -> Any:
    item = reports.items[min(reports.count, len(reports.items) - 1)]
    reports.count = min(reports.count + 1, len(reports.items))
    item.kind, item.known, item.start, item.position, item.stop = kind, known, start, position, stop
    item.size = size
    return item


@helper(inline=True)
def has_room(reports: Any) -> bool:
    """A step returns early, and is called again, long before its reports are full."""
    return 2 * reports.count < len(reports.items)


@helper(inline=True)
def zones_of(zones: Table, scan: int, column: int) -> Any:
    return load(zones, scan & (len(zones) - 1), column)


@helper(inline=True)
def note_of(notes: Table, scan: int) -> Any:
    return notes[np.uintp(scan & (len(notes) - 1))]


@helper(inline=True)
def gain_of(samples: int, memory: int) -> float:
    """The newest sample's weight in a running mean that forgets. It soon needs no division."""
    return 1 / memory if samples >= memory else 1 / samples
