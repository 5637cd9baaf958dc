"""Finds what shows only over a long stretch: a coil's repeating marks, and its profile along the length.

The compiled step logs a few numbers for each seen scan. A full log is searched for waves, shrunk to a few
points for the profile, and begun again. So memory is bounded for a coil of any length.
"""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coilscan.kernels.description.chains import LEAST_REPEATS
from coilscan.kernels.description.drop_trains import find_drop_trains
from coilscan.kernels.description.events import Periodic
from coilscan.kernels.description.rolls import Roll, roll_for
from coilscan.kernels.description.scan_figures import ZONES
from coilscan.kernels.description.scan_record import fields
from coilscan.kernels.description.spot_trains import Repeat, find_trains, merge_repeats
from coilscan.kernels.description.statistics import finite
from coilscan.kernels.description.track import Place, Ruler
from coilscan.kernels.description.waves import find_waves
from coilscan.kernels.events import Spot

LOG = np.dtype(
    [
        *fields(whole="position", real="distance"),
        ("estimated", np.int32),
        ("mean", np.float32),
        ("drop_zones", np.uint32),
        ("drop_depth", np.float32),
        ("zones", np.float32, (ZONES,)),
    ]
)
LOG_SCANS = 16_384
SPOTS_KEPT = 2048
POINTS_KEPT = 1000
PROFILE_POINTS = 100
ECHO_SHARE = 0.5
"""Spots also show in the spectrum. Beside a train of spots, a wave must reach this share of their depth."""
TROUGH_AMPLITUDES = 8
"""With noise, a wave's troughs pass for drops. A train of drops beside a wave must be so much deeper."""

Table = NDArray[Any]


class Lengthwise:
    def __init__(self, ruler: Ruler, rolls: Mapping[str, Roll], idle: bool) -> None:
        """If `idle`, it gives no marks and no profile."""
        self.log = np.empty(LOG_SCANS, LOG)
        self._ruler, self._rolls, self._idle = ruler, rolls, idle
        self._spots: collections.deque[tuple[Place, float, tuple[float, float]]]
        self._spots = collections.deque(maxlen=SPOTS_KEPT)
        self.forget()

    def forget(self) -> None:
        self._spots.clear()
        self._earlier: dict[bool, list[Repeat]] = {False: [], True: []}
        """The findings of full logs, by whether they are in metres."""
        self._points = np.empty((4, 0))
        """Position, metres, mean and scans of groups of scans."""

    def add_spot(self, spot: Spot, start: Place, stop: Place) -> None:
        middle = Place(start.position + stop.position >> 1, (start.distance + stop.distance) / 2)
        self._spots.append((middle, spot.depth, spot.across))

    def empty_log(self) -> None:
        in_metres, repeats = self._search(LOG_SCANS)
        self._earlier[in_metres] = repeats
        self._spots = collections.deque(list(self._spots)[-LEAST_REPEATS * 8 :], SPOTS_KEPT)
        self._points = _shrunk(self._all_points(LOG_SCANS))

    def findings(self, logged: int, now: int) -> list[Periodic]:
        """All repeating marks so far, the strongest first."""
        in_metres, repeats = self._search(logged)
        found = [(in_metres, each) for each in repeats]
        found += [(not in_metres, each) for each in self._earlier[not in_metres]]
        if not found:
            return []
        positions, metres, *_ = self._all_points(logged)
        known = np.isfinite(metres)
        events = []
        for measured, each in sorted(found, key=lambda each: -each[1].amplitude):
            start, stop = extent = each.start, each.stop
            if measured:
                start, stop = np.interp(
                    extent, np.maximum.accumulate(metres[known]), positions[known]
                ).tolist()
            events.append(
                Periodic(
                    each.kind,
                    round(start),
                    round(stop) + 1,
                    now,
                    each.period * (stop - start) / (each.stop - each.start),
                    each.period if measured else None,
                    each.amplitude,
                    each.across,
                    each.repeats,
                    roll_for(each.period, self._rolls) if measured else None,
                    *(extent if measured else (None, None)),
                )
            )
        return events

    def profile(self, logged: int, tail: Place) -> tuple[float | None, ...]:
        if self._idle or not (logged or self._points.size):
            return ()
        positions, metres, means, scans = self._all_points(logged)
        head, length = self._ruler.head.position, self._ruler.metres(tail)
        if length and np.isfinite(metres).all():
            shares = metres / length
        else:
            shares = (positions - head) / max(tail.position - head, 1)
        parts = min(PROFILE_POINTS, max(int(scans.sum()) // 4, 1))
        part = (shares * parts + 1e-9).clip(0, parts - 1).astype(np.intp)
        with np.errstate(all="ignore"):
            profile = np.bincount(part, means * scans, parts) / np.bincount(part, scans, parts)
        return tuple(map(finite, profile.round(2).tolist()))

    def _all_points(self, logged: int) -> Table:
        """The points of the full logs, and then one for each scan of the present log."""
        log, earlier = self.log[:logged], self._points.shape[1]
        points = np.empty((4, earlier + logged))
        points[:, :earlier] = self._points
        positions, metres, means, scans = points[:, earlier:]
        positions[:], means[:], scans[:] = log["position"], log["mean"], 1
        metres[:] = self._ruler.all_metres(positions, log["distance"])
        return points

    def _search(self, logged: int) -> tuple[bool, list[Repeat]]:
        """Whether the findings are in metres, and those of the log merged with the earlier ones."""
        if self._idle:
            return False, []
        log = self.log[:logged]
        metres = self._ruler.all_metres(log["position"], log["distance"])
        in_metres = bool(logged and np.isfinite(metres).all())
        places = metres if in_metres else log["position"].astype(np.float64)
        pace = abs(places[-1] - places[0]) / logged if logged else 0.0
        trains = []
        if len(self._spots) >= LEAST_REPEATS and pace:
            at, depths, across = (np.array(each) for each in zip(*self._spots, strict=True))
            spots = self._ruler.all_metres(at[:, 0], at[:, 1]) if in_metres else at[:, 0]
            trains = find_trains(spots, depths, across, pace) if np.isfinite(spots).all() else []
        part = _without_estimates(log["estimated"]) if in_metres else slice(None)
        waves = find_waves(places[part], log["zones"][part])
        cold = find_drop_trains(places, log["drop_zones"], log["drop_depth"], pace) if pace else []
        trains += [train for train in cold if not any(_are_troughs(train, wave) for wave in waves)]
        waves = [wave for wave in waves if not any(_is_echo(wave, train) for train in trains)]
        return in_metres, merge_repeats(self._earlier[in_metres] + trains + waves)


def _without_estimates(estimated: Table) -> slice:
    """Estimated metres would smear a wave, so it is sought in the longest part without them."""
    limits = np.concatenate(([-1], estimated.nonzero()[0], [len(estimated)]))
    longest = int((limits[1:] - limits[:-1]).argmax())
    part = slice(limits[longest] + 1, limits[longest + 1])
    return part if part.stop - part.start >= len(estimated) // 4 else slice(None)


def _in_step(wave: Repeat, train: Repeat, tolerance: float) -> bool:
    multiple = train.period / wave.period
    return abs(multiple - round(multiple)) < tolerance * multiple


def _are_troughs(train: Repeat, wave: Repeat) -> bool:
    shallow = train.amplitude < TROUGH_AMPLITUDES * wave.amplitude
    return wave.kind == "wave" and shallow and _in_step(wave, train, 0.03)


def _is_echo(wave: Repeat, train: Repeat) -> bool:
    multiple, harmonic = train.period / wave.period, _in_step(wave, train, 0.01)
    return (harmonic or wave.kind == "spots" or multiple > 1) and wave.amplitude < train.amplitude * (
        1.0 if harmonic else ECHO_SHARE
    )


def _shrunk(points: Table) -> Table:
    """Averages the log down to at most POINTS_KEPT points, with about the same number of scans in each."""
    before = np.cumsum(points[3]) - points[3]
    starts = np.flatnonzero(np.diff(before // (points[3].sum() / POINTS_KEPT), prepend=-1))
    scans = np.add.reduceat(points[3], starts)
    return np.vstack([np.add.reduceat(points[:3] * points[3], starts, axis=1) / scans, scans])
