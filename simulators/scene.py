"""What lies under the scanner: the strip between its borders, and the floor beside it.

The view runs from 0 to 1. A pixel on a border collects radiation from both strip and floor, so it mixes their
fourth powers, not their temperatures. The image is painted in blocks that fit the cache.
"""

import numpy as np
from numpy.random import Generator

from coilscan.simulators.chance import Chance, Floats, Image, meander, smoothstep
from coilscan.simulators.motion import Motion
from coilscan.simulators.options import AMBIENT_C, SimOptions
from coilscan.simulators.strip import Strip

BLOCK_SAMPLES = 1 << 15
ZERO_C_IN_K = 273.15
TONGUE_SCANS = 4  # head and tail are rounded, not cut square
FLOOR_CHANGE_EVERY_SCANS = 1500


def find_borders(motion: Motion, strengths: dict[str, float], chance: Chance) -> Floats:
    """(scans, 2): the strip's two borders as shares of the view. They coincide where there is no strip."""
    along = motion.along
    centre = np.full(len(along), 0.5 + strengths["floor"] * chance.of("floor").uniform(-0.15, 0.15))
    half = np.full(len(along), (1 - strengths["floor"]) / 2)
    if strengths["wander"]:
        rng = chance.of("wander")
        sway = 0.6 * meander(rng, along, 1000, 10_000) + 0.05 * meander(rng, along, 40, 300)
        centre += strengths["wander"] * np.tanh(sway)
    if strengths["width_change"]:
        rng = chance.of("width")
        necking = smoothstep((along - rng.uniform(0, along[-1] + 1)) / rng.uniform(20, 300)) - 0.5
        swell = 0.5 * np.tanh(meander(rng, along, 1000, 8000))
        half *= 1 + strengths["width_change"] * (rng.choice([-1, 1]) * necking + swell) / 2
    head, tail = motion.body
    if head:
        scan = np.arange(len(along))
        half *= np.sqrt(np.clip(np.minimum(scan - head + 1, tail - scan) / TONGUE_SCANS, 0, 1))
    return np.column_stack([centre - half, centre + half])


def paint(
    strip: Strip,
    motion: Motion,
    borders: Floats,
    options: SimOptions,
    strengths: dict[str, float],
    chance: Chance,
) -> Image:
    """The true temperatures that each pixel of each scan sees."""
    scans, width = len(motion.along), options.width
    view = ((np.arange(width) + 0.5) / width).astype(np.float32)
    progress = strip.progress(motion.along)
    level, wedge = map(_column, strip.drift(motion.along))
    centre, half = _column(borders.mean(axis=1)), _column(np.diff(borders)[:, 0] / 2)
    fills_view = bool((borders == (0, 1)).all())
    spot = max(strengths["mixed_pixels"], 1e-3) / width
    roll_marks = _RollMarks(chance.of("roll"), motion.along, strengths["roll_marks"] * options.contrast)
    floor = _Floor(chance.of("warm floor"), scans, view, strengths["warm_floor"], options)

    image = np.empty((scans, width), np.float32)
    block = max(BLOCK_SAMPLES // width, 1)
    for start in range(0, scans, block):
        rows = slice(start, start + block)
        if fills_view:
            across = 2 * view[None] - 1
        else:
            offset = view - centre[rows]
            across = np.clip(offset / np.maximum(half[rows], 1e-6), -1, 1)
        steel = strip.temperatures(progress[rows], across)
        steel += level[rows] + wedge[rows] * across
        roll_marks.press(steel, rows, across)
        if motion.heat_lost[rows].any():  # the borders cool fastest
            steel -= (steel - AMBIENT_C) * _column(motion.heat_lost[rows]) * (0.9 + 0.1 * across**2)
        if not fills_view:
            covered = np.clip((half[rows] - np.abs(offset)) / spot + 0.5, 0, 1) * (half[rows] > 0)
            steel = _mix(steel, floor.temperatures(rows), covered)
        image[rows] = steel
    return image


class _RollMarks:
    """A flaw on a roll prints itself once a turn, hot or cold, on a band of the strip or all of it."""

    def __init__(self, rng: Generator, along: Floats, depth_c: float) -> None:
        period, length = rng.uniform(20, 120), rng.uniform(1, 3)
        self._marked = ((along + rng.uniform(0, period)) % period < length) & (depth_c > 0)
        self._depth_c = depth_c * (1 if rng.random() < 0.5 else -1)
        self._centre = rng.uniform(-0.7, 0.7)
        self._reach = 10.0 if rng.random() < 0.3 else rng.uniform(0.05, 0.4)

    def press(self, steel: Image, rows: slice, across: Image) -> None:
        marked = np.flatnonzero(self._marked[rows])
        if len(marked):
            places = np.broadcast_to(across, steel.shape)[marked]
            steel[marked] += self._depth_c * np.exp(-(((places - self._centre) / self._reach) ** 2))


class _Floor:
    """Uneven and cold, but for one side that warms and cools, both slowly and at once (a spray)."""

    def __init__(self, rng: Generator, scans: int, view: Image, warmth: float, options: SimOptions) -> None:
        self._cold = (AMBIENT_C + 1.5 * meander(rng, view.astype(float), 0.03, 0.5)).astype(np.float32)
        side = view if rng.random() < 0.5 else 1 - view
        self._side = smoothstep((side.astype(float) - 0.4) / 0.3).astype(np.float32)
        self._rise_c = np.zeros((scans, 1), np.float32)
        if warmth:
            scan = np.arange(scans, dtype=float)
            jumps = np.sort(rng.uniform(0, scans, rng.poisson(scans / FLOOR_CHANGE_EVERY_SCANS)))
            sudden = rng.uniform(-1, 1, len(jumps) + 1)[np.searchsorted(jumps, scan)]
            share = 0.75 + 0.1 * sudden + 0.15 * np.tanh(meander(rng, scan, 1000, 10_000))
            self._rise_c = _column(warmth * (sum(options.temperatures) / 2 - AMBIENT_C) * share)

    def temperatures(self, rows: slice) -> Image:
        return self._cold + self._rise_c[rows] * self._side


def _mix(steel: Image, floor: Image, covered: Image) -> Image:
    seen = np.where(covered > 0, steel, floor)
    mixed = np.flatnonzero((covered > 0) & (covered < 1))
    hot, cold = ((part.take(mixed) + ZERO_C_IN_K) ** 4 for part in (steel, floor))
    seen.put(mixed, (cold + covered.take(mixed) * (hot - cold)) ** 0.25 - ZERO_C_IN_K)
    return seen


def _column(values: Floats) -> Image:
    return values.astype(np.float32)[:, None]
