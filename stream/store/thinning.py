"""A thermal map made small enough to display, without losing what an engineer looks for.

Averaging would fade a hot spot, and taking every n-th scan would miss it. Here two neighbouring cells share
the readings that they cover: the warmer one shows their highest, the other their lowest. So both extremes
survive, at most one cell from their place.
"""

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.store.coil import Coil

Map = NDArray[np.floating]
_BLOCK_SAMPLES = 2**18


def keep_extremes(values: Map, factor: int, axis: int = 0) -> Map:
    """One cell for every `factor` along an axis, in whole pairs of cells. NaN where a pair has no reading."""
    if factor <= 1:
        return values
    values = np.moveaxis(values, axis, 0)
    if short := -len(values) % (2 * factor):
        whole = len(values) + short - 2 * factor  # only the rest is copied
        parts = values[:whole], np.concatenate([values[whole:], np.repeat(values[-1:], short, axis=0)])
        cells = np.concatenate([keep_extremes(part, factor) for part in parts if len(part)])
        return np.moveaxis(cells, 0, axis)
    pairs = values.reshape(-1, 2, factor, *values.shape[1:])
    lows, highs = np.fmin.reduce(pairs, axis=2), np.fmax.reduce(pairs, axis=2)
    low, high = np.fmin(lows[:, 0], lows[:, 1]), np.fmax(highs[:, 0], highs[:, 1])
    falls = lows[:, 0] - lows[:, 1] > highs[:, 1] - highs[:, 0]
    cells = np.stack([np.where(falls, high, low), np.where(falls, low, high)], axis=1)
    return np.moveaxis(cells.reshape(-1, *values.shape[1:]), 0, axis)


def factor_for(count: int, most_cells: int) -> int:
    """The least factor at which `count` readings fit."""
    return 1 if count <= most_cells else -(-count // max(most_cells // 2 * 2, 2))


def reduce_coil(coil: Coil, most_scans: int, most_pixels: int) -> tuple[Map, int, int]:
    """The coil in °C, and how many scans and how many pixels one cell covers. Reads it piece by piece."""
    scans, pixels = coil.samples.shape
    along, across = factor_for(scans, most_scans), factor_for(pixels, most_pixels)
    step = 2 * along * max(_BLOCK_SAMPLES // (2 * along * pixels), 1)
    blocks = (keep_extremes(coil.celsius(start, start + step), along) for start in range(0, scans, step))
    return np.concatenate([keep_extremes(block, across, axis=1) for block in blocks]), along, across


def colour_range(celsius: Map) -> tuple[float, float]:
    """The temperatures that a colour scale should span: the strip's, without the cold floor beside it."""
    readings = celsius[np.isfinite(celsius)]
    if not readings.size:
        return 0.0, 1.0
    readings = readings[:: readings.size // 200_000 * 2 + 1]
    floor, strip = np.percentile(readings, [1, 90])
    middle, apart = (floor + strip) / 2, strip - floor
    # Few readings lie between a floor and a strip, and the floor is far colder.
    if (
        celsius.shape[-1] > 8
        and apart > 0.3 * abs(strip)
        and np.mean(abs(readings - middle) < apart / 8) < 0.05
    ):
        readings = readings[readings > middle + apart / 8]
        low, high = np.percentile(readings, [2, 99.9])
    else:
        low, high = np.percentile(readings, [0.1, 99.9])
    margin = 0 if high - low > 1e-9 * abs(high) else max(0.5, 1e-6 * abs(high))
    return float(low - margin), float(high + margin)
