"""A stored coil through the detector, as the live line would put it through."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coilscan.kernels import Segmenter
from coilscan.kernels.events import Edge
from coilscan.kernels.settings import Settings
from coilscan.stream.store.coil import Coil
from coilscan.stream.wire.messages import SAMPLE_KEYS


@dataclass(frozen=True)
class Detection:
    """Positions count scans, or steps where `step` is set."""

    edges: list[Edge]
    length: int
    gaps: list[tuple[int, int]]
    changes: list[int]


def sample_keywords(coil: Coil) -> dict[str, Any]:
    """What the detector needs to know about a coil's samples."""
    return {key: getattr(coil, key) for key in SAMPLE_KEYS}


def with_gaps_blank(coil: Coil) -> NDArray[Any]:
    """The samples, for a caller that cannot skip: lost rows of whole numbers may hold plain zeros."""
    if not coil.gaps:
        return coil.samples
    samples = coil.samples.astype(np.result_type(coil.samples.dtype, np.float32))
    for start, count in coil.gaps:
        samples[start : start + count] = np.nan
    return samples


def detect(coil: Coil, settings: Settings) -> Detection:
    scans, width = coil.samples.shape
    segmenter = Segmenter(width, **sample_keywords(coil), **asdict(settings))
    events: list[Any] = []
    gaps: list[tuple[int, int]] = []
    changes, start = [], 0

    def push(start: int, stop: int) -> list[Edge]:
        return segmenter.push(
            coil.samples[start:stop], None if coil.distance is None else coil.distance[start:stop]
        )

    # Where the feeding pauses: (scan, how many are lost from there), with 0 for a change.
    pauses = sorted([*coil.gaps, *((scan, 0) for scan in coil.changes if scan <= scans)])
    for stop, lost in [*pauses, (scans, None)]:
        if start < stop and settings.step and gaps and sum(coil.gaps[len(gaps) - 1]) == start:
            # How many steps a gap covers shows only in the distance of the scan after it.
            events += push(start, start + 1)
            gaps[-1], start = (gaps[-1][0], segmenter.count - gaps[-1][0]), start + 1
        if start < stop:
            events += push(start, stop)
        if lost:
            before = segmenter.count
            events += segmenter.skip(lost)
            gaps.append((before, segmenter.count - before))
        elif lost == 0:
            changes.append(segmenter.count if settings.step else stop)
        start = max(start, stop + (lost or 0))
    events += segmenter.finish()
    return Detection([event for event in events if isinstance(event, Edge)], segmenter.count, gaps, changes)
