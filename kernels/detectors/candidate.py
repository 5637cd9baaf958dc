"""Measures a candidate: the pattern of its change across the strip, and its place along it.

The blocks are collapsed to one series along the change's own pattern, in which the noisy channels count for
less. A ramp is fitted to that, and fitted again, since each fit gives a better pattern. A short change is
then placed again in finer samples, down to the scan.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.detectors import scan_fit
from coilscan.kernels.detectors.autoregression import MOST_ORDER
from coilscan.kernels.detectors.boxcars import (
    CHANCE_DEVIATIONS,
    CHANNELS,
    HISTORY_BLOCKS,
    SCALES,
    block_of,
    transform,
)
from coilscan.kernels.detectors.ramp_fit import FIT, fit_ramp, remove_spikes, take_out
from coilscan.kernels.detectors.scan_fit import BASE, FINER, SHORT_SAMPLES, fit_scans
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import Table, record
from coilscan.kernels.jit.simd import LANES, cast, load, store, total

PLATEAU_BLOCKS = 8
"""The longest box-car's half-length. The strip before and after a change is the mean of two of them."""
REACH_BLOCKS = 8
"""An edge lies at most so far before the block that proposed it."""
STRAY_BLOCKS = 4
"""A fit that begins further after that block has met another change, which will be proposed in its turn."""
EVEN_SHARE = 0.1
"""No channel is taken to be quieter than this share of the change, so that a noisy one is not ignored."""
SHAPE_ERROR = 0.02
"""No change is a straight ramp more exactly than this share of its height."""
CLEAR_DEVIATIONS = 12.0
"""A box-car that is less clear may be noise just before a change, and does not hold the fit to its place."""
LEAST_DEVIATIONS = 3.0
"""A weaker first fit ends the look."""
MOST_FITS, AGREEMENT = 3, 1.6
"""The fit is made once more if the last two differ in height by this factor."""
KEPT_EDGES = 16
JUMP_DEVIATIONS, JUMP_SHARE = 4.5, 0.5
"""A long ramp is placed by the finer fit too, if that finds a clear jump with this share of its height."""

# Rows of the patterns, which are in channels, and of `across`, which is in zones.
BEFORE, AFTER, CHANGE, WEIGHTS = range(4)
ZONE_WEIGHTS, ZONE_CHANGE = scan_fit.WEIGHTS, 2

CANDIDATE = record(
    tables={
        "patterns": (4, CHANNELS),
        "across": (3, CHANNELS),
        "series": (HISTORY_BLOCKS,),
        "edge_changes": (KEPT_EDGES, CHANNELS),
    },
    parts={
        "fit": FIT,
        "fine": FIT,
        "dismissals": (np.float64, (KEPT_EDGES, 3)),
        "edge_places": (np.float64, (KEPT_EDGES, 2)),
        "breaks": (np.int8, (HISTORY_BLOCKS,)),
    },
    whole="edges dismissed block scale history first stop origin position ramp",
    real="size jump_deviations jump_share jump_width",
)
"""Proposed at `block` by the box-car of `scale`. The change is sought in the blocks from `first` to `stop`,
and the noise is that since `history`. A block's first scan is `origin` plus its number times its size. The
latest edges are kept, to be taken out of the noise."""


@helper
def mean_blocks(boxcars: Any, start: int, stop: int, out: Table, row: int) -> None:
    for column in range(0, CHANNELS, LANES):
        base, sums = block_of(boxcars, start, column), cast(0.0, out)
        for block in range(start + 1, stop):
            sums += block_of(boxcars, block, column) - base
        store(out, row, column, base + sums / max(stop - start, 1))


@helper
def dot(first: Table, first_row: int, second: Table, second_row: int) -> float:
    low = load(first, first_row, 0) * load(second, second_row, 0)
    return total(low + load(first, first_row, LANES) * load(second, second_row, LANES))


@helper
def _weigh(candidate: Any, boxcars: Any, scale: int) -> None:
    """Weights that collapse the channels, such that the change becomes 1."""
    patterns, size = candidate.patterns, candidate.size
    for column in range(0, CHANNELS, LANES):
        change, noise = load(patterns, CHANGE, column) / size, load(boxcars.noise, scale, column) / size
        power, noise = change * change, min(noise * noise, 1e6) + 1e-12
        store(patterns, WEIGHTS, column, change * power / ((power + noise) * (noise + EVEN_SHARE**2)))
    product = dot(patterns, WEIGHTS, patterns, CHANGE)
    for column in range(0, CHANNELS, LANES):
        store(patterns, WEIGHTS, column, load(patterns, WEIGHTS, column) / product)


@helper
def _measure_change(candidate: Any, boxcars: Any, begin: int, end: int, again: int) -> bool:
    plateau = 2 * PLATEAU_BLOCKS if again else 1 << candidate.scale
    patterns, begin, end = (
        candidate.patterns,
        max(begin - again, candidate.first),
        min(end + again, candidate.stop - 1),
    )
    mean_blocks(boxcars, max(begin - plateau, candidate.first - 1), begin, patterns, BEFORE)
    mean_blocks(boxcars, end, min(end + plateau, candidate.stop), patterns, AFTER)
    # A wave may add to the plateaus' difference, or cancel it. The first fit's height is free of that.
    missing = 1 - dot(patterns, AFTER, patterns, WEIGHTS) + dot(patterns, BEFORE, patterns, WEIGHTS)
    missing *= max(1 - (CHANCE_DEVIATIONS / (missing * candidate.fit.deviations)) ** 2, 0.0)
    for column in range(0, CHANNELS, LANES):
        change = load(patterns, AFTER, column) - load(patterns, BEFORE, column)
        store(
            patterns, CHANGE, column, change + load(patterns, CHANGE, column) * missing if again else change
        )
    candidate.size = math.sqrt(dot(patterns, CHANGE, patterns, CHANGE))
    return boxcars.least_noise < candidate.size < math.inf


@helper
def _collapse(candidate: Any, boxcars: Any) -> None:
    """Fill `series` from `history` on, and the fit's moves, less the edges already found."""
    fit, series, patterns, history = candidate.fit, candidate.series, candidate.patterns, candidate.history
    low, high = load(patterns, WEIGHTS, 0), load(patterns, WEIGHTS, LANES)
    low_base, high_base = load(patterns, BEFORE, 0), load(patterns, BEFORE, LANES)
    for index in range(boxcars.made - history):
        away = (block_of(boxcars, history + index, 0) - low_base) * low
        series[np.uintp(index)] = total(away + (block_of(boxcars, history + index, LANES) - high_base) * high)
    remove_spikes(series, boxcars.made - history, fit.calm)
    fit.first, fit.count = candidate.first - history, candidate.stop - history
    fit.moves[MOST_ORDER] = series[0] - (series[0] + series[1] + series[min(2, fit.count - 1)]) / 3
    for index in range(1, fit.count):
        move = series[np.uintp(index)] - series[np.uintp(index - 1)]
        fit.moves[np.uintp(MOST_ORDER + index)] = (
            0 if candidate.breaks[(history + index) & (HISTORY_BLOCKS - 1)] else move
        )
    for edge in range(min(candidate.edges, KEPT_EDGES)):
        begin, end = candidate.edge_places[edge, 0] - history, candidate.edge_places[edge, 1] - history
        if end > 1:
            take_out(fit.moves, fit.count, begin, end, dot(candidate.edge_changes, edge, patterns, WEIGHTS))
    for index in range(MOST_ORDER, MOST_ORDER + fit.count):
        fit.calm[np.uintp(index)] = fit.moves[np.uintp(index)]


@helper
def fit_blocks(candidate: Any, boxcars: Any) -> bool:
    """Fit the change in blocks. Returns whether there is one that is worth judging."""
    fit, block, history, half = candidate.fit, candidate.block, candidate.history, 1 << candidate.scale
    fit.latest_begin, fit.earliest_end = block - history + half, block - history - half + 1
    if boxcars.projections[block & (HISTORY_BLOCKS - 1), candidate.scale] < CLEAR_DEVIATIONS:
        fit.latest_begin = math.inf
    fit.earliest_middle = block - history - REACH_BLOCKS + 1
    begin, end, scale = block, block, candidate.scale
    for fits in range(1, MOST_FITS + 1):
        again = min(fits - 1, 1)
        if not _measure_change(candidate, boxcars, begin, end, again):
            return False
        _weigh(candidate, boxcars, scale)
        _collapse(candidate, boxcars)
        known = max(min(block - history - 2 * half, fit.count), 0)
        if again:  # the strip around the change tells of the noise too
            known = fit.count
            take_out(fit.calm, fit.count, fit.begin, fit.end, 1.0)
        least_move = boxcars.least_noise * math.sqrt(
            dot(candidate.patterns, WEIGHTS, candidate.patterns, WEIGHTS)
        )
        fit_ramp(
            fit,
            known,
            MOST_ORDER,
            max(least_move / 2, SHAPE_ERROR),
            1.0 if boxcars.block == 1 or not again else 1 / FINER,
        )
        strayed = fit.begin + history > block + STRAY_BLOCKS
        if fit.deviations < LEAST_DEVIATIONS or (again and (strayed or not fit.height > 0)):
            return False
        if fits == MOST_FITS or (again and 1 / AGREEMENT < fit.height < AGREEMENT):
            break
        for column in range(0, CHANNELS, LANES):
            store(candidate.patterns, CHANGE, column, load(candidate.patterns, CHANGE, column) * fit.height)
            store(candidate.patterns, WEIGHTS, column, load(candidate.patterns, WEIGHTS, column) / fit.height)
        begin, end = int(fit.begin) + history, math.ceil(fit.end) + history - 1
        scale = min(1 + (end - begin > 1) + (end - begin > 4), SCALES - 1)
    return True


@helper
def place(candidate: Any, boxcars: Any, zones: Table, notes: Table) -> None:
    """Set the `position` and the `ramp` of a fitted change, in scans."""
    fit, fine, patterns, unit = candidate.fit, candidate.fine, candidate.patterns, boxcars.block
    origin, width = candidate.origin, fit.end - fit.begin
    middle = origin + (candidate.history + (fit.begin + fit.end - 1) / 2) * unit
    ramp, short = math.sqrt(width * width - 1) * unit if unit > 1 else width - 1, width < SHORT_SAMPLES
    around = middle if short or candidate.scale > 1 else origin + candidate.block * unit
    earliest, stop = origin + (candidate.first - 1) * unit, origin + candidate.stop * unit
    bounds = earliest, origin + (candidate.block - REACH_BLOCKS) * unit, stop
    _weigh(candidate, boxcars, 0)
    transform(boxcars.to_zones, patterns, BEFORE, candidate.across, BASE)
    transform(boxcars.to_zones, patterns, CHANGE, candidate.across, ZONE_CHANGE)
    transform(boxcars.to_zones, patterns, WEIGHTS, candidate.across, ZONE_WEIGHTS)
    candidate.jump_deviations, candidate.jump_share, candidate.jump_width = fit.deviations, 1.0, width
    while unit > 1:
        coarsest, unit = unit == boxcars.block, -(-unit // FINER)
        around = fit_scans(fine, zones, notes, candidate.across, around, unit, bounds)
        share, width = fine.height / (CHANNELS * fit.height), fine.end - fine.begin
        if coarsest:
            candidate.jump_deviations, candidate.jump_share, candidate.jump_width = (
                fine.deviations,
                share,
                width,
            )
        jump = fine.deviations > JUMP_DEVIATIONS and width <= 2
        if not (share > JUMP_SHARE and (jump or (short and fine.deviations > LEAST_DEVIATIONS))):
            break
        middle, ramp, short = around, (width - 1) * unit, width < SHORT_SAMPLES
    candidate.position, candidate.ramp = math.floor(middle + 0.49), round(ramp)


@helper
def remember(candidate: Any) -> None:
    """Keep the change as an edge, so that it is not taken for noise."""
    fit, slot = candidate.fit, candidate.edges % KEPT_EDGES
    candidate.edges += 1
    candidate.edge_places[slot, 0] = fit.begin + candidate.history
    candidate.edge_places[slot, 1] = fit.end + candidate.history
    for column in range(0, CHANNELS, LANES):
        store(candidate.edge_changes, slot, column, load(candidate.patterns, CHANGE, column) * fit.height)


@helper(inline=True)
def fine_size(changes: Table, row: int) -> float:
    """The root mean square of a change's finest waves, which only narrow things have."""
    return math.sqrt(total(load(changes, row, LANES) * load(changes, row, LANES)))


@helper
def remember_dismissed(candidate: Any) -> None:
    """Keep its block and its sizes: a later candidate like it is probably no edge either."""
    kept = candidate.dismissals[candidate.dismissed % KEPT_EDGES]
    candidate.dismissed += 1
    kept[0], kept[1], kept[2] = candidate.block, candidate.size, fine_size(candidate.patterns, CHANGE)
