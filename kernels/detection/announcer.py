"""Turns the steps' reports, in ticks and sample units, into events, in scans and degrees.

It also keeps the warnings honest. An alert becomes a warning unless one is already out for that change, and
each warning ends in an edge near it or in a withdrawal: when the change has passed, or the watermark has.
"""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from coilscan.kernels.detection.channels import PATTERNS
from coilscan.kernels.detection.detector import Report
from coilscan.kernels.detection.layout import (
    ALERT,
    EDGE,
    LINE_START,
    LINE_STOP,
    PASSING,
    SPOT,
    WATERMARK,
    ZONES,
    Table,
)
from coilscan.kernels.events import EarlyWarning, Edge, Event, LineStart, LineStop, Spot, WarningWithdrawn

_KINDS: tuple[Any, ...] = ("level", "wedge", "crown", "local")


def _figures() -> Table:
    """Weights of the zones in the mean, the wedge and the crown, by thirds of the strip as for a segment."""
    operator_side = np.clip(ZONES / 3 - np.arange(ZONES), 0, 1) * 3 / ZONES
    motor_side, mean = operator_side[::-1], np.full(ZONES, 1 / ZONES)
    return np.array([mean, operator_side - motor_side, 3 * mean - 1.5 * (operator_side + motor_side)])


_MEASURES = np.vstack([PATTERNS[:3] / ZONES, _figures()])


def what_changed(change: Table) -> tuple[Any, float]:
    """The kind that holds most of a change across the zones, and its size."""
    measures, zones = _MEASURES.dot(change).tolist(), change.tolist()
    powers = [part * part for part in measures[:3]]
    powers.append(math.hypot(*zones) ** 2 / ZONES - sum(powers))
    kind = powers.index(max(powers))
    return _KINDS[kind], [*measures[3:], max(zones, key=abs)][kind]


class Announcer:
    def __init__(self, scale: float, mirror: bool, delay: int, length: int) -> None:
        self._scale, self._way, self._delay, self._length = scale, -1 if mirror else 1, delay, length
        self.skipped = 0
        """Scans that a long gap passed over without ticks."""
        self.warnings: list[int] = []
        """The positions of those that are out."""
        self._explained = self._warned_at = 0

    def edge(self, found: Report, last_scan: int) -> Edge:
        kind, change = what_changed(found.change[:: self._way])
        position, now = found.position + self.skipped - self._delay, min(found.tick + self.skipped, last_scan)
        return Edge(
            position, now, found.size * abs(self._scale), kind, change * self._scale, found.stop - found.start
        )

    def announce(
        self, cleaning: Sequence[Report], detecting: list[Report], tick: int, trace: Table, last_scan: int
    ) -> list[Event]:
        """The events of the ticks from `tick` on, for each of which `trace` has a row."""
        events: list[Event] = []
        shift, reach = self.skipped - self._delay, self._length // 3 + 1
        for found in sorted([*cleaning, *detecting], key=attrgetter("tick")):
            self._expire(tick, trace[: max(found.tick - tick, 0)], last_scan, events)
            start, position, stop = found.start + shift, found.position + shift, found.stop + shift
            now = min(found.tick + self.skipped, last_scan)
            if found.kind == ALERT:
                position = min(max(position, 0), now)
                if position >= self._explained and all(
                    position - out > self._length for out in self.warnings
                ):
                    self.warnings.append(position)
                    self._warned_at = now
                    events.append(EarlyWarning(position, now))
            elif found.kind == EDGE:
                events.append(self.edge(found, last_scan))
                self._withdraw(0, start - 2 * reach, now, events)
                self.warnings = [out for out in self.warnings if out > stop + reach]
                self._explained = max(self._explained, stop + 1)
            elif found.kind == SPOT:
                events.append(Spot(start, stop, found.size * self._scale, now))
            elif found.kind in (LINE_STOP, LINE_START):
                events.append((LineStop if found.kind == LINE_STOP else LineStart)(position, now))
            elif found.kind == PASSING:
                self._withdraw(start - self._delay, stop + self._delay, now, events)
        self._expire(tick, trace, last_scan, events)
        return events

    def close(self, last_scan: int) -> list[Event]:
        events: list[Event] = []
        self._withdraw(0, last_scan + 1, last_scan, events)
        return events

    def _withdraw(self, start: int, stop: int, now: int, events: list[Event]) -> None:
        events += [WarningWithdrawn(out, now) for out in self.warnings if start <= out < stop]
        self._explained = max(
            [self._explained, *(out + 2 * self._delay + 1 for out in self.warnings if start <= out < stop)]
        )
        self.warnings = [out for out in self.warnings if not start <= out < stop]

    def _expire(self, tick: int, trace: Table, last_scan: int, events: list[Event]) -> None:
        while (
            self.warnings
            and len(trace)
            and trace[-1, WATERMARK] > (passed := self.warnings[0] + self._length // 2)
        ):
            row = int(np.searchsorted(trace[:, WATERMARK], passed, "right"))
            now = max(min(tick + row + self.skipped, last_scan), self._warned_at)
            events.append(WarningWithdrawn(self.warnings.pop(0), now))
