"""The running sums of the current segment.

Whether a segment's distance is known throughout shows only at its end, so there are two tallies: one in which
every scan weighs 1, and one in which it weighs the metres that it covers.

The cross profile is summed pixel by pixel for as long as the strip's span stays the same, which vectorises.
When the span moves, those sums are folded into the profile's fixed points, which follow the borders.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coilscan.kernels.description.scan_figures import END, START, Table
from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.simd import LANES, add_product, cast, count, load, store, total, where

PROFILE_POINTS = 30
BY_SCANS, BY_METRES = 0, 1

_MOMENTS = "length", "outside", "area", "uniform", "mean", "scatter", "minimum", "maximum"
TALLY = np.dtype(
    [(name, np.float64) for name in _MOMENTS]
    + [(name, np.float64, PROFILE_POINTS) for name in ("profile_sum", "profile_area")]
    + [("weight", np.float64), ("left", np.int64), ("right", np.int64)]
)
"""`weight` is that of the scans that are not yet folded."""
EMPTY_TALLIES = np.zeros(2, TALLY)
EMPTY_TALLIES["minimum"], EMPTY_TALLIES["maximum"] = math.inf, -math.inf
TALLY_NUMBERS = struct.Struct(f"{len(_MOMENTS) + 2 * PROFILE_POINTS + 1}d2q")
"""Reads a tally as plain numbers, many times as fast as numpy reads its fields."""


@helper
def fold_profile(tally: Any, geometry: Table, columns: Table, row: int) -> None:
    """Move each pixel's sum (columns[row]) and missing weight (the next row) to the points it overlaps."""
    first, origin = tally.left & -LANES, np.float64(geometry[START, tally.left])
    pitch = (geometry[START, tally.right] - origin) / PROFILE_POINTS
    for point in range(PROFILE_POINTS if tally.weight else 0):
        sums = areas = cast(0.0, columns)
        start, end = origin + point * pitch, min(origin + (point + 1) * pitch, geometry[START, tally.right])
        for column in range(first, tally.right, LANES):
            starts, ends = load(geometry, START, column), load(geometry, END, column)
            overlaps = max(min(cast(ends, columns), end) - max(cast(starts, columns), start), 0.0)
            sums = add_product(sums, overlaps, load(columns, row, column))
            areas = add_product(areas, overlaps, cast(tally.weight, columns) - load(columns, row + 1, column))
            first = column
            if geometry[END, column + LANES - 1] >= end:
                break
        tally.profile_sum[point] += total(sums)
        tally.profile_area[point] += total(areas)
    tally.weight = 0.0
    for column in range(tally.left & -LANES, tally.right, LANES):
        store(columns, row, column, cast(0.0, columns))
        store(columns, row + 1, column, cast(0.0, columns))


@helper(inline=True)
def add_scan(
    tally: Any,
    geometry: Table,
    columns: Table,
    row: int,
    rows: Table,
    slot: int,
    scan: Any,
    weight: float,
    seen: bool,
) -> None:
    """The readings of a scan that was not wholly seen count in the figures, but its length does not."""
    if scan.left != tally.left or scan.right != tally.right:
        fold_profile(tally, geometry, columns, row)
        tally.left, tally.right = scan.left, scan.right
    for column in range(scan.left & -LANES, scan.right, LANES):
        samples = load(rows, slot, column)
        if count(samples != samples):
            missing = cast(cast(samples != samples, rows), columns)
            store(columns, row + 1, column, add_product(load(columns, row + 1, column), missing, weight))
            samples = where(samples == samples, samples, 0.0)
        store(columns, row, column, add_product(load(columns, row, column), cast(samples, columns), weight))
    tally.weight += weight
    tally.minimum, tally.maximum = min(tally.minimum, scan.minimum), max(tally.maximum, scan.maximum)
    if weight > 0:
        # Welford's update: a sum of squares would cancel, and could go negative.
        area, apart = weight * scan.area, scan.mean - tally.mean
        share = area / (tally.area + area)
        tally.mean += share * apart
        tally.scatter += area * scan.variance + apart * apart * share * tally.area
        tally.area += area
        tally.uniform += area * scan.uniformity
        tally.length += weight if seen else 0.0
        tally.outside += weight if seen and scan.outside else 0.0


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


class Moments(NamedTuple):
    """The sums of a tally that are kept when its segment ends."""

    length: float = 0.0
    outside: float = 0.0
    area: float = 0.0
    uniform: float = 0.0
    mean: float = 0.0
    scatter: float = 0.0
    """Weighted squared distances from the mean."""
    minimum: float = math.inf
    maximum: float = -math.inf
    unseen: float = 0.0
    """The length that is not part of `length`."""

    @classmethod
    def of(cls, tally: Sequence[float], unseen: float) -> "Moments":
        return cls._make((*tally[: len(_MOMENTS)], unseen))

    def pooled(self, other: "Moments") -> "Moments":
        area = self.area + other.area
        share = other.area / area if area else 0.0
        apart = other.mean - self.mean
        return Moments(
            self.length + other.length,
            self.outside + other.outside,
            area,
            self.uniform + other.uniform,
            self.mean + share * apart,
            self.scatter + other.scatter + apart * apart * share * self.area,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.unseen + other.unseen,
        )

    def shares(self, graded: bool) -> dict[str, Any]:
        if not (whole := self.length + self.unseen):
            return {}
        good = max(self.length - self.outside, 0.0)
        return {
            "seen": finite(self.length / whole),
            "within_limits": finite(good / whole) if graded else None,
        }

    def figures(self, graded: bool) -> dict[str, Any]:
        """The fields that a segment and a summary share."""
        if not self.area:
            return self.shares(graded)
        return self.shares(graded) | {
            "mean": finite(self.mean),
            "minimum": finite(self.minimum),
            "maximum": finite(self.maximum),
            "deviation": finite(math.sqrt(self.scatter / self.area)),
            "uniformity": finite(self.uniform / self.area),
        }


def profile_points(tally: Sequence[float]) -> Sequence[float]:
    """The sums of a folded tally's profile, and then their areas."""
    return tally[len(_MOMENTS) : len(_MOMENTS) + 2 * PROFILE_POINTS]


def profile_figures(points: Sequence[float], pixels: float) -> dict[str, Any]:
    """Profile, wedge and crown of a strip that is so many pixels wide."""
    sums, areas, third = points[:PROFILE_POINTS], points[PROFILE_POINTS:], PROFILE_POINTS // 3
    if not any(areas):
        return {}
    profile = [
        part / area if area and math.isfinite(part) else None for part, area in zip(sums, areas, strict=True)
    ]
    figures = {"profile": tuple(profile)}
    if pixels < 3:
        return figures
    operator_side, middle, motor_side = (
        sum(sums[first : first + third]) / (sum(areas[first : first + third]) or math.nan)
        for first in range(0, PROFILE_POINTS, third)
    )
    wedge, crown = operator_side - motor_side, middle - (operator_side + motor_side) / 2
    return figures | {"wedge": finite(wedge), "crown": finite(crown)}
