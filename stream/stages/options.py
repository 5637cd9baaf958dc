"""The stages' own options."""

import dataclasses
from pathlib import Path

from coilscan.stream.config import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class IntakeOptions:
    """Live feeds"""

    max_scans: int = option(500_000, "scans after which a live coil rolls over into another")
    speed_timeout: float = option(10.0, "seconds for which a speed from the plant holds")

    def __post_init__(self) -> None:
        if self.max_scans < 1:
            raise ValueError(f"max_scans must be 1 or more, not {self.max_scans}")
        if not self.speed_timeout > 0:
            raise ValueError(f"speed_timeout must be above 0, not {self.speed_timeout}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScorerOptions:
    """Scorer"""

    recent_coils: int = option(10, "how many scored coils of a scanner `recent_ssr` is the mean of")
    stamps: Path | None = option(None, "a file to append every scan's latency stamps to")

    def __post_init__(self) -> None:
        if not 1 <= self.recent_coils <= 100_000:
            raise ValueError(f"recent_coils must be from 1 to 100000, not {self.recent_coils}")
