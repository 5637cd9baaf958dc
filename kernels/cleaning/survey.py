"""Looks for the strip in one scan, knowing nothing of earlier ones.

A border is a short, S-shaped rise from a flat floor to something warmer than all that lies outside it. A
crown, a wedge or a cold rim has no flat floor, and the waves of a buckle come back down, so a strip that
fills the view shows no borders. Sizes are judged against the scan's own roughness, never in degrees.
"""

import math
from typing import Any

from coilscan.kernels.cleaning.pixels import ROW, SMOOTH
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import (
    LANES,
    cast,
    count,
    highest,
    lane_numbers,
    load,
    lowest,
    store,
    total,
    where,
)

LEAST_PIXELS = 8
"""A narrower scan is all strip."""
USUAL_BEND_MEANS, DEVIATION_PER_BEND = 2.5, 0.6
LEAST_CONTRAST_ROUGHNESSES = 6.0
THIN_CONTRAST_ROUGHNESSES = 50.0
"""A border with no flat floor in view must be this clear, unless the other side shows the floor."""
OTHER_SIDE_SHARE = 0.25
"""Beside a warm floor a border is fainter, but it has this share of the other's contrast."""
FLAT_SHARE_OF_STEEPEST = 0.15
SOFTEST_SHARE_OF_VIEW = 0.25
STREAK_SHARE = 0.1
"""Very hot pixels in less of the view are a streak on the strip."""
HOLES_SHARE = 0.2
"""More cold pixels between the borders, or warm ones outside them, and this is no strip on a floor."""

SIDE = record(whole="found thin", real="place reach floor contrast")
"""One border: its place, the pixels to either side that its rise takes, and the floor's temperature.

It is `thin` if the view ends before the floor is flat."""


@helper
def measure_roughness(work: Table, start: int, stop: int) -> float:
    """The deviation from pixel to pixel, from second differences, less those of borders and drops."""
    limit, mean = math.inf, 0.0
    for _ in range(4):
        sums, used = cast(0.0, work), 0
        for column in range(start, stop - 2, LANES):
            bend = abs(
                load(work, ROW, column) + load(work, ROW, column + 2) - load(work, ROW, column + 1) * 2.0
            )
            usual = (lane_numbers() < stop - 2 - column) & (bend <= limit)
            sums += where(usual, bend, 0.0)
            used += count(usual)
        mean = total(sums) / max(used, 1)
        limit = USUAL_BEND_MEANS * mean
    return DEVIATION_PER_BEND * mean


@helper
def _smooth(work: Table, start: int, stop: int) -> tuple[float, float]:
    """The median of each three pixels, which keeps a border's shape. Returns the lowest and the highest."""
    low, high = cast(math.inf, work), cast(-math.inf, work)
    for column in range(start, stop - 2, LANES):
        a, b, c = load(work, ROW, column), load(work, ROW, column + 1), load(work, ROW, column + 2)
        median = max(min(a, b), min(max(a, b), c))
        store(work, SMOOTH, column + 1, median)
        inside = lane_numbers() < stop - 2 - column
        low, high = min(low, where(inside, median, math.inf)), max(high, where(inside, median, -math.inf))
    work[SMOOTH, start], work[SMOOTH, stop - 1] = work[ROW, start], work[ROW, stop - 1]
    return lowest(low), highest(high)


@helper
def _cap_hot_streak(work: Table, start: int, stop: int, low: float, high: float) -> float:
    """Cut down a few very hot pixels, lest they be taken for the strip. Returns the new highest."""
    hot, cut, rest = 0, (low + high) / 2, cast(low, work)
    for column in range(start, stop, LANES):
        values = where(lane_numbers() < stop - column, load(work, SMOOTH, column), low)
        hot += count(values > cut)
        rest = max(rest, where(values > cut, rest, values))
    cap, warm = highest(rest), 0
    if hot > STREAK_SHARE * (stop - start) or cap - low < STREAK_SHARE * (high - low):
        return high
    for pixel in range(start, stop):
        warm += work[SMOOTH, pixel] > (low + cap) / 2
    if warm < 3 * hot:  # only the flanks of a narrow strip
        return high
    for pixel in range(start, stop):
        work[SMOOTH, pixel] = min(work[SMOOTH, pixel], cap)
    return cap


@helper
def _warmest_run(work: Table, start: int, stop: int, cut: float, span: float) -> tuple[int, int]:
    """The run of pixels with the most warmth above `cut`. No pixel counts for more than `span`."""
    best, running, begun, first, after = 0.0, 0.0, start, start, stop
    for pixel in range(start, stop):
        if running <= 0.0:
            running, begun = 0.0, pixel
        running += max(min(work[SMOOTH, pixel] - cut, span), -span)
        if running > best:
            best, first, after = running, begun, pixel + 1
    return first, after


@helper
def _find_rise(side: Any, work: Table, end: int, near: int, middle: int, view: int, roughness: float) -> None:
    """Look inwards for a border. `end` is the view's last pixel on this side, and `near` the warm run's."""
    row, way = work[SMOOTH], 1 if middle > end else -1
    half, inmost = max(view // 64, 1), (middle - end) * way
    begin = max((near - end) * way - max(view // 8, 4), 0)
    outside, best, steepest = -math.inf, 0.0, 0
    for inward in range(begin, inmost - 2 * half + 1):
        outside = max(outside, row[end + way * inward])
        rise = row[end + way * (inward + 2 * half)] - outside
        if rise > best:
            best, steepest = rise, inward + half
    side.found, side.contrast = False, 0.0
    if best <= 4 * roughness:
        return
    stride = max(half // 2, 1)
    flat = FLAT_SHARE_OF_STEEPEST * best * stride / (2 * half)
    outer = inner = steepest
    while outer >= stride and (
        row[end + way * outer] - row[end + way * (outer - stride)] > flat
        or row[end + way * outer] > row[end + way * (steepest - half)] + best / 4
    ):
        outer -= stride
    while inner + stride <= inmost and (
        row[end + way * (inner + stride)] - row[end + way * inner] > 1.5 * flat
        or row[end + way * inner] < row[end + way * (steepest + half)] - best / 4
    ):
        inner += stride
    floor, top = row[end + way * outer], row[end + way * inner]
    soft = inner - outer > max(SOFTEST_SHARE_OF_VIEW * view, 5)
    if soft or top - floor <= LEAST_CONTRAST_ROUGHNESSES * roughness:
        return
    # Noise can make one step of a slope flat, so the floor is also tried over a longer stretch.
    stretch = min(outer, max((inner - outer) // 2, 1))
    fall = floor - row[end + way * (outer - stretch)]
    side.thin = outer < stride or (fall + roughness) * (inner - outer) > 0.4 * (top - floor) * stretch
    if side.thin and outer > view / 32 + 1:
        return
    halfway = outer
    while row[end + way * (halfway + 1)] < (floor + top) / 2:
        halfway += 1
    below, above = row[end + way * halfway], row[end + way * (halfway + 1)]
    crossing = halfway + ((floor + top) / 2 - below) / (above - below)
    side.found, side.floor, side.contrast = True, floor, top - floor
    side.place = end + 0.5 + way * crossing
    side.reach = max(min(crossing - outer, inner - crossing), (inner - outer) / 3, 1.0) + 0.5


@helper
def _count_beyond(work: Table, start: int, stop: int, side: Any, low: float, high: float) -> int:
    """How many pixels lie under `low` or over `high`, where 0 is a side's floor and 1 its strip."""
    found = 0
    for column in range(start, stop, LANES):
        above = (load(work, SMOOTH, column) - side.floor) / side.contrast
        found += count((lane_numbers() < stop - column) & ((above < low) | (above > high)))
    return found


@helper
def survey(sides: Any, work: Table, start: int, stop: int, roughness: float) -> None:
    """Set both sides from the pixels `start` to `stop`. A side with no floor is at the view's end."""
    left, right, view = sides[0], sides[1], stop - start
    left.found = right.found = False
    if view >= LEAST_PIXELS:
        low, high = _smooth(work, start, stop)
        high = _cap_hot_streak(work, start, stop, low, high)
        first, after = _warmest_run(work, start, stop, (low + high) / 2, (high - low) / 4)
        middle = min(max((first + after) // 2, start + 1), stop - 2)
        for index in range(2):
            end, near = (stop - 1, after - 1) if index else (start, first)
            _find_rise(sides[index], work, end, near, middle, view, roughness)
    for index in range(2):
        side, other = sides[index], sides[1 - index]
        if side.found and side.thin:
            sharp = side.contrast > THIN_CONTRAST_ROUGHNESSES * roughness and side.reach < 2 + view / 256
            side.found = sharp or (
                other.found and not other.thin and side.contrast > OTHER_SIDE_SHARE * other.contrast
            )
        if not sides[index].found:
            sides[index].place, sides[index].reach, sides[index].contrast = stop if index else start, 0.0, 0.0
    if left.found or right.found:
        clearer = left if left.contrast > right.contrast else right
        first = min(max(math.ceil(left.place), start), stop)
        after = min(max(math.ceil(right.place), first), stop)
        cold = _count_beyond(work, first, after, clearer, 0.45, 3.0)
        warm = _count_beyond(work, start, first, left, -math.inf, 0.6)
        warm += _count_beyond(work, after, stop, right, -math.inf, 0.6)
        outside = view - right.place + left.place
        if cold > HOLES_SHARE * (right.place - left.place) or warm > HOLES_SHARE * outside + clearer.reach:
            left.found = right.found = False
