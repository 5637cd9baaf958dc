"""A stored coil through the detector, as the live line would put it through."""

from dataclasses import asdict, dataclass
from typing import Any

from coilscan.kernels import Segmenter
from coilscan.kernels.events import Edge
from coilscan.kernels.settings import Settings
from coilscan.stream.store.coil import Coil


@dataclass(frozen=True)
class Detection:
    edges: list[Edge]
    length: int
    """Like the edges' positions and the gaps: in scans, or in steps where `step` is set."""
    gaps: list[tuple[int, int]]


def sample_keywords(coil: Coil) -> dict[str, Any]:
    """What the detector needs to know about a coil's samples."""
    return {key: getattr(coil, key) for key in ("scale", "offset", "no_reading", "clip", "places")}


def detect(coil: Coil, settings: Settings) -> Detection:
    scans, width = coil.samples.shape
    segmenter = Segmenter(width, **sample_keywords(coil), **asdict(settings))
    events: list[Any] = []
    gaps, start = [], 0
    for stop, lost in [*sorted(coil.gaps), (scans, 0)]:
        if start < stop:
            distance = None if coil.distance is None else coil.distance[start:stop]
            events += segmenter.push(coil.samples[start:stop], distance)
        if lost:
            before = segmenter.count
            events += segmenter.skip(lost)
            gaps.append((before, segmenter.count - before))
        start = stop + lost
    events += segmenter.finish()
    return Detection([event for event in events if isinstance(event, Edge)], segmenter.count, gaps)
