"""When each line was acquired, for a scanner that sends no times. No I/O.

A scanner takes lines at an even pace, but TCP may deliver them late and in bursts. A line cannot have been
taken after it arrived, so each time is the previous one plus the line period, but never later than the line's
arrival. The times thus follow the lines that were delayed least. If for a whole second nothing arrives on
time, the scanner has paused or is slower than it says: the times jump forward, and the period is measured
anew.
"""

import collections
import math
import statistics

_WINDOW_NS = 10**9
_DRIFT = 1.001  # running a little slow keeps the times against the earliest arrivals
_PERIODS_KEPT = 5


class LineClock:
    """`asked_ns` is when the scanner was told to start. No line is older, however many come at once."""

    def __init__(self, rate_hz: float, asked_ns: int) -> None:
        self._asked_ns = asked_ns
        self._nominal_ns = self._period_ns = 1e9 / rate_hz
        self._periods_ns = collections.deque([self._nominal_ns] * 3, maxlen=_PERIODS_KEPT)
        self._lines = 0
        self._last_ns: int | None = None
        self._window_end_ns: int | None = None
        self._promptest: tuple[float, int, int] = (math.inf, 0, 0)
        """The window's least late arrival: how late, after how many lines, and when."""
        self._promptest_before: tuple[int, int] | None = None

    def times_ns(self, count: int, arrival_ns: int) -> list[int]:
        """For the next `count` lines, lost ones included, the last of which arrived at `arrival_ns`."""
        if self._last_ns is None or arrival_ns < self._last_ns:  # the first lines, or the clock was set back
            earliest_ns = self._asked_ns if self._asked_ns <= arrival_ns else 0
            self._last_ns = max(arrival_ns - round(count * self._period_ns), earliest_ns)
            self._window_end_ns, self._promptest_before, self._promptest = None, None, (math.inf, 0, 0)
        first_ns = self._last_ns
        span_ns = min(round(count * self._period_ns * _DRIFT), arrival_ns - first_ns)
        self._last_ns += span_ns
        self._lines += count
        late_ns = arrival_ns - self._last_ns
        if late_ns <= self._promptest[0]:
            self._promptest = late_ns, self._lines, arrival_ns
        self._window_end_ns = self._window_end_ns or arrival_ns + _WINDOW_NS
        if arrival_ns >= self._window_end_ns:
            self._last_ns += self._close_window()
        return [first_ns + span_ns * line // count for line in range(1, count + 1)]

    def _close_window(self) -> int:
        """How far the times have fallen behind."""
        late_ns, lines, arrival_ns = self._promptest
        if self._promptest_before:
            lines_before, before_ns = self._promptest_before
            self._periods_ns.append((arrival_ns - before_ns) / (lines - lines_before))
            measured_ns = statistics.median(self._periods_ns)
            self._period_ns = min(max(measured_ns, self._nominal_ns / 2), self._nominal_ns * 2)
        self._window_end_ns, self._promptest_before = None, (lines, arrival_ns)
        self._promptest = math.inf, 0, 0
        return int(late_ns)
