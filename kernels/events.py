"""What a `Segmenter` reports. Positions count scans from the coil's start (steps, where `step` is set).

`detected_at` is the scan whose arrival caused the event. Fields are plain Python values: None, never NaN.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol


class Event(Protocol):
    event: ClassVar[str]

    @property
    def detected_at(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Edge:
    event: ClassVar[str] = "edge"
    position: int
    """The first scan of the new segment; for a gradual change, its middle."""
    detected_at: int
    strength: float
    """°C, root mean square across the strip: the whole change, or without cleaning the projection's peak."""
    kind: Literal["level", "wedge", "crown", "local"] = "level"
    """The part that holds most of the change."""
    change: float = 0.0
    """That part in °C: the mean, operator side less motor side, middle less sides, or the local peak."""
    ramp: int = 0
    """How many scans the change took; 0 if it was sharp."""


@dataclass(frozen=True, slots=True)
class EarlyWarning:
    """An edge is probably forming. An `Edge` or a `WarningWithdrawn` follows."""

    event: ClassVar[str] = "warning"
    position: int
    detected_at: int


@dataclass(frozen=True, slots=True)
class WarningWithdrawn:
    event: ClassVar[str] = "warning_withdrawn"
    position: int
    """That of the warning."""
    detected_at: int


@dataclass(frozen=True, slots=True)
class Spot:
    """An excursion too short to be a segment."""

    event: ClassVar[str] = "spot"
    start: int
    stop: int
    depth: float
    """°C from the strip around it; negative if cold."""
    detected_at: int

    @property
    def position(self) -> int:
        return self.start


@dataclass(frozen=True, slots=True)
class LineStop:
    """The strip has stood still since `position`. Detection is suspended until the `LineStart`."""

    event: ClassVar[str] = "line_stop"
    position: int
    detected_at: int


@dataclass(frozen=True, slots=True)
class LineStart:
    event: ClassVar[str] = "line_start"
    position: int
    detected_at: int
