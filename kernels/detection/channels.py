"""The patterns across the strip that a change is held against.

Noise shared by a whole scan moves the level and nothing else, and a drop moves one place. The plain
projection mixes all of these, so its noisiest part sets its threshold. Here each pattern is a *channel* with
a noise of its own: level, wedge and crown, the waves of a buckle, and broad and narrow streaks at every
place. Each has a root mean square of 1, so a channel's value is in degrees.
"""

from typing import Any

import numpy as np

from coilscan.kernels.compile import helper
from coilscan.kernels.detection.layout import ZONES, Table
from coilscan.kernels.lanes import LANES, add_product, cast, load, store

CHANNELS = 4 * LANES
ROUNDING = 2e-6
"""Of the zones' size: no channel is known more finely than this."""


def _patterns() -> Table:
    across = (np.arange(ZONES) + 0.5) / ZONES
    shapes = [np.ones(ZONES), 0.5 - across, -((across - 0.5) ** 2)]
    waves = np.linalg.qr(np.transpose(shapes + [np.cos(np.pi * k * across) for k in range(3, LANES)]))[0].T
    waves[:3] *= np.sign(np.sum(waves[:3] * shapes, axis=1, keepdims=True))
    broad = [np.exp(-0.5 * ((across - (k + 0.5) / LANES) * ZONES / 1.8) ** 2) for k in range(LANES)]
    streaks = np.array([*broad, *(np.exp(-0.5 * ((across - place) * ZONES / 0.7) ** 2) for place in across)])
    patterns = np.vstack([waves, streaks - streaks @ waves[:3].T @ waves[:3]])
    return np.asarray(patterns / np.sqrt(np.mean(patterns**2, axis=1, keepdims=True)))


PATTERNS = _patterns()
"""(CHANNELS, ZONES). The first three are level, wedge and crown; all others are free of those three."""
TO_CHANNELS = np.ascontiguousarray(PATTERNS.T / ZONES, np.float32)


@helper(inline=True)
def _add_zone(sums: Any, weights: Table, zone: int, value: Any) -> Any:
    return (
        add_product(sums[0], load(weights, zone, 0), value),
        add_product(sums[1], load(weights, zone, LANES), value),
        add_product(sums[2], load(weights, zone, 2 * LANES), value),
        add_product(sums[3], load(weights, zone, 3 * LANES), value),
    )


@helper
def to_channels(weights: Table, zones: Table, row: int, out: Table, out_row: int) -> None:
    """`weights` is TO_CHANNELS."""
    # Each half of the zones has sums of its own: with only four, each product would wait for the last.
    zero = cast(0.0, out)
    low = high = zero, zero, zero, zero
    for zone in range(LANES):
        low = _add_zone(low, weights, zone, zones[row, zone])
        high = _add_zone(high, weights, zone + LANES, zones[row, zone + LANES])
    for part in range(4):
        store(out, out_row, part * LANES, low[part] + high[part])


@helper(inline=True)
def least_variance(size: Any) -> float:
    """What rounding alone may give, for zones of this size."""
    return max((ROUNDING * size) ** 2, 1e-36)
