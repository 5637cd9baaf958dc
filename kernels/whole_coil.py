"""Segments whole coils, with the same steps as a live line.

`segment` is a `Segmenter` that is given the coil in one batch, or only its last steps if nothing is to be
cleaned. `sweep` runs the steps in another order, so that settings can share them: it cleans the whole coil
once, takes out its spots and projects it once for each length, and picks for each threshold.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coilscan.kernels.cleaning.cleaner import Cleaner, look_ahead, missing_scans
from coilscan.kernels.cleaning.repeats import FrozenWatch
from coilscan.kernels.counter_jumps import CounterJumps
from coilscan.kernels.description.binning import bin_scans
from coilscan.kernels.description.chains import LEAST_REPEATS, best_chain
from coilscan.kernels.description.waves import LEAST_SCANS, find_waves
from coilscan.kernels.detectors.protocol import CleanStrip
from coilscan.kernels.detectors.search import SpotFinder, make_detector
from coilscan.kernels.jit.compile import frozen
from coilscan.kernels.jit.records import Table, ring_size
from coilscan.kernels.jit.simd import padded
from coilscan.kernels.operators import ALGORITHMS
from coilscan.kernels.samples import Scanner, distances, real_array
from coilscan.kernels.segmenter import Segmenter
from coilscan.kernels.settings import Settings


def _coil(image: ArrayLike) -> Table:
    scans = real_array(image, "image")
    scans = scans[:, np.newaxis] if scans.ndim == 1 else scans
    if scans.ndim != 2 or scans.shape[1] == 0:
        raise ValueError(f"image must be (scans, pixels) with at least one pixel, or 1-D, not {scans.shape}")
    return scans


def segment(image: ArrayLike, *, distance: ArrayLike | None = None, **keywords: Any) -> list[int]:
    """The sorted positions of a coil's edges.

    `image` is (scans, pixels), or 1-D for one pixel, of any real type. `distance` is each scan's metres from
    the head. The other keywords are those of `Segmenter`.
    """
    scans = _coil(image)
    segmenter = Segmenter(scans.shape[1], **keywords)
    settings = segmenter.settings
    if settings.reads_pixels and distance is None and settings.step is None:
        return next(CleanCoil(scans, None, segmenter.scanner, settings, False).edges([settings]))
    return [edge.position for edge in segmenter.push(frozen(scans), distance) + segmenter.finish()]


def sweep(
    image: ArrayLike, settings: Iterable[Settings], *, distance: ArrayLike | None = None, **scanner: Any
) -> list[list[int]]:
    """What `segment` gives for each of the settings. The keywords say what the samples mean."""
    scans, chosen = _coil(image), list(settings)
    source = Scanner(scans.shape[1], **scanner)
    metres = None if distance is None else distances(distance, len(scans))
    cleanings: dict[Any, dict[Any, list[int]]] = {}
    for index, one in enumerate(chosen):
        source.check(one)
        operators = cleanings.setdefault((one.step, one.clean, one.borders, look_ahead(one)), {})
        operators.setdefault((one.algorithm, one.window, one.reads_pixels), []).append(index)
    found: dict[int, list[int]] = {}
    for operators in cleanings.values():
        first = chosen[next(iter(operators.values()))[0]]
        coil = CleanCoil(
            scans, metres, source, first, metres is not None or not all(key[2] for key in operators)
        )
        for indices in operators.values():
            found.update(zip(indices, coil.edges([chosen[index] for index in indices]), strict=True))
    return [found[index] for index in range(len(chosen))]


class CleanCoil:
    """A coil's zones in rings that hold all of it."""

    def __init__(
        self, scans: Table, metres: Table | None, scanner: Scanner, settings: Settings, zoned: bool = True
    ) -> None:
        """Operators that read pixels need no zones, unless there are distances to show a standstill."""
        unbinned = scans, scanner.no_reading
        if settings.step is not None:
            scans, metres = bin_scans(
                FrozenWatch(scanner.width).blank(scans), metres, settings.step, scanner.no_reading
            )
            scanner = dataclasses.replace(scanner, no_reading=None)
        elif metres is not None:
            metres = CounterJumps().mend(metres)
        self._scans, self._scanner, self.count = scans, scanner, len(scans)
        self._ring = ring_size(len(scans) + 2 * look_ahead(settings) + 1)
        cleaner = self._cleaner = Cleaner(scanner, settings, self._ring if zoned else 1)
        if settings.step is not None:
            cleaner.gauge(*unbinned)
        if zoned:
            cleaner.clean(scans, 0, len(scans), metres, False)
            cleaner.clean(missing_scans(cleaner.delay, scanner.width), 0, cleaner.delay, None, False)

    def strip(self, settings: Settings) -> CleanStrip:
        """The whole strip, less its spots, as a detector is given it."""
        cleaner = self._cleaner
        zones = padded(len(cleaner.zones), cleaner.zones.shape[1], np.float32)
        zones[:] = cleaner.zones
        strip = CleanStrip.of(self._scanner, settings, cleaner, zones)
        if settings.clean:
            SpotFinder(strip, settings).advance(self.count, True, False)
        return strip

    def edges(self, settings: list[Settings]) -> Iterator[list[int]]:
        """The positions for each of some settings that differ only after the operator."""
        first, projection = settings[0], None
        strip = self.strip(first)
        pixels = self._scans[:, slice(*first.borders or (None,))]
        if first.algorithm == "merge":
            from coilscan.kernels.operators.merge import sweep_merge

            read = pixels if first.reads_pixels else strip.operator_input(first, 0, self.count)
            no_reading = self._scanner.no_reading if first.reads_pixels else None
            yield from (
                edges.tolist() for edges in sweep_merge(read, map(strip.merging, settings), no_reading)
            )
            return
        for one in settings:
            if one.is_learned or one.algorithm not in ALGORITHMS:
                detector = make_detector(strip, one)
            else:
                from coilscan.kernels.detectors.peaks import ThresholdDetector

                if projection is None:
                    read = pixels if one.reads_pixels else strip.operator_input(one, 0, self.count)
                    operator = strip.make_operator(one, read.dtype if one.reads_pixels else None)
                    projection = operator.advance(read, np.full(self._ring, math.nan))
                detector = ThresholdDetector(strip, one, projection)
            yield [finding.position for finding in detector.advance(self.count, True)]


def warm_up() -> None:
    """Compile, or load from the cache, all that a live line needs with the box-car."""
    for dtype in np.uint8, np.uint16, np.float32, np.float64:
        for settings in {}, {"threshold": 1.0}, {"threshold": 1.0, "clean": False}, {"step": 1.0}:
            segmenter = Segmenter(1, **settings)  # type: ignore[arg-type]
            segmenter.feed(np.zeros((2, 1), dtype), [0.0, 1.0])
            segmenter.close()
    find_waves(np.arange(LEAST_SCANS), np.zeros((LEAST_SCANS, 1)))
    best_chain(np.arange(LEAST_REPEATS), 1.0)
