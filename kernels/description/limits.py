"""Limits on the figures of a running strip, as the config file gives them."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Figure(NamedTuple):
    meaning: str
    hysteresis: float
    zoned: bool = False
    """Whether it can be taken over a zone of the strip's width."""
    of_strip: bool = True
    """Whether it grades the steel, and so counts in the share of a coil within limits."""


FIGURES = {
    "mean": Figure("mean temperature, °C", 1.0, zoned=True),
    "minimum": Figure("coldest pixel, °C", 1.0, zoned=True),
    "maximum": Figure("hottest pixel, °C", 1.0, zoned=True),
    "deviation": Figure("standard deviation across the strip, °C", 0.2, zoned=True),
    "wedge": Figure("operator side minus motor side, °C", 0.5),
    "crown": Figure("centre minus the sides, °C", 0.5),
    "uniformity": Figure("share of the width near the scan's mean, 0 to 1", 0.02, zoned=True),
    "spot": Figure("depth of a spot, °C, negative if cold", 0.0),
    "clipped": Figure("share of pixels at the end of the scanner's range, 0 to 1", 0.0, of_strip=False),
    "borders_lost": Figure("1 while the strip's borders cannot be found, else 0", 0.0, of_strip=False),
    "ssr": Figure("the rolling SSR, which grades the detector, 0 to 1", 0.05, of_strip=False),
}
RAISE_AFTER_SCANS = 16


@dataclass(frozen=True, kw_only=True)
class Limit:
    figure: str | None = None
    """One of FIGURES. By default, the limit's own name."""
    low: float | None = None
    high: float | None = None
    hysteresis: float | None = None
    """How far back inside the limit the figure must come to clear the alarm. The default suits the figure."""
    zone: tuple[float, float] | None = None
    """A part of the width, from 0 at the operator side's border to 1 at the motor side's."""
    raise_after: int | None = None
    """Scans outside that raise the alarm. By default 1 for a spot or a high maximum, and otherwise 16."""
    clear_after: int = 50
    """Scans in a row, back inside by the hysteresis, that clear it."""

    def __post_init__(self) -> None:
        if self.low is None and self.high is None:
            raise ValueError("a limit needs low, high or both")
        for key in "low", "high", "hysteresis":
            if (value := getattr(self, key)) is not None and not math.isfinite(value):
                raise ValueError(f"{key} must be a finite number, not {value}")
        for key in "raise_after", "clear_after":
            if (value := getattr(self, key)) is not None and value < 1:
                raise ValueError(f"{key} must be at least 1 scan, not {value}")
        if self._span <= 0:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.hysteresis is not None and not 0 <= 2 * self.hysteresis < self._span:
            raise ValueError(f"hysteresis must be from 0 to under half of high − low, not {self.hysteresis}")
        if self.zone is not None and not (len(self.zone) == 2 and 0 <= self.zone[0] < self.zone[1] <= 1):
            raise ValueError(
                f"zone must be two rising shares of the width, from 0 to 1, not {list(self.zone)}"
            )
        if self.figure is not None:
            self.figure_for(self.figure)

    def figure_for(self, name: str) -> str:
        """The figure that this limit watches when it goes by `name`. Refuses one that does not fit it."""
        figure = self.figure or name
        if figure not in FIGURES:
            raise ValueError(f"figure must be one of {', '.join(FIGURES)}, not {figure!r}")
        if self.zone is not None and not FIGURES[figure].zoned:
            raise ValueError(f"{figure} cannot be limited to a zone")
        if figure == "spot" and ((self.low or 0) > 0 or (self.high or 0) < 0):
            raise ValueError("a spot's depth is negative if cold: low cannot be above 0, nor high below it")
        if figure in ("uniformity", "clipped", "borders_lost", "ssr") and not (
            (self.low is None or 0 < self.low <= 1) and (self.high is None or 0 <= self.high < 1)
        ):
            raise ValueError(f"{figure} runs from 0 to 1: low must be in (0, 1] and high in [0, 1)")
        return figure

    def hysteresis_for(self, name: str) -> float:
        if self.hysteresis is not None:
            return self.hysteresis
        return min(FIGURES[self.figure_for(name)].hysteresis, self._span / 4)

    @property
    def _span(self) -> float:
        return math.inf if self.low is None or self.high is None else self.high - self.low
