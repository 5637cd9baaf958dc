"""Follows the strip's borders from scan to scan, and knows whether there is a strip.

A known border is placed to a fraction of a pixel by area: across its rise, the pixels hold as much warmth as
a sharp step at that place would. That takes a few loads. The whole scan is surveyed only at the start, when a
border is hidden, when the scan's mean or one of its ends jumps, and now and then.

One rule goes before all others: what was strip does not become floor just because it turned cold. A border
may always move outwards. It moves inwards only as a border does: a little at a time or together with the
other, and uncovering floor that looks like the floor beside it. Any other cold pixel is strip, and so breaks
the limits.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.drops import LOOK_AHEAD_SCANS
from coilscan.kernels.cleaning.pixels import ROW
from coilscan.kernels.cleaning.survey import LEAST_PIXELS, OTHER_SIDE_SHARE, SIDE, measure_roughness, survey
from coilscan.kernels.cleaning.totals import mean_between, total_before
from coilscan.kernels.description.scan_columns import ARRIVING, HEAD_WAIT_SCANS, NO_STRIP, REPEATED, STRIP
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record

STARK_CELSIUS = 40.0
"""Strip is usually at least this much warmer than floor."""
WARM_FLOOR_CELSIUS = 80.0
HOTTEST_CELSIUS = 3000.0
"""Higher readings are not in °C, so only their shape can tell floor from strip."""
GLOW_SHARE = 0.4
"""Beside red-hot strip even a floor glows: it may be warmer by this share of the contrast."""
RIM_SHARE = 0.2
"""A hot "floor" that is colder than the strip by less than this share of its own heat is a cold rim."""
CLEAR_ROUGHNESSES, VERY_CLEAR_ROUGHNESSES = 10.0, 40.0
"""The contrast of any strip, and of a new one that is not stark."""
NARROWEST_SHARE, NARROW_SHARE, WIDE_SHARE = 0.04, 0.2, 0.6
"""Of the view. A strip that is not wide must be stark, and a narrow one must also last."""
LASTING_SCANS = 64
"""What may be a hot spot as well as a head is a head once it has lasted so long."""

SEEN_SHARE, FULL_SHARE = 0.4, 0.85
"""Of a border's usual contrast: under the first it is hidden, and from the second it is all there."""
FLOOR_LIKE_SHARE = 0.12
"""What is within this share of the contrast from the floor's temperature looks like floor."""
LEAP_SHARE = 0.04
"""Of the view: the furthest that one border alone moves inwards in a scan."""
BORDER_MEMORY_SCANS, VIEW_MEMORY_SCANS = 32, 128

FIRST_SCANS = 3
"""Dead pixels are not yet known in these, so each is surveyed afresh."""
SURVEY_EVERY_SCANS, SURVEY_PAUSE_SCANS = 128, 4
JUMP_ROUGHNESSES = 8.0
LOST_SCANS = 10
"""A border hidden for fewer scans is behind a drop."""
ARRIVAL_SCANS = 12
"""A strip's first scans are ragged, and are not searched for edges."""

BORDERS = record(
    parts={"sides": (SIDE, (2,)), "seen": (SIDE, (2,)), "opening": (SIDE, (2,))},
    whole="scans surveyed hidden framed absent arriving head lasting",
    real="per_pixel stark warm_floor hottest zero roughness mean usual_mean ends",
)
"""`sides` are the borders, if the strip is `framed`; `seen` is what the latest survey found, and `opening`
the borders as they were when the strip was first framed."""


@helper(inline=True)
def _clearer(sides: Any) -> Any:
    return sides[0] if sides[0].contrast > sides[1].contrast else sides[1]


@helper(inline=True)
def _track(side: Any, way: int, least: float, pixels: Any, work: Table) -> bool:
    """Move a border to its place in this scan, if it is in sight. `way` leads into the strip."""
    low, high = max(int(side.place - side.reach), 0), min(int(side.place + side.reach), pixels.width - 1)
    outer, inner = (low, high) if way > 0 else (high, low)
    # At the end of the view the outer pixel may hold some strip, so the floor is taken from memory.
    side.thin = side.place - side.reach < 0 if way > 0 else side.place + side.reach >= pixels.width
    floor = side.floor if side.thin else work[ROW, outer]
    contrast = work[ROW, inner] - floor
    if not contrast > SEEN_SHARE * max(side.contrast, least):
        return False
    summed = np.float32(0.0)
    for pixel in range(low, high + 1):
        summed += work[ROW, np.uintp(pixel)] - np.float32(floor)
    covered = min(summed / contrast, high + 1.0 - low)
    if not covered > 0.0:
        return False
    place = high + 1 - covered if way > 0 else low + covered
    # A drop on the inner pixel weakens the contrast and seems to widen the strip.
    if contrast > FULL_SHARE * side.contrast or (place - side.place) * way > 0:
        side.place = place
    side.contrast += (contrast - side.contrast) * (1 / BORDER_MEMORY_SCANS)
    side.floor += (floor - side.floor) * (1 / BORDER_MEMORY_SCANS)
    return True


@helper(inline=True)
def _may_be_floor(borders: Any, side: Any) -> bool:
    return not borders.warm_floor + GLOW_SHARE * side.contrast <= side.floor <= borders.hottest


@helper(inline=True)
def _is_blank(borders: Any, mean: float, side: Any) -> bool:
    """Whether a view is all zeros where the floor is not. That is a camera without a picture, not an empty
    line."""
    return (
        abs(mean - borders.zero) <= 1e-6 * side.contrast
        and side.floor - mean > FLOOR_LIKE_SHARE * side.contrast
    )


@helper(inline=True)
def _leap(view: int) -> float:
    return max(LEAP_SHARE * view, 2.0)


@helper
def _frames_a_strip(borders: Any, view: int) -> bool:
    """Whether the survey shows a strip on a floor, where none was known. Sets `head` if it has just come."""
    left, right, clearer = borders.seen[0], borders.seen[1], _clearer(borders.seen)
    share, clear = (right.place - left.place) / view, clearer.contrast / max(borders.roughness, 1e-30)
    both, stark = left.found != 0 and right.found != 0, clearer.contrast >= borders.stark
    on_floor, lasting, borders.lasting = _may_be_floor(borders, clearer), borders.lasting, 0
    if clear < CLEAR_ROUGHNESSES or share < NARROWEST_SHARE:
        return False
    if borders.scans < FIRST_SCANS:  # a warm part of the floor has one border, and a soft one
        sharp = clearer.reach < _leap(view) or share >= WIDE_SHARE
        plain = on_floor and share >= NARROW_SHARE and 2 * clear >= VERY_CLEAR_ROUGHNESSES
        rim = RIM_SHARE * (clearer.floor - borders.warm_floor) > clearer.contrast and not on_floor
        return (stark and not rim) or plain if both else stark and on_floor and sharp
    if borders.mean - borders.usual_mean > share * clearer.contrast / 2:  # all of its warmth is new
        framed = both and share >= WIDE_SHARE and clear >= VERY_CLEAR_ROUGHNESSES
        if stark and (on_floor or (framed and borders.scans < HEAD_WAIT_SCANS)):
            borders.lasting = lasting or borders.scans
        lasted = borders.lasting and borders.scans - borders.lasting >= LASTING_SCANS
        borders.head = lasted or (on_floor and (framed or (stark and share >= NARROW_SHARE)))
        came = borders.head != 0
        borders.head = came and not _is_blank(borders, borders.usual_mean, clearer)
        return came
    crept_in = (1 - share) * view <= (_leap(view) * (1 + 2 * (lasting > 0)) + clearer.reach) * (1 + both)
    if crept_in and stark and clearer.floor < borders.warm_floor + FLOOR_LIKE_SHARE * clearer.contrast:
        borders.lasting = lasting or borders.scans
    # A spike or a drop at an end of the view looks the same, but does not last.
    return borders.lasting and borders.scans - borders.lasting >= LOOK_AHEAD_SCANS


@helper
def _adopt(borders: Any, index: int, end: int) -> None:
    """Take over a surveyed side. One that is not in view waits at the view's `end` until it comes in."""
    side, found, clearer = borders.sides[index], borders.seen[index], _clearer(borders.seen)
    if found.found and found.contrast >= OTHER_SIDE_SHARE * clearer.contrast / 2:
        side.place, side.reach = found.place, max(found.reach, clearer.reach * found.thin)
        side.floor = clearer.floor if found.thin else found.floor
        side.contrast = found.floor + found.contrast - side.floor
    else:
        side.place, side.reach, side.floor, side.contrast = (
            end,
            clearer.reach,
            clearer.floor,
            clearer.contrast,
        )


@helper
def _moved_as_a_border(borders: Any, index: int, hidden: int, view: int) -> bool:
    """Whether a surveyed side is the known border, at a new place or with a new contrast."""
    side, found = borders.sides[index], borders.seen[index]
    if not found.found or found.contrast < OTHER_SIDE_SHARE * _clearer(borders.seen).contrast:
        return False
    if found.floor > side.floor + (1 - OTHER_SIDE_SHARE) * _clearer(borders.sides).contrast:
        return False  # a cold rim is no floor
    inwards = (found.place - side.place) * (1 - 2 * index)
    if not hidden >> index & 1:  # it is in sight, but may be only a step in the strip, or cut by the view
        clearer_now = found.contrast * SEEN_SHARE > side.contrast or (side.thin and not found.thin)
        return clearer_now and side.reach / 2 < abs(inwards) and inwards <= _leap(view)
    if inwards <= side.reach / 2:
        return True
    other = abs(borders.seen[1 - index].place - borders.sides[1 - index].place)
    floor_like = abs(found.floor - side.floor) < FLOOR_LIKE_SHARE * _clearer(borders.sides).contrast
    return floor_like and (inwards <= _leap(view) + side.reach or 2 * other >= inwards)


@helper
def _was_mistaken(borders: Any, view: int) -> bool:
    """Whether a coil's first "strip" was a warm roller or floor, as a far hotter one elsewhere now shows."""
    seen, opening = borders.seen, borders.opening
    clearer, first = _clearer(seen), _clearer(opening)
    moved, warmth = (
        abs(seen[0].place - opening[0].place) + abs(seen[1].place - opening[1].place),
        first.floor + first.contrast,
    )
    tepid = warmth < min(
        borders.warm_floor + FLOOR_LIKE_SHARE * clearer.contrast,
        clearer.floor + clearer.contrast - borders.stark,
    )
    outshone = (tepid or clearer.contrast * SEEN_SHARE > first.contrast) and _may_be_floor(borders, clearer)
    return outshone and moved > NARROW_SHARE * view and borders.scans < HEAD_WAIT_SCANS


@helper
def _leave_view(side: Any, pixels: Any, work: Table, end: int) -> None:
    """Move a hidden border to the view's `end`, if what lies beyond it is as warm as strip."""
    first, after = min(int(side.place), end), max(math.ceil(side.place), end)
    if (
        after > first
        and mean_between(pixels, work, first, after) > side.floor + (1 - SEEN_SHARE) * side.contrast
    ):
        side.place = end


@helper
def _look_again(borders: Any, pixels: Any, work: Table, hidden: int, resolution: float) -> None:
    """Survey the scan. `hidden` has a bit for each known border that is out of sight."""
    start, stop = round(pixels.view_left), round(pixels.view_right)
    # Coarse samples of a quiet scan are mostly equal, and are as rough as their rounding.
    roughness = max(measure_roughness(work, start, stop), resolution / 4)
    first, borders.surveyed = borders.scans < FIRST_SCANS, borders.scans
    borders.roughness += (roughness - borders.roughness) * (1.0 if first else 0.25)
    borders.framed &= not first
    survey(borders.seen, work, start, stop, borders.roughness)
    sides, clearer, known = borders.sides, _clearer(borders.seen), _clearer(borders.sides)
    for index in range(2 if borders.arriving or borders.hidden >= LASTING_SCANS else 0):
        if hidden >> index & 1 and not (
            borders.absent or _moved_as_a_border(borders, index, hidden, stop - start)
        ):
            _leave_view(sides[index], pixels, work, stop if index else start)
    if not clearer.found:
        borders.lasting = 0
        return
    if borders.absent:
        warmer = clearer.floor + clearer.contrast - max(sides[0].floor, sides[1].floor)
        afresh = warmer > SEEN_SHARE * known.contrast
    else:
        unknown = not borders.framed or _was_mistaken(borders, stop - start)
        afresh = unknown and _frames_a_strip(borders, stop - start)
    moves = 0
    for index in range(2 if borders.framed and not borders.absent else 0):
        moves |= _moved_as_a_border(borders, index, hidden, stop - start) << index
    for index in range(2):
        if afresh or moves >> index & 1:
            _adopt(borders, index, stop if index else start)
    if afresh:
        borders.opening[0], borders.opening[1] = sides[0], sides[1]
        borders.arriving = ARRIVAL_SCANS if borders.head or borders.absent else 0
        borders.framed, borders.absent, borders.lasting = True, False, 0


@helper(inline=True)
def strip_span(borders: Any, pixels: Any, margin: float) -> tuple[float, float]:
    """Where the strip is, less `margin` times each border's reach."""
    left, right = borders.sides[0], borders.sides[1]
    start = left.place + margin * left.reach if borders.framed else pixels.view_left
    stop = right.place - margin * right.reach if borders.framed else pixels.view_right
    if stop - start < 1.0:
        start = min(max((start + stop - 1.0) / 2, 0.0), pixels.width - 1.0)
        stop = start + 1.0
    return start, stop


@helper
def _is_gone(borders: Any, pixels: Any, work: Table) -> bool:
    """Whether only floor shows where the strip was. A "floor" as hot as steel was none, and is watched."""
    sides, clearer = borders.sides, _clearer(borders.sides)
    start, stop = strip_span(borders, pixels, 1.0)
    first, after, margin = int(start), math.ceil(stop), FLOOR_LIKE_SHARE * clearer.contrast
    part = max((after - first) // 8, 1)
    beside = first if sides[0].contrast > sides[1].contrast else after - part
    gone = (
        mean_between(pixels, work, first, after) < max(sides[0].floor, sides[1].floor) + margin
        and mean_between(pixels, work, beside, beside + part) < clearer.floor + margin
    )
    if gone and not _may_be_floor(borders, clearer):
        borders.framed = gone = False
    return bool(gone)


@helper(inline=True)
def may_be_empty(borders: Any, pixels: Any, work: Table) -> bool:
    """Whether a coil's opening view may be floor, with the head still to come."""
    if borders.framed or borders.scans > HEAD_WAIT_SCANS or pixels.width < LEAST_PIXELS:
        return False
    return borders.lasting or min(work[ROW, 0], work[ROW, pixels.width - 1]) < borders.warm_floor


@helper(inline=True)
def follow_borders(borders: Any, pixels: Any, work: Table, resolution: float) -> int:
    """Take the working row, and return its condition."""
    left, right, width, hidden = borders.sides[0], borders.sides[1], pixels.width, 0
    mean, ends = pixels.base + total_before(pixels, work, float(width)) * borders.per_pixel, 0.0
    borders.head, jump = False, JUMP_ROUGHNESSES * borders.roughness
    if borders.absent:
        hidden = 3
    elif borders.framed:
        places = left.place + right.place
        least = CLEAR_ROUGHNESSES * borders.roughness
        hidden = (not _track(left, 1, least, pixels, work)) + 2 * (not _track(right, -1, least, pixels, work))
        if hidden == 1 or hidden == 2:  # the hidden border goes where the other does
            side = borders.sides[hidden - 1]
            side.place = min(max(side.place + (left.place + right.place - places), 0.0), width)
        jump = max(jump, FLOOR_LIKE_SHARE * left.contrast)
    else:
        ends = work[ROW, 0] + work[ROW, width - 1] - 2 * mean
    if hidden == 3 or (hidden and (left.thin or right.thin)):
        was_absent, borders.absent = borders.absent, _is_gone(borders, pixels, work)
        borders.arriving = ARRIVAL_SCANS if was_absent else borders.arriving
    jumped = abs(mean - borders.mean) > jump or abs(ends - borders.ends) > 2 * jump
    pause = SURVEY_PAUSE_SCANS if hidden or jumped or borders.lasting else SURVEY_EVERY_SCANS
    at_once = borders.scans < FIRST_SCANS or (hidden and (borders.hidden < 2 or jumped))
    if at_once or borders.scans - borders.surveyed >= pause:
        borders.mean, borders.ends = mean, ends
        _look_again(borders, pixels, work, hidden, resolution)
    if not borders.lasting:
        gain = 1 / VIEW_MEMORY_SCANS if borders.scans > FIRST_SCANS else 1.0
        borders.usual_mean += (mean - borders.usual_mean) * gain
    borders.hidden = borders.hidden + 1 if hidden else 0
    borders.scans += 1
    if borders.absent:
        return REPEATED if _is_blank(borders, mean, _clearer(borders.sides)) else NO_STRIP
    borders.arriving -= borders.arriving > 0
    return ARRIVING if borders.arriving else STRIP
