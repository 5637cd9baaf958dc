"""Notices a sharp change within a few scans, long before the box-car can place it.

The mean of the last four cleaned scans is held against the mean of the sixteen before, in every channel, and
against what that difference has been so far. Cleaning has already seen the change outlast its look-ahead.
"""

from typing import Any

import numpy as np

from coilscan.kernels.compile import helper
from coilscan.kernels.detection.channels import CHANNELS, least_variance, to_channels
from coilscan.kernels.detection.layout import ZONES, Table, record
from coilscan.kernels.lanes import LANES, cast, highest, load, store, total

NEW_SCANS, OLD_SCANS, KEPT_SCANS = 4, 16, 32
CLEAR_DEVIATIONS = 8.0
NOISE_SCANS = 1024
FIRST_SCANS = 24

ALERTS = record(
    tables={
        "weights": (ZONES, CHANNELS),
        "recent": (KEPT_SCANS, ZONES),
        "change": (1, ZONES),
        "channels": (1, CHANNELS),
        "variance": (1, CHANNELS),
    },
    parts={"travels": (np.float64, (KEPT_SCANS,))},
    whole="scans samples raised",
    real="least polarity",
)


@helper
def _age(alerts: Any) -> int:
    """How many of the last scans are more than half-way to the newest, along the change."""
    along = np.float32(0.0)
    for age in range(2 * NEW_SCANS):
        here = np.float32(0.0)
        for column in range(0, ZONES, LANES):
            old = load(alerts.recent, (alerts.scans - 2 * NEW_SCANS - 1) & (KEPT_SCANS - 1), column)
            away = load(alerts.recent, (alerts.scans - 1 - age) & (KEPT_SCANS - 1), column) - old
            here += total(away * load(alerts.change, 0, column))
        along = here if age == 0 else along
        if here < along / 2:
            return max(age, 1)
    return 2 * NEW_SCANS


@helper
def watch(alerts: Any, zones: Table, slot: int, ahead: Table, ahead_slot: int, travel: float) -> int:
    """Take a cleaned scan. Returns 0, or the age in scans of a change that has just become clear.

    `ahead` holds the newest scan of the look-ahead, not yet cleaned.
    """
    alerts.travels[alerts.scans & (KEPT_SCANS - 1)] = travel
    for column in range(0, ZONES, LANES):
        store(alerts.recent, alerts.scans & (KEPT_SCANS - 1), column, load(zones, slot, column))
    alerts.scans += 1
    if alerts.scans < NEW_SCANS + OLD_SCANS:
        return 0
    size = power = 0.0
    for column in range(0, ZONES, LANES):
        newest = load(zones, slot, column)
        new = old = cast(0.0, zones)
        for age in range(NEW_SCANS):
            new += load(alerts.recent, (alerts.scans - 1 - age) & (KEPT_SCANS - 1), column) - newest
        for age in range(NEW_SCANS, NEW_SCANS + OLD_SCANS):
            old += load(alerts.recent, (alerts.scans - 1 - age) & (KEPT_SCANS - 1), column) - newest
        change = new * (1 / NEW_SCANS) - old * (1 / OLD_SCANS)
        store(alerts.change, 0, column, change)
        size, power = max(size, highest(abs(newest))), power + total(change * change) / ZONES
    to_channels(alerts.weights, alerts.change, 0, alerts.channels, 0)
    alerts.samples += 1
    gain, clearest = 1 / min(alerts.samples, NOISE_SCANS), cast(0.0, zones)
    for column in range(0, CHANNELS, LANES):
        square, variance = load(alerts.channels, 0, column), load(alerts.variance, 0, column)
        square, usual = square * square, max(variance, least_variance(size))
        clearest = max(clearest, square / usual)
        square = min(square, usual * 9.0) if alerts.samples > FIRST_SCANS else square
        store(alerts.variance, 0, column, variance + (square - variance) * gain)
    needed = (CLEAR_DEVIATIONS * (1 + 2 * FIRST_SCANS / alerts.samples)) ** 2
    clearness = highest(clearest) / needed if alerts.samples > FIRST_SCANS else 0.0
    if alerts.raised or clearness < 1.0 or power < alerts.least**2:
        alerts.raised = alerts.raised and clearness > 0.25
        return 0
    age, come, ahead_of_it, coldest, warmest = _age(alerts), 0.0, 0.0, 0.0, 0.0
    for column in range(0, ZONES, LANES):
        change = load(alerts.change, 0, column)
        old = load(alerts.recent, (alerts.scans - 2 * NEW_SCANS - 1) & (KEPT_SCANS - 1), column)
        come += total((load(zones, slot, column) - old) * change)
        ahead_of_it += total((load(ahead, ahead_slot, column) - old) * change)
        coldest, warmest = (
            max(coldest, highest(change * -alerts.polarity)),
            max(warmest, highest(change * alerts.polarity)),
        )
    crawling = travel - alerts.travels[(alerts.scans - OLD_SCANS) & (KEPT_SCANS - 1)] < OLD_SCANS / 4
    # Most patches are cold, so a fall is given as long to pass as a prompt warning can spare. Steam
    # thickens and thins meanwhile, where a step holds its depth.
    unproven = age < NEW_SCANS or abs(ahead_of_it - come) > 0.2 * come
    if crawling or ahead_of_it < 0.6 * come or (coldest > 2 * warmest and unproven):
        return 0
    alerts.raised = True
    return age
