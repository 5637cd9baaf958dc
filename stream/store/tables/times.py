"""Each scan's time, from a column of dates and clock times.

The cells of a column share a few patterns, once their digits are masked. Each pattern is parsed once, and
its fields are then read from all of its cells together.
"""

import re

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.store.tables.cells import CLOCK

TIME_BYTES = 40
_DAY_NS = 86_400 * 10**9
_MOST_PATTERNS = 64
# A date with slashes and the year last may start with the day or the month, so it is not used.
_DATE = re.compile(r"(?P<y>0000)[-/.](?P<m>00?)[-/.](?P<d>00?)|(?P<D>00?)\.(?P<M>00?)\.(?P<Y>0000)")
_ZONE = re.compile(r" ?([-+])(00):?(00)")


def parse_times(cells: NDArray[np.uint8]) -> NDArray[np.int64] | None:
    """Nanoseconds since 1970, from rows of ASCII padded with zeros. None unless every cell has a time.

    A time without a zone counts as UTC, and one without a date as on the first day of 1970.
    """
    digits = cells - np.uint8(ord("0"))
    patterns = (cells - digits * (digits < 10)).view(f"S{cells.shape[1]}")[:, 0]
    times = np.empty(len(cells), np.int64)
    left = np.ones(len(cells), bool)
    dated = set()
    for _ in range(_MOST_PATTERNS):
        pattern = patterns[left.argmax()]
        rows = patterns == pattern
        text = pattern.decode("latin_1").lower()
        part = _parse(text, digits if rows.all() else digits[rows])
        if part is None:
            return None
        times[rows] = part
        dated.add(bool(_DATE.search(text)))
        left &= ~rows
        if not left.any():
            if dated == {False}:  # the clock starts again at midnight
                times[1:] -= np.cumsum(np.rint(np.diff(times) / _DAY_NS).astype(np.int64)) * _DAY_NS
            return times if len(dated) == 1 else None
    return None


def _parse(pattern: str, digits: NDArray[np.uint8]) -> NDArray[np.int64] | None:
    def field(found: re.Match[str], group: int | str) -> NDArray[np.int64]:
        value = np.zeros(len(digits), np.int64)
        for at in range(*found.span(group)):
            value = value * 10 + digits[:, at]
        return value

    clock = CLOCK.search(pattern)
    if not clock or not clock[3]:  # "12:30" may be hours or minutes
        return None
    hours, rest = field(clock, 1), pattern[clock.end() :]
    if re.match(r" ?[ap]\.?m", rest):
        hours = hours % 12 + 12 * ("p" in rest[:2])
    seconds = (hours * 60 + field(clock, 2)) * 60 + field(clock, 3)
    if zone := _ZONE.match(pattern, clock.end()):
        seconds -= (field(zone, 2) * 60 + field(zone, 3)) * (60 if zone[1] == "+" else -60)
    if date := _DATE.search(pattern):
        year, month, day = (field(date, name) for name in ("ymd" if date["y"] else "YMD"))
        if year.min() < 1900 or year.max() > 2200 or month.max() > 12:
            return None
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        seconds += (months.astype("M8[D]").astype(np.int64) + day - 1) * 86_400
    nanoseconds: NDArray[np.int64] = seconds * 10**9 + field(clock, 4) * 10 ** (9 - len(clock[4] or ""))
    return nanoseconds
