"""Other detectors, each used as its best user would: on an ideally cropped coil, with tuned settings.

The crop uses the simulator's truth, which no real user has: only the pixels that never leave the strip, none
that is dead or stuck, and no scan of floor, standstill or loss. Other gaps are bridged along the coil.
ruptures and skchange see the whole coil at once, as the means of some zones across it, after a running median
where that helps.
"""

import functools
import importlib.util
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from coilscan.kernels import segment
from coilscan.kernels.assessment import Reference, Scoring, consensus, summarise
from coilscan.simulators import SimulatedCoil
from coilscan.simulators.scene import TONGUE_SCANS

ZONES = 16
MEDIAN_SCANS = 15
STUCK_AFTER_SCANS = 50
SHORTEST_SEGMENT_SCANS = 150


class Crop:
    """A coil as its best user would prepare it, in units of `unit_c`: settings then suit any temperature."""

    def __init__(self, coil: SimulatedCoil, unit_c: float) -> None:
        self.reference = Reference(consensus(coil.marks), Scoring())
        self._zones: dict[int, NDArray[np.float64]] = {}
        self.wet = bool(coil.strengths["drops"] or coil.strengths["steam"])
        head, tail = coil.body
        tongue = TONGUE_SCANS if head else 0
        scans = np.arange(head + tongue, tail - tongue)
        start, stop = coil.standstill or (0, 0)
        self._scans = scans[~coil.lost[scans] & ((scans < start) | (scans >= stop))]
        image = coil.image[self._scans]
        margin = coil.strengths["mixed_pixels"] / 2
        left, right = coil.borders[self._scans].T
        centres = np.arange(image.shape[1]) + 0.5
        on_strip = (centres > left.max() + margin) & (centres < right.min() - margin)
        alive = np.isfinite(image).any(axis=0)
        if coil.strengths["dead_pixels"] or coil.strengths["stuck_pixels"]:
            alive = np.ptp(image[-STUCK_AFTER_SCANS:], axis=0) > 0
        self.pixels = np.ascontiguousarray(image[:, on_strip & alive] / unit_c)
        for column in np.flatnonzero(np.isnan(self.pixels).any(axis=0)):
            pixel = self.pixels[:, column]
            read = ~np.isnan(pixel)
            pixel[:] = np.interp(self._scans, self._scans[read], pixel[read])

    def zones(self, median: int) -> NDArray[np.float64]:
        """The zones' means, after a running median over that many scans."""
        if median not in self._zones:
            means = zone_means(self.pixels)
            self._zones[median] = np.column_stack([median_filter(zone, median) for zone in means.T])
        return self._zones[median]

    def ssr(self, found: Iterable[int]) -> float:
        """The score of edges given as rows of the crop."""
        return self.reference.assess([int(self._scans[row]) for row in found]).ssr


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    detect: Callable[..., Iterable[int]]
    grid: dict[str, Sequence[Any]]
    presets_only: bool = False
    """Too slow to tune for every scenario."""

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None

    def tune(self, crops: Sequence[Crop]) -> dict[str, Any]:
        """The grid's best settings on these coils."""
        grid = [
            dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())
        ]
        return max(grid, key=lambda settings: summarise([self.ssr(crop, settings) for crop in crops]))

    def ssr(self, crop: Crop, settings: dict[str, Any]) -> float:
        return crop.ssr(self.detect(crop, **settings))


def _paper(crop: Crop, length: int, threshold: float) -> Iterable[int]:
    return list(segment(crop.pixels, length=length, threshold=threshold, clean=False))


def _ruptures(crop: Crop, penalty: float) -> Iterable[int]:
    return ruptures_edges(crop.zones(MEDIAN_SCANS if crop.wet else 1), penalty)


def _skchange(crop: Crop, median: int, bandwidth: int, penalty: float) -> Iterable[int]:
    return list(skchange_detector(crop.zones(median), bandwidth, penalty).predict(crop.zones(median)))


def zone_means(image: NDArray[Any]) -> NDArray[np.float64]:
    """(scans, at most 16). One product with a matrix is the quickest way that numpy has."""
    width = image.shape[1]
    zones = min(ZONES, width)
    members = (np.arange(width) * zones // width)[:, None] == np.arange(zones)
    means: NDArray[Any] = image @ (members / members.sum(axis=0)).astype(np.float32)
    return means.astype(np.float64)


def ruptures_edges(zones: NDArray[np.float64], penalty: float) -> list[int]:
    """Its quickest search for a change of mean, the compiled KernelCPD. `penalty` is for each zone."""
    from ruptures import KernelCPD

    model = KernelCPD("linear", min_size=SHORTEST_SEGMENT_SCANS).fit(zones - zones.mean(axis=0))
    return list(model.predict(pen=penalty * zones.shape[1])[:-1])


def skchange_detector(zones: NDArray[np.float64], bandwidth: int, penalty: float) -> Any:
    """A moving window over the squared change of mean. `penalty` is for each zone."""
    from skchange.detectors import MovingWindow

    model = MovingWindow(_squared_cusum()(), bandwidth=bandwidth, penalty=penalty * zones.shape[1])
    return model.fit(zones)


@functools.cache
def _squared_cusum() -> type:
    """skchange's plain CUSUM finds narrow changes less well than its L2 cost, which takes far longer.
    The CUSUM's square is that same cost at the CUSUM's speed."""
    from skchange.interval_scorers import CUSUM

    class SquaredCusum(CUSUM):  # type: ignore[misc]
        def evaluate(self, cache: Any, interval_specs: Any) -> Any:
            scores = super().evaluate(cache, interval_specs)
            return np.square(scores, out=scores)

    return SquaredCusum


PEERS = (
    Peer(
        "the paper's method",
        "coilscan.kernels",
        _paper,
        {"length": (121, 161, 221, 301), "threshold": (0.45, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2)},
        presets_only=True,
    ),
    Peer(
        "ruptures KernelCPD",
        "ruptures",
        _ruptures,
        {"penalty": (200, 300, 450, 650, 950)},
        presets_only=True,
    ),
    Peer(
        "skchange MovingWindow",
        "skchange",
        _skchange,
        {
            "median": (1, MEDIAN_SCANS),
            "bandwidth": (40, 60, 80, 110, 160),
            "penalty": (5, 10, 20, 35, 60, 100, 170, 300),
        },
    ),
)
