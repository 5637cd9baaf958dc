"""What the picker is told about a fitted candidate. No feature has a unit, so none depends on the scale."""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.notes import ZONES, note_of
from coilscan.kernels.detectors.autoregression import MOST_ORDER
from coilscan.kernels.detectors.boxcars import CHANNELS, HISTORY_BLOCKS, MOST_PIXELS, SCALES, block_of
from coilscan.kernels.detectors.candidate import (
    AFTER,
    BEFORE,
    CHANGE,
    KEPT_EDGES,
    PLATEAU_BLOCKS,
    ZONE_CHANGE,
    ZONE_WEIGHTS,
    dot,
    fine_size,
    mean_blocks,
)
from coilscan.kernels.detectors.precedents import PRECEDENTS, compare
from coilscan.kernels.detectors.scan_fit import BASE
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import LANES, cast, highest, load, lowest, store, total

FEATURES = 108
BINS = (1, 1, 2, 2, 2, 4, 4, 8, 8)
"""The series is sampled in means over so many blocks, outwards from each end of the ramp."""
BANDS = (0, 1, 3, 8, 16, CHANNELS)
"""The first channels of: level, wedge and crown, broad waves, narrow waves, and the finest."""
RECENT_BLOCKS, CREEP_BLOCKS = 64, (56, 112, 224)

DESCRIPTION = record(
    tables={"means": (2, CHANNELS), "features": (1, FEATURES)},
    parts={"precedents": PRECEDENTS, "sums": (np.float64, (HISTORY_BLOCKS + 1,))},
    whole="count",
    real="peak unrest unrest_before slipped pixel_noise",
)
"""`peak` is the change in its strongest zone. `unrest` is the furthest that the strip strays, on either side,
from the level that the change leaves or reaches, as a share of the change. `unrest_before` is
that of the earlier side alone, and looks further back."""


@helper
def _put(description: Any, value: float) -> None:
    description.features[0, description.count] = min(max(value, -8.0), 8.0) if value == value else 0.0
    description.count += 1


@helper
def _put_size(description: Any, value: float) -> None:
    _put(description, math.log(value + 1e-3))


@helper
def _put_signed(description: Any, value: float) -> None:
    _put(description, math.copysign(math.log1p(8 * abs(value)), value))


@helper
def _course(description: Any, candidate: Any, boxcars: Any, begin: int, end: int) -> None:
    """How the series runs before, in and after the ramp, less the fit. A change stays; a wave goes on."""
    fit, series, sums = candidate.fit, candidate.series, description.sums
    first, stop = max(boxcars.start - candidate.history, 0), boxcars.made - candidate.history
    for index in range(stop):
        risen = min(max((index + 1 - fit.begin) / (fit.end - fit.begin), 0.0), 1.0)
        sums[np.uintp(index + 1)] = sums[np.uintp(index)] + series[np.uintp(index)] / fit.height - risen
    near = max(begin - 2, first)
    base = (sums[begin] - sums[near]) / max(begin - near, 1)
    description.unrest = description.unrest_before = 0.0
    earlier, later = begin, end
    for blocks in BINS:
        for start, after in ((max(earlier - blocks, first), earlier), (later, min(later + blocks, stop))):
            away = (sums[after] - sums[start]) / (after - start) - base if after > start else 0.0
            _put_signed(description, away)
            near_by = start >= max(fit.first - 1, begin - 2 * PLATEAU_BLOCKS) and after <= min(
                fit.count, end + 2 * PLATEAU_BLOCKS
            )
            description.unrest = max(description.unrest, abs(away) * near_by)
            description.unrest_before = max(description.unrest_before, abs(away) * (after <= begin))
        earlier, later = earlier - blocks, later + blocks
    for third in range(3):
        start, after = begin + (end - begin) * third // 3, begin + (end - begin) * (third + 1) // 3
        _put_signed(
            description, (sums[after] - sums[start]) / (after - start) - base if after > start else 0.0
        )
    for start, after in ((max(begin - 2 * PLATEAU_BLOCKS, first), begin), (end, stop)):
        moves = 0.0
        for index in range(start + 1, after):
            moves += abs(series[np.uintp(index)] - series[np.uintp(index - 1)])
        _put_size(description, moves / (fit.height * max(after - start - 1, 1)))


@helper
def _rivals(description: Any, candidate: Any, begin: int, gap: int, with_edges: bool) -> None:
    """How large the box-cars of this ramp's width were earlier in the coil, beside this one."""
    sums, level = description.sums, 0.0
    for index in range(begin):
        level += candidate.fit.moves[np.uintp(MOST_ORDER + index)]
        sums[np.uintp(index + 1)] = sums[np.uintp(index)] + (
            candidate.series[np.uintp(index)] if with_edges else level
        )
    for plateau in (2, PLATEAU_BLOCKS):
        largest = recent = summed = 0.0
        stride, taken = 1 + plateau // 4, 0
        for stop in range(begin, 2 * plateau + gap - 1, -stride):
            after = sums[np.uintp(stop)] - sums[np.uintp(stop - plateau)]
            gradient = abs(
                after - sums[np.uintp(stop - plateau - gap)] + sums[np.uintp(stop - 2 * plateau - gap)]
            )
            largest, summed, taken = max(largest, gradient), summed + gradient, taken + 1
            recent = largest if begin - stop < RECENT_BLOCKS else recent
        for size in (largest, recent, summed / max(taken, 1)):
            _put_size(description, size / (plateau * candidate.fit.height))


@helper
def _creep(description: Any, fit: Any, begin: int) -> None:
    """How far the series has crept since ever earlier times. What undoes a slow drift is a correction."""
    crept, since = 0.0, begin - 1
    for blocks in CREEP_BLOCKS:
        start = max(begin - blocks, 0)
        for index in range(start + 1, since):
            crept += fit.moves[np.uintp(MOST_ORDER + index)]
        _put_signed(description, crept / fit.height)
        since = min(start + 1, since)


@helper
def _pattern(description: Any, candidate: Any, boxcars: Any) -> None:
    """What the change is like across the strip, and how each band of it compares with that band's noise."""
    patterns, size = candidate.patterns, candidate.size
    low, high = load(candidate.across, ZONE_CHANGE, 0), load(candidate.across, ZONE_CHANGE, LANES)
    hottest, coldest = highest(max(low, high)), lowest(min(low, high))
    description.peak = max(hottest, -coldest)
    _put(description, hottest / size)
    _put(description, coldest / size)
    for band in range(len(BANDS) - 1):
        power = short = long = 0.0
        for channel in range(BANDS[band], BANDS[band + 1]):
            power += (patterns[CHANGE, channel] / size) ** 2
            short += (boxcars.noise[0, channel] / size) ** 2
            long += (boxcars.noise[SCALES - 1, channel] / size) ** 2
        _put(description, math.sqrt(power))
        _put_size(description, math.sqrt(short))
        _put_size(description, math.sqrt(long))


@helper
def _steadiness(description: Any, candidate: Any, boxcars: Any, begin: int, end: int) -> None:
    """Whether the whole profile, and not only the series, holds still on each side of the change."""
    patterns, means, power = candidate.patterns, description.means, candidate.size**2
    for start, stop, row in (
        (max(begin - 2 * PLATEAU_BLOCKS, candidate.first - 1), begin, BEFORE),
        (end, boxcars.made, AFTER),
    ):
        squares = cast(0.0, means)
        for block in range(start, stop):
            for column in range(0, CHANNELS, LANES):
                away = block_of(boxcars, block, column) - load(patterns, row, column)
                squares += away * away
        _put_size(description, math.sqrt(total(squares) / (power * max(stop - start, 1))))
        far = start if row == BEFORE else max(stop - PLATEAU_BLOCKS // 2, start)
        mean_blocks(boxcars, min(far, boxcars.made - 1), min(far + PLATEAU_BLOCKS // 2, stop), means, row)
    for column in range(0, CHANNELS, LANES):
        store(means, AFTER, column, load(means, AFTER, column) - load(means, BEFORE, column))
    along = dot(means, AFTER, patterns, CHANGE) / power
    _put_signed(description, along - 1)
    _put_size(description, math.sqrt(max(dot(means, AFTER, means, AFTER) / power - along * along, 0.0)))


@helper
def _explained(candidate: Any, left: float, right: float) -> float:
    """The share of the change that comes from the profile if the ends of the zones move by so many zones."""
    across, explained = candidate.across, 0.0
    for zone in range(1, ZONES - 1):
        slope = (across[BASE, zone + 1] - across[BASE, zone - 1]) / 2
        explained += across[ZONE_WEIGHTS, zone] * slope * (left + (right - left) * zone / ZONES)
    return explained / ZONES


@helper
def _scanner(description: Any, candidate: Any, notes: Table, start: int, stop: int) -> None:
    """The scanner's noise and resolution, and what the borders' movement from `start` to `stop` explains."""
    before, after = note_of(notes, start), note_of(notes, stop)
    for noise in (before.noise, after.noise, after.resolution):
        _put_size(description, noise / description.peak)
    pitch = max((after.zones_stop - after.zones_start) / ZONES, 1e-3)
    left, right = after.zones_start - before.zones_start, after.zones_stop - before.zones_stop
    slip_left, slip_right = after.slip_left - before.slip_left, after.slip_right - before.slip_right
    description.slipped = _explained(candidate, slip_left / pitch, slip_right / pitch)
    wiped = ends = 0
    for scan in range(start, stop):
        wiped += note_of(notes, scan).wiped
        near = abs(scan - candidate.position) <= candidate.ramp // 2 + 1
        ends += near and note_of(notes, scan).wiped != note_of(notes, scan - 1).wiped
    _put(description, wiped / max(stop - start, 1))
    _put_size(description, ends + 1.0)
    _put_size(description, min(pitch, MOST_PIXELS))
    description.pixel_noise = after.noise * math.sqrt(min(max(pitch, 1.0), MOST_PIXELS))
    _put_size(description, description.pixel_noise / candidate.size)
    _put_size(description, (abs(left) + abs(right)) / pitch + 0.05)
    _put_signed(description, _explained(candidate, left / pitch, right / pitch))
    _put_signed(description, description.slipped)


@helper
def _company(description: Any, candidate: Any, begin: int) -> None:
    """How it compares with the edges before it, and with the candidates that were dismissed."""
    changes, size, fine = (
        candidate.edge_changes,
        candidate.size,
        fine_size(candidate.patterns, CHANGE) + 1e-30,
    )
    for back in range(1, 3):
        edge, known = (candidate.edges - back) % KEPT_EDGES, candidate.edges >= back
        earlier = math.sqrt(dot(changes, edge, changes, edge))
        _put_size(description, earlier / size if known else 1.0)
        _put(description, dot(changes, edge, candidate.patterns, CHANGE) / (earlier * size) if known else 0.0)
        _put_size(
            description, abs(begin - candidate.edge_places[edge, 1]) + 1 if known else 1.0 * HISTORY_BLOCKS
        )
    alike = finely_alike = largest = finest = 0.0
    for index in range(min(candidate.dismissed, KEPT_EDGES)):
        kept = candidate.dismissals[index]
        if begin - 2 * HISTORY_BLOCKS < kept[0] < begin - PLATEAU_BLOCKS:
            largest, finest = max(largest, kept[1] / size), max(finest, kept[2] / fine)
            alike, finely_alike = (
                alike + min(kept[1] / size, 1.0) ** 2,
                finely_alike + min(kept[2] / fine, 1.0) ** 2,
            )
    for value in (largest, finest, alike, finely_alike):
        _put_size(description, value + 0.03)
    _put_size(description, fine / size)


@helper
def _standing(description: Any, candidate: Any) -> None:
    """How large it is among the coil's edges, and how narrow. Beside plain changes, a faint one is dirt."""
    kept, least, most, logs = min(candidate.edges, KEPT_EDGES), math.inf, 0.0, 0.0
    for edge in range(kept):
        share = math.sqrt(dot(candidate.edge_changes, edge, candidate.edge_changes, edge)) / candidate.size
        least, most, logs = min(least, share), max(most, share), logs + math.log(share)
    for value in (least, most, math.exp(logs / max(kept, 1))):
        _put_size(description, value if kept else 1.0)
    _put_size(description, kept + 1.0)
    low, high = load(candidate.across, ZONE_CHANGE, 0), load(candidate.across, ZONE_CHANGE, LANES)
    _put_size(description, total(abs(low) + abs(high)) / (ZONES * candidate.size))
    _put_size(description, float(min(candidate.block, 4 * HISTORY_BLOCKS)))


@helper
def describe(
    description: Any, candidate: Any, boxcars: Any, notes: Table, lag: int, after_stop: bool
) -> None:
    fit, history, size = candidate.fit, candidate.history, boxcars.block
    begin, end = int(fit.begin), math.ceil(fit.end) - 1
    description.count, recent = 0, 0
    for edge in range(min(candidate.edges, KEPT_EDGES)):
        recent += candidate.edge_places[edge, 1] > begin + history - 2 * RECENT_BLOCKS
    for value in (
        fit.deviations,
        fit.end - fit.begin,
        fit.height,
        fit.misfit,
        candidate.jump_deviations,
        max(candidate.jump_share, 0.0),
        candidate.jump_width,
        float(candidate.ramp + 1),
        float(size),
        float(lag),
        float(begin),
        float(min(begin - fit.first + 1, 2 * PLATEAU_BLOCKS)),
        float(min(begin + history - boxcars.start, 2 * RECENT_BLOCKS)),
        float(fit.count - end),
        float(boxcars.made - history - end),
        recent + 1.0,
    ):
        _put_size(description, value)
    _put(description, 1.0 * (after_stop and begin + history - boxcars.start < RECENT_BLOCKS))
    _course(description, candidate, boxcars, begin, end)
    for with_edges in range(2):
        _rivals(description, candidate, begin, end - begin, with_edges != 0)
    _pattern(description, candidate, boxcars)
    _company(description, candidate, begin + history)
    _steadiness(description, candidate, boxcars, begin + history, end + history)
    start, stop = max(begin + history - 2, boxcars.start), min(end + history + 2, boxcars.made - 1)
    _scanner(description, candidate, notes, candidate.origin + start * size, candidate.origin + stop * size)
    _standing(description, candidate)
    found = description.precedents
    compare(found, fit)
    for value in (found.as_it_is, found.less_ramp, found.best, found.usual):
        _put_size(description, value + 0.02)
    _put_signed(description, found.height - 1)
    _creep(description, fit, begin)
