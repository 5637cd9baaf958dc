"""Places a change that the box-car has noticed, by least squares on the scans around it.

The zones are first collapsed to one series, along the change's own pattern. Two shapes are fitted: a ramp
between two levels, of which a step is the narrowest, and a pulse that comes back. With the series summed
twice, any ramp is tried in constant time, because a ramp is the mean of the steps that it spans.

Noise that is correlated along the coil makes a step look like a short ramp. So steps are tried once more with
the residual's own correlation whitened out, which gives weight to the jump between two scans.
"""

import math
from typing import Any

from coilscan.kernels.compile import helper
from coilscan.kernels.detection.layout import ZONES, Table, record
from coilscan.kernels.lanes import LANES, cast, load, store, total, where

SHARP_PREFERENCE_VARIANCES = 4.0
RETURNED_SHARE = 0.35
"""A pulse has come back if no more of its height is left."""

# Rows of the series table.
VALUES, SUMS, DOUBLE_SUMS, RESIDUALS = range(4)
SERIES_ROWS = 4

FIT = record(whole="begin end", real="height gain noise trend")
"""A ramp's scans from `begin` to `end` lie between its levels; a pulse's are the pulse. `gain` is the sum of
squares that it explains, `trend` what a straight line would, and `noise` the long-run variance of the
rest."""


@helper
def collapse(series: Table, zones: Table, start: int, scans: int, weights: Table, row: int) -> None:
    """The weighted sum over the zones for each scan, less its mean. A missing scan repeats the one before."""
    mask, value, summed, first = len(zones) - 1, math.nan, 0.0, 0
    while first < scans - 1 and math.isnan(zones[(start + first) & mask, 0]):
        first += 1
    low, high = load(zones, (start + first) & mask, 0), load(zones, (start + first) & mask, LANES)
    for scan in range(scans):
        slot = (start + max(scan, first)) & mask
        here = total(
            (load(zones, slot, 0) - low) * load(weights, row, 0)
            + (load(zones, slot, LANES) - high) * load(weights, row, LANES)
        )
        value = value if math.isnan(here) else here
        series[VALUES, scan] = value
        summed += value
    mean, summed, double = summed / scans, 0.0, 0.0
    series[SUMS, 0] = series[DOUBLE_SUMS, 0] = 0.0
    for scan in range(scans):
        series[VALUES, scan] -= mean
        double += summed
        summed += series[VALUES, scan]
        series[SUMS, scan + 1], series[DOUBLE_SUMS, scan + 1] = summed, double


@helper
def mean_zones(zones: Table, start: int, stop: int, out: Table, row: int) -> None:
    for column in range(0, ZONES, LANES):
        sums = readings = cast(0.0, zones)
        base = load(zones, start & (len(zones) - 1), column)
        base = where(base == base, base, 0.0)
        for scan in range(start, stop):
            values = load(zones, scan & (len(zones) - 1), column)
            sums += where(values == values, values - base, 0.0)
            readings += cast(values == values, zones)
        store(out, row, column, sums / readings + base)


@helper(inline=True)
def _ramp(series: Table, scans: int, begin: int, end: int, stiffness: float) -> tuple[float, float]:
    """The gain and the height of one ramp. `stiffness` is the weight of differences beside values."""
    width, share = end - begin, 1.0 / (end - begin + 1)
    jump = series[VALUES, end] - series[VALUES, begin - 1]
    match = (series[DOUBLE_SUMS, begin] - series[DOUBLE_SUMS, end + 1] + stiffness * jump) * share
    area = scans - end + 0.5 * width
    energy = scans - end + (width * (2 * width + 1) / 6 + stiffness) * share - area * area / scans
    height = match / energy
    return match * height, height


@helper
def _best_of_width(fit: Any, series: Table, scans: int, width: int, stiffness: float) -> None:
    for begin in range(1, scans - width, 1 + width // 4):
        gain, height = _ramp(series, scans, begin, begin + width, stiffness)
        if gain > fit.gain:
            fit.gain, fit.height, fit.begin, fit.end = gain, height, begin, begin + width


@helper
def _correlation(series: Table, scans: int, block: int) -> tuple[float, float]:
    """The residuals' long-run variance and first-order correlation, from their sums over blocks."""
    blocks, squares, products, earlier = scans // block, 0.0, 0.0, 0.0
    for index in range(blocks):
        summed = 0.0
        for scan in range(index * block, (index + 1) * block):
            summed += series[RESIDUALS, scan]
        squares, products, earlier = squares + summed * summed, products + summed * earlier, summed
    # A fit to few blocks takes up much of their slow part.
    correlation = products / squares if squares > 0 else 0.0
    correlation = min(max(correlation + (2 + 4 * max(correlation, 0.0)) / blocks, 0.0), 0.9)
    return squares / (max(blocks - 3, 1) * block) * (1 + correlation) / (1 - correlation), correlation


@helper
def _slow_noise(series: Table, scans: int) -> float:
    return _correlation(series, scans, min(max(scans // 16, 1), 8))[0]


@helper
def fit_ramp(fit: Any, series: Table, scans: int) -> None:
    fit.gain, fit.height, fit.begin, fit.end = 0.0, 0.0, scans // 2, scans // 2
    width = 0
    while width < scans - 1:
        _best_of_width(fit, series, scans, width, 0.0)
        width += 3 + width // 2
    stride = 1 + (fit.end - fit.begin) // 6
    while stride > 0:
        before, from_begin, from_end = fit.gain, fit.begin, fit.end
        for move in range(9):
            begin, end = from_begin + (move // 3 - 1) * stride, from_end + (move % 3 - 1) * stride
            if 1 <= begin <= end < scans:
                gain, height = _ramp(series, scans, begin, end, 0.0)
                if gain > fit.gain:
                    fit.gain, fit.height, fit.begin, fit.end = gain, height, begin, end
        stride = stride if fit.gain > before else stride // 2

    begin, end, height, gain, moment = fit.begin, fit.end, fit.height, fit.gain, 0.0
    mean, slope = (scans - (begin + end) / 2) / scans, 1 / (end - begin + 1)
    for scan in range(scans):
        risen = min(max((scan - begin + 1) * slope, 0.0), 1.0)
        series[RESIDUALS, scan] = series[VALUES, scan] - height * (risen - mean)
        moment += series[VALUES, scan] * scan
    fit.trend, fit.noise = 12 * moment * moment / (scans * (scans * scans - 1.0)), _slow_noise(series, scans)

    noise, correlation = _correlation(series, scans, 1)
    stiffness = correlation / (1 - correlation) ** 2
    fit.gain = -1.0
    _best_of_width(fit, series, scans, 0, stiffness)
    rival = _ramp(series, scans, begin, end, stiffness)[0]
    if begin < end and fit.gain < rival - SHARP_PREFERENCE_VARIANCES * noise:
        fit.gain, fit.height, fit.begin, fit.end = gain, height, begin, end
    else:
        whitened = fit.gain
        fit.gain, fit.height = _ramp(series, scans, fit.begin, fit.end, 0.0)
        fit.noise = min(fit.noise, 2 * noise * fit.gain / max(whitened, 1e-300))


@helper
def fit_pulse(fit: Any, series: Table, scans: int, longest: int) -> None:
    """The best pulse that has come back within `longest` scans. Its gain is 0 if there is none."""
    fit.gain, span = 0.0, min(max(longest // 16, 1), scans)
    for sign in (1.0, -1.0):
        cut, begin, end, inside, outside = 0.0, 0, 0, 0.0, 0.0
        for scan in range(0, scans - span + 1, 1 + span // 4):
            cut = max(cut, sign * (series[SUMS, scan + span] - series[SUMS, scan]) / (2 * span))
        for _ in range(3):
            best, least, lowest_at, earlier = 0.0, 0.0, 0, (begin, end)
            for scan in range(1, scans + 1):
                above = sign * series[SUMS, scan] - cut * scan
                if above < least:
                    least, lowest_at = above, scan
                if above - least > best:
                    best, begin, end = above - least, lowest_at, scan
            if (begin, end) == earlier or end - begin == scans:
                break
            summed = series[SUMS, end] - series[SUMS, begin]
            inside, outside = summed / (end - begin), -summed / (scans - end + begin)
            cut = sign * (inside + outside) / 2
        if 0 < begin < end <= min(begin + longest, scans - 1 - span // 2):
            before, after = series[SUMS, begin] / begin, -series[SUMS, end] / (scans - end)
            gain = inside * (inside - outside) * (end - begin)
            if abs(after - before) < RETURNED_SHARE * abs(inside - before) and gain > fit.gain:
                fit.gain, fit.height, fit.begin, fit.end = gain, inside - outside, begin, end
    if fit.gain > 0:
        outside = -fit.height * (fit.end - fit.begin) / scans
        for scan in range(scans):
            series[RESIDUALS, scan] = (
                series[VALUES, scan] - outside - fit.height * (fit.begin <= scan < fit.end)
            )
        fit.noise = _correlation(series, scans, 1)[0]
