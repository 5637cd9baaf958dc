"""The figures of one scan, over a zone of the strip's width.

A scanner's pixels need not be equally wide on the strip, so each weighs its own width. `geometry` holds where
each pixel starts and ends and its width, all in mean pixels, and the start again in the strip's own unit.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.simd import (
    LANES,
    add_product,
    between,
    cast,
    highest,
    load,
    lowest,
    padded,
    total,
    where,
)

START, END, WIDTH, OFF_CENTRE = range(4)
ZONES = 6
"""Each third of the strip, in halves."""

Table = NDArray[Any]


def pixel_geometry(width: int, places: ArrayLike | None, unit: float = 1.0) -> NDArray[np.float32]:
    """`unit` is the length of one unit of `places`, or of a pixel if there are none."""
    geometry, pitch = padded(4, width + 1, np.float32), np.float64(unit)
    if places is None or width == 1:
        geometry[WIDTH, :width] = 1
    else:
        centres = np.asarray(places, np.float64)
        if centres.shape != (width,) or not (np.isfinite(centres).all() and (np.diff(centres) > 0).all()):
            raise ValueError(f"places must be {width} ascending numbers, one for each pixel")
        geometry[WIDTH, :width] = np.gradient(centres) * ((width - 1) / (centres[-1] - centres[0]))
        pitch *= (centres[-1] - centres[0]) / (width - 1)
    geometry[END] = geometry[WIDTH].cumsum(dtype=np.float64)
    geometry[START, 1:] = geometry[END, :-1]
    geometry[OFF_CENTRE] = (geometry[START] - geometry[START, width] / 2) * pitch
    return geometry


@helper
def _first_pixel_from(geometry: Table, left: int, right: int, share: float) -> int:
    """The first pixel whose centre lies at or beyond this share of the strip's width."""
    place = geometry[START, left] + share * (geometry[START, right] - geometry[START, left])
    while left < right:
        middle = (left + right) // 2
        if geometry[START, middle] + geometry[WIDTH, middle] / 2 < place:
            left = middle + 1
        else:
            right = middle
    return left


@helper
def pixels_of(geometry: Table, left: int, right: int, start: float, stop: float) -> tuple[int, int]:
    """The pixels of a zone, given as shares of the strip's width. There is always at least one."""
    first = min(_first_pixel_from(geometry, left, right, start), right - 1)
    return first, max(_first_pixel_from(geometry, left, right, stop), first + 1)


@helper(inline=True)
def load_span(rows: Table, row: int, column: int, first: int, stop: int) -> Any:
    """The lanes from `column` on, with NaN outside [first, stop). Only the two ends of a span need a mask."""
    samples = load(rows, row, column)
    if column < first or column + LANES > stop:
        return where(between(column, first, stop), samples, math.nan)
    return samples


@helper(inline=True)
def _or_zero(values: Any, samples: Any) -> Any:
    """Zero where there is no reading. Adding zeros is quicker than choosing between two sums."""
    return where(samples == samples, values, 0.0)


@helper(inline=True)
def _sum_and_area(geometry: Table, rows: Table, row: int, first: int, stop: int) -> tuple[Any, Any]:
    sums = areas = cast(0.0, rows)
    for column in range(first & -LANES, stop, LANES):
        samples, widths = load_span(rows, row, column, first, stop), load(geometry, WIDTH, column)
        sums = add_product(sums, _or_zero(samples, samples), widths)
        areas += _or_zero(widths, samples)
    return total(sums), total(areas)


@helper
def _measure_about(
    figures: Any, geometry: Table, rows: Table, row: int, first: int, stop: int, band: float
) -> None:
    """`figures` comes with its area and a rough mean. This pass also finds what float32 lost in that."""
    rest = squares = far = cast(0.0, rows)
    low, high, rough_mean = cast(math.inf, rows), cast(-math.inf, rows), np.float32(figures.mean)
    for column in range(first & -LANES, stop, LANES):
        samples, widths = load_span(rows, row, column, first, stop), load(geometry, WIDTH, column)
        low, high, apart = min(low, samples), max(high, samples), samples - rough_mean
        far += where(abs(apart) > band, widths, 0.0)
        apart = _or_zero(apart, apart)
        rest, squares = add_product(rest, apart, widths), add_product(squares, apart * apart, widths)
    share = 1.0 / figures.area
    error = total(rest) * share
    figures.mean, figures.variance = rough_mean + error, max(total(squares) * share - error * error, 0.0)
    figures.uniformity = max(1 - total(far) / figures.area, 0.0)
    figures.minimum, figures.maximum = lowest(low), highest(high)


@helper
def measure(figures: Any, geometry: Table, rows: Table, row: int, first: int, stop: int, band: float) -> None:
    """Set `figures` from the readings in rows[row, first:stop]. With none, its area is 0 and its mean NaN."""
    summed, area = _sum_and_area(geometry, rows, row, first, stop)
    figures.area, figures.mean = area, summed / area
    _measure_about(figures, geometry, rows, row, first, stop, band)


@helper
def off_centre(geometry: Table, width: int, border: float) -> Any:
    """How far a border, in fractions of a pixel, lies from the middle of the view."""
    pixel = int(min(border, width - 1)) if border > 0 else 0
    start = np.float64(geometry[OFF_CENTRE, pixel])
    return start + (border - pixel) * (geometry[OFF_CENTRE, pixel + 1] - start)


@helper(inline=True)
def measure_strip(
    scan: Any, limits: Table, geometry: Table, rows: Table, row: int, band: float, means: Table
) -> None:
    """As `measure`, and the wedge, the crown and each zone's mean. `limits` keeps the zones' first pixels."""
    if limits[0] != scan.left or limits[ZONES] != scan.right:
        for zone in range(ZONES):
            limits[zone] = _first_pixel_from(geometry, scan.left, scan.right, zone / ZONES)
        limits[ZONES] = scan.right
    operator_side = middle = motor_side = third_sum = third_area = strip_sum = strip_area = 0.0
    for zone in range(ZONES):
        summed, area = _sum_and_area(geometry, rows, row, limits[zone], limits[zone + 1])
        means[zone] = summed / area
        third_sum, third_area = third_sum + summed, third_area + area
        if zone % 2:
            operator_side, middle, motor_side = middle, motor_side, third_sum / third_area
            strip_sum, strip_area = strip_sum + third_sum, strip_area + third_area
            third_sum = third_area = 0.0
    wide = scan.right - scan.left >= 3
    scan.wedge = operator_side - motor_side if wide else math.nan
    scan.crown = middle - (operator_side + motor_side) / 2 if wide else math.nan
    scan.area, scan.mean = strip_area, strip_sum / strip_area
    _measure_about(scan, geometry, rows, row, scan.left, scan.right, band)


FIGURE_FIELDS = [
    (name, np.float64) for name in ("area", "mean", "variance", "uniformity", "minimum", "maximum")
]
"""The fields of a record that `measure` sets."""
