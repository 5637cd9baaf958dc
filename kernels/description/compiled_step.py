"""The compiled step of describing, which takes one scan after another.

An edge is reported some scans after its position, so a scan's segment is not known when it arrives. Limits
are judged at once, and the scan then waits in a ring, in °C. It is *settled*, that is, added to the running
segment, once nothing more can be found before it, or when an edge is found after it. Scans are settled one at
a time and in order, so batching changes nothing, and memory is the ring's. Scans with no reading, clipped
ones and those of a standstill take no place in the ring and no part in the figures.

Whatever is rare is left to Python: the step stops, and `news` says why.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.description import scan_columns as column
from coilscan.kernels.description.alarms import watch_line, watch_strip
from coilscan.kernels.description.scan_figures import ZONES, Table, measure_strip, off_centre
from coilscan.kernels.description.scan_record import fields
from coilscan.kernels.description.statistics import BY_METRES, BY_SCANS, add_scan, fold_profile
from coilscan.kernels.description.track import TRACK, follow_track
from coilscan.kernels.description.unseen_steel import (
    CLIPPED,
    END,
    SEEN,
    SIGHT,
    classify,
    follow_sight,
    under_range,
)
from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.simd import (
    LANES,
    add_product,
    between,
    load,
    load_within,
    store,
    where,
)

BOOK = np.dtype(
    [
        ("track", TRACK),
        ("sight", SIGHT),
        ("zone_limits", np.int64, (ZONES + 1,)),
        ("waiting_sums", np.float64, (2, 2)),
        *fields(
            whole="width oldest waiting newest moves_from span news logged log_due expects_distance "
            "unmeasured estimated settled_position",
            real="scale offset band settled_unseen_scans settled_unseen_metres",
        ),
    ]
)
"""`oldest` and `newest` are slots of the ring. `unmeasured` and `estimated` are about the running segment.
`waiting_sums` has the waiting scans' seen length and its part outside limits, by scans and by metres."""
NO_CUT, SUM_WAITING = -1, -2
ALARM_CHANGED, STRETCH_ENDED, AFTER_FLOOR, FIRST_STRIP, SPEED_BACK, LOG_DUE = (1 << bit for bit in range(6))


@helper(inline=True)
def _admit(book: Any, ring: Table, slot: int, scan: Any, rows: Table, row: int, facts: Table) -> None:
    """Copy a scan into the ring in °C, with NaN wherever there is no reading of the strip."""
    width, scale, offset = book.width, np.float32(book.scale), np.float32(book.offset)
    scan.left = int(min(facts[column.LEFT], width - 1)) if facts[column.LEFT] > 0 else 0
    scan.right = int(max(facts[column.RIGHT], scan.left)) if facts[column.RIGHT] < width else width
    left, right = scan.left, scan.right
    for pixel in range(0, width, LANES):
        values = load_within(rows, row, pixel) * scale + offset
        values = add_product(values, values, 0.0)  # an infinity becomes NaN
        if pixel < left or pixel + LANES > right:
            values = where(between(pixel, left, right), values, math.nan)
        store(ring, slot, pixel, values)
    scan.standing, scan.span = scan.position < book.moves_from, book.span
    scan.outside, scan.borders_lost = 0, facts[column.BORDERS_LOST]


@helper(inline=True)
def _measure_borders(scan: Any, facts: Table, geometry: Table, width: int) -> None:
    left, right = facts[column.LEFT_BORDER], facts[column.RIGHT_BORDER]
    if not right > left:
        left, right = float(scan.left), float(scan.right)
    left, right = off_centre(geometry, width, left), off_centre(geometry, width, right)
    scan.width = math.nan if scan.borders_lost else right - left
    scan.centre = math.nan if scan.borders_lost else (left + right) / 2


@helper(inline=True)
def _settle(book: Any, ring: Table, scans: Table, tallies: Table, geometry: Table, columns: Table) -> None:
    """Add the oldest waiting scan to the running segment."""
    slot = book.oldest
    book.oldest = slot + 1 if slot + 1 < len(ring) else 0
    book.waiting -= 1
    scan = scans[slot]
    book.settled_position = scan.position
    book.settled_unseen_scans, book.settled_unseen_metres = scan.unseen_scans, scan.unseen_metres
    book.unmeasured |= not scan.length < math.inf
    book.estimated |= scan.estimated
    for by in range(BY_SCANS, BY_METRES + 1):
        if by == BY_SCANS or not book.unmeasured:
            weight = 1.0 if by == BY_SCANS else scan.length
            add_scan(tallies[by], geometry, columns, 2 * by, ring, slot, scan, weight, scan.cause == SEEN)


@helper(inline=True)
def _is_due(book: Any, scans: Table, cut: int, final: float) -> bool:
    """Whether the oldest waiting scan's segment is known. The newest still lacks its length."""
    position = scans[book.oldest].position
    return bool(book.waiting > 0 and (position < cut or (position < final and book.waiting > 1)))


@helper(inline=True)
def _keep(strip: Table, ring: Table, slot: int, scan: Any) -> None:
    """Copy out the readings that enter the figures, if the caller has made room for them."""
    if scan.position < len(strip):
        for pixel in range(0, ring.shape[1], LANES):
            store(strip, scan.position, pixel, load(ring, slot, pixel))


@helper(inline=True)
def _sum_waiting(book: Any, scans: Table) -> None:
    seen = outside = seen_metres = outside_metres = 0.0
    for place in range(book.oldest, book.oldest + book.waiting):
        scan = scans[place if place < len(scans) else place - len(scans)]
        if scan.cause == SEEN:
            seen, seen_metres = seen + 1, seen_metres + scan.length
            if scan.outside:
                outside, outside_metres = outside + 1, outside_metres + scan.length
    sums = book.waiting_sums
    sums[BY_SCANS, 0], sums[BY_SCANS, 1] = seen, outside
    sums[BY_METRES, 0], sums[BY_METRES, 1] = seen_metres, outside_metres


@step
def describe_step(state: tuple[Table, ...], rows: Table, facts: Table, position: int, cut: int) -> int:
    """Take rows, the first of which is scan `position`, or else settle all scans before `cut`.

    With SUM_WAITING for a cut, it only sets the book's `waiting_sums`.
    Returns len(rows), or stops after a row that brings news, and returns its index.
    """
    books, ring, scans, tallies, geometry, columns, watches, excursions, log, strip = state
    book = books[0]
    if cut == SUM_WAITING:
        _sum_waiting(book, scans)
        return 0
    track, sight = book.track, book.sight
    for row in range(len(rows) + 1):
        final = facts[row, column.FINAL] if row < len(rows) else 0.0
        while book.waiting == len(ring) or _is_due(book, scans, cut, final):
            _keep(strip, ring, book.oldest, scans[book.oldest])
            _settle(book, ring, scans, tallies, geometry, columns)
        if row == len(rows):
            break
        before, fact, entry = scans[book.newest], facts[row], log[book.logged]
        was_standing, was_kept = before.standing != 0, before.kept != 0
        slot = book.oldest + book.waiting
        slot = book.newest = slot - (len(ring) if slot >= len(ring) else 0)
        scan = scans[slot]
        scan.position = position + row
        _admit(book, ring, slot, scan, rows, row, fact)
        measure_strip(scan, book.zone_limits, geometry, ring, slot, book.band, entry.zones)
        _measure_borders(scan, fact, geometry, book.width)
        classify(sight, scan, fact, geometry)
        news = SPEED_BACK * follow_track(track, scan, fact[column.DISTANCE], was_standing)
        if was_kept:
            before.length = track.advance
        scan.kept = scan.area > 0 and scan.cause != CLIPPED and not scan.standing
        book.waiting += scan.kept

        changed, excursion_ended = watch_strip(watches, excursions, geometry, ring, slot, scan, book)
        unseen_ended, head = follow_sight(sight, scan, track)
        if under_range(sight, scan, book.width):
            scan.clipped = 0.0
        expected = book.expects_distance or not math.isnan(track.known_distance)
        speed_lost = np.float64(scan.estimated) if expected and scan.area > 0 else math.nan
        if scan.cause != END:
            changed |= watch_line(watches, len(excursions) // 2, scan, sight.blind, speed_lost)
        if scan.kept:
            entry.position, entry.distance = scan.position, scan.distance
            entry.mean, entry.estimated = scan.mean, scan.estimated
            entry.drop_zones = fact[column.DROP_ZONES]
            entry.drop_depth = fact[column.DROP_DEPTH] * abs(book.scale)
            book.logged += 1
            news |= LOG_DUE * (book.logged == book.log_due)
        news |= ALARM_CHANGED * changed | STRETCH_ENDED * (excursion_ended or unseen_ended)
        book.news = news | FIRST_STRIP * head | AFTER_FLOOR * (fact[column.AFTER_FLOOR] != 0)
        if book.news:
            return row
    if cut != NO_CUT:
        for by in range(BY_SCANS, BY_METRES + 1):
            fold_profile(tallies[by], geometry, columns, 2 * by)
    return len(rows)
