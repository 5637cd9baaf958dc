"""What to simulate.

Each disturbance is one number in its own unit: 0 switches it off, and None leaves it to the preset. `clean`
has none. `harsh` has all, and draws each one's strength from its range anew for every coil. Nuisances are
chosen by name, and belong to no preset.
"""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, get_args

RATE_HZ = 100.0
METRES_PER_SCAN = 0.2  # at the line's mean speed of 20 m/s
AMBIENT_C = 30.0

MAX_SCANS = 2_000_000
MAX_WIDTH = 16_384
MAX_SAMPLES = 1 << 28  # a gibibyte of float32
MAX_CHANGES = 10_000
SCANS_PER_CHANGE_AT_LEAST = 10

NuisanceName = Literal[
    "eccentricity", "skid_marks", "blotches", "oil_streaks", "wavy_edges", "rivulets", "hunting",
    "scale_flakes", "looper_swings", "snaking", "spray_pulses", "weld_seams", "rundown", "coiler_wraps",
    "water_pools",
    "nozzle_streaks", "flutter", "reflections", "steam_clouds", "dirty_window", "vibration", "fumes",
    "swinging_hose", "shimmer", "crane_shadow",
    "flicker", "noise_bursts", "mains_hum", "mirror_facets", "recalibration", "popcorn", "pixel_drift",
    "gain_wobble", "lost_packets", "spikes", "rounding", "repeated_scans", "frozen_scans", "close_edges",
]  # fmt: skip
NUISANCES: tuple[NuisanceName, ...] = get_args(NuisanceName)


class Strengths(NamedTuple):
    """The harsh preset draws from `low` to `high`; a user may ask for up to `most`."""

    low: float
    high: float
    most: float


def _disturbance(meaning: str, low: float, high: float, most: float) -> Any:
    text = f"{meaning} (0: off; harsh: {low:g}{f' to {high:g}' if high > low else ''})"
    return field(default=None, metadata={"help": text, "strengths": Strengths(low, high, most)})


@dataclass(frozen=True, kw_only=True)
class SimOptions:
    """Simulated coils"""

    seed: int = field(default=0, metadata={"help": "The same seed gives the same coils"})
    coils: int | None = field(default=None, metadata={"help": "How many coils to simulate"})
    scans: int = field(
        default=10_000, metadata={"help": "Scans of moving strip in a coil; empty ends and a stop add more"}
    )
    width: int = field(default=130, metadata={"help": "Pixels in a simulated scan"})
    preset: Literal["clean", "harsh"] = field(
        default="clean", metadata={"help": "No disturbance, or all of them at random strengths"}
    )
    temperatures: tuple[float, float] = field(
        default=(100.0, 200.0),
        metadata={"help": "The strip's range in °C; changes and noise grow with its span"},
    )
    noise: float = field(default=1.0, metadata={"help": "Multiplies the noise and the slow drift"})
    changes: int | None = field(
        default=None, metadata={"help": "True edges in a coil (default: about one in 900 scans)"}
    )
    nuisances: tuple[NuisanceName, ...] = field(
        default=(), metadata={"help": f"Any of {', '.join(NUISANCES)}", "metavar": "NAME,…"}
    )
    nuisance_strength: float = field(default=1.0, metadata={"help": "Multiplies the nuisances' sizes"})

    floor: float | None = _disturbance("Share of the view that is floor beside the strip", 0.08, 0.3, 0.8)
    warm_floor: float | None = _disturbance(
        "How warm the floor gets on one side, from 0 (ambient) to 1 (the strip)", 0.1, 0.5, 1
    )
    wander: float | None = _disturbance(
        "The strip's sideways travel, as a share of the view", 0.01, 0.05, 0.2
    )
    width_change: float | None = _disturbance("Share by which the strip's width varies", 0.01, 0.06, 0.5)
    mixed_pixels: float | None = _disturbance("Pixels that see both strip and floor at a border", 1, 3, 50)
    drops: float | None = _disturbance("Water drops in 1,000 scans", 5, 50, 500)
    steam: float | None = _disturbance("Puffs of steam in 1,000 scans", 0.3, 2, 100)
    roll_marks: float | None = _disturbance("Depth of periodic roll marks, in % of the span", 2, 10, 50)
    dead_pixels: float | None = _disturbance(
        "Share of pixels that give no reading, or zero", 0.005, 0.02, 0.5
    )
    stuck_pixels: float | None = _disturbance("Share of pixels that freeze in mid-coil", 0.005, 0.02, 0.5)
    lost_scans: float | None = _disturbance("Share of scans that are lost, in bursts", 0.001, 0.01, 0.5)
    quantisation: float | None = _disturbance("The scanner's resolution in °C", 1, 1, 100)
    empty_ends: float | None = _disturbance("Scans of floor before the head and after the tail", 30, 300, 1e5)
    speed_ratio: float | None = _disturbance("The line's highest speed over its lowest", 1.2, 2, 100)
    stop_seconds: float | None = _disturbance("How long the line stands in mid-coil", 1, 8, 3600)

    def __post_init__(self) -> None:
        _within("seed", self.seed, 0, 2**63 - 1)
        _within("coils", self.coils, 1, 1_000_000)
        _within("scans", self.scans, 1, MAX_SCANS)
        _within("width", self.width, 1, MAX_WIDTH)
        _within("noise", self.noise, 0, 100)
        _within("changes", self.changes, 0, min(self.scans // SCANS_PER_CHANGE_AT_LEAST, MAX_CHANGES))
        _within("nuisance_strength", self.nuisance_strength, 0.01, 100)
        if isinstance(self.nuisances, str) or not set(self.nuisances) <= set(NUISANCES):
            raise ValueError(f"nuisances must be a list from {', '.join(NUISANCES)}, not {self.nuisances!r}")
        if self.preset not in ("clean", "harsh"):
            raise ValueError(f"preset must be clean or harsh, not {self.preset!r}")
        if len(self.temperatures) != 2 or not AMBIENT_C < self.temperatures[0] < self.temperatures[1] <= 3000:
            raise ValueError(
                f"temperatures must be a low and a higher one, above the floor's {AMBIENT_C:g} °C and "
                f"at most 3,000 °C, not {self.temperatures}"
            )
        for name, strengths in DISTURBANCES.items():
            _within(name, getattr(self, name), 0, strengths.most)
        if self.speed_ratio and self.speed_ratio < 1:
            raise ValueError(f"speed_ratio must be 0 (off) or at least 1, not {self.speed_ratio}")
        scans = self.scans + round(2 * (self.empty_ends or 0) + RATE_HZ * (self.stop_seconds or 0))
        if scans * self.width > MAX_SAMPLES:
            raise ValueError(
                f"scans × width must be at most {MAX_SAMPLES:,} samples, not {scans:,} × {self.width:,}"
            )

    @property
    def contrast(self) -> float:
        """How many times larger changes and noise are than on a strip at 100-200 °C."""
        return (self.temperatures[1] - self.temperatures[0]) / 100


DISTURBANCES: dict[str, Strengths] = {
    option.name: option.metadata["strengths"]
    for option in fields(SimOptions)
    if "strengths" in option.metadata
}


def _within(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {value}")
