"""Metres from the head, from the speed that the plant reports."""

import math

import numpy as np
from numpy.typing import NDArray


class Odometer:
    """A speed holds until it is stale. Past a stretch of unknown speed, a coil's metres stay unknown."""

    def __init__(self, stale_s: float) -> None:
        self._stale_ns = stale_s * 1e9
        self._speed_m_s = 0.0
        self._reported_ns: int | None = None
        self._metres = 0.0
        self._last_scan_ns: int | None = None

    def report(self, speed_m_s: float, now_ns: int) -> None:
        self._speed_m_s, self._reported_ns = speed_m_s, now_ns

    def restart(self) -> None:
        self._metres, self._last_scan_ns = 0.0, None

    def measure(self, times_ns: NDArray[np.int64], now_ns: int) -> NDArray[np.float64] | None:
        """Staleness goes by our clock and distance by the scans', so the two need not agree."""
        if self._reported_ns is None or now_ns - self._reported_ns > self._stale_ns:
            self._metres = math.nan
        if math.isnan(self._metres):
            return None
        since_ns = times_ns[0] if self._last_scan_ns is None else self._last_scan_ns
        elapsed_s = np.maximum.accumulate(np.maximum(times_ns - since_ns, 0)) / 1e9
        distance: NDArray[np.float64] = self._metres + self._speed_m_s * elapsed_s
        self._metres, self._last_scan_ns = float(distance[-1]), int(times_ns[-1])
        return distance
