"""A source's stage: turns whatever a feed sends into coils that the rest of the line can rely on.

It gives each coil a fresh passage id, its settings and its marks, and applies the plant's control messages.
Settings travel with the coil, so a config that changes takes effect at the next coil, and a node that
restarts in mid-coil uses the same ones as before.

One coil of the feed may leave as several. The plant can cut it. An overlong one rolls over, and one that was
interrupted goes on, as further parts under the same name.
"""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from coilscan.stream.config import Config
from coilscan.stream.errors import InputError
from coilscan.stream.stages.marks import attach_marks
from coilscan.stream.stages.odometer import Odometer
from coilscan.stream.stages.options import IntakeOptions
from coilscan.stream.stages.ordering import Ordering
from coilscan.stream.stages.settings import CoilSettings
from coilscan.stream.stages.stage import Stage
from coilscan.stream.wire.messages import (
    Change,
    CoilEnd,
    CoilStart,
    Control,
    Health,
    Message,
    Reply,
    Scans,
    Silence,
    new_id,
)


class Intake(Stage):
    def __init__(
        self, scanner: str, config: Config | None = None, ideals: Path | None = None, live: bool = True
    ) -> None:
        self._scanner, self._ideals, self._live = scanner, ideals, live
        self._settings = CoilSettings(config)
        self._options = (config or Config()).get(IntakeOptions)
        self._odometer = Odometer(self._options.speed_timeout)
        self._ordering = Ordering(live)
        self._fed = CoilStart(width=1)
        """The latest coil of the feed, as it came."""
        self._coil: CoilStart | None = None
        """The running coil, as it left. After a cut there is none until the next scan."""
        self._base = self._next = 0
        """Where in the feed's coil it began, and how far it has come."""
        self._base_m: float | None = None
        self._announced: Control | None = None
        self._unfinished: CoilStart | None = None
        """The coil that the next scans go on with, as a further part."""
        self._part = 1
        self._scans = self._lost = self._refused = 0

    def handle(self, message: Message, now_ns: int, origin: int = 0) -> Sequence[Message]:
        if type(message) is Silence:
            self._ordering.pause(rewind_to=self._base if self._coil else self._next)
            self._unfinished = self._coil or self._unfinished
            return self._interrupt("the feed fell silent")
        sent: list[Message] = []
        for accepted in self._ordering.accept(message):
            if type(accepted) is Scans:
                sent += self._take(accepted, now_ns)
            elif type(accepted) is CoilStart:
                sent += self._interrupt("the next coil began before it ended")
                self._fed, self._next, self._unfinished = accepted, accepted.first, None
                sent.append(self._open(now_ns, base=0))
            elif type(accepted) is Change:
                sent += self._change(accepted.label)
            elif type(accepted) is CoilEnd:
                self._lose(accepted.scans)
                sent += self._end(accepted.complete, accepted.reason)
        return sent

    def control(self, request: Control, now_ns: int) -> tuple[Reply, Sequence[Message]]:
        messages: list[Message] = []
        if request.command == "next":
            self._announced = request
            if not request.wait:
                messages, self._unfinished = self._end(), None
            text = f"the next coil is {request.coil!r}" if request.coil else "the next coil is unnamed"
            if not self._settings.knows(request.product):
                text += f"; the config has no product {request.product!r}, so its general limits apply"
        elif request.command == "speed" and request.speed_m_s is not None:
            self._odometer.report(request.speed_m_s, now_ns)
            text = f"the speed is {request.speed_m_s:g} m/s"
        elif request.command == "change" and self._coil:
            messages = self._change(request.label)
            text = f"a change at scan {self._next - self._base} of {self._coil.coil!r}"
        else:
            cause = "no coil is running" if request.command == "change" else "speed_m_s is missing"
            return Reply(ok=False, text=f"{self._scanner}: {cause}"), ()
        return Reply(ok=True, text=f"{self._scanner}: {text}"), messages

    def report(self, health: Health) -> None:
        health.scanner = self._scanner
        health.scans, health.lost, health.refused = self._scans, self._lost, self._refused
        health.bad += self._ordering.dropped
        if self._coil:
            health.coil, health.expected = self._coil.coil, self._coil.scans
            health.position = self._next - self._base
        self._settings.report(health)

    def close(self) -> Sequence[Message]:
        return self._interrupt("the source was stopped")

    def _take(self, scans: Scans, now_ns: int) -> list[Message]:
        if self._coil is None:
            self._next = min(self._next, scans.first)  # less only if the feed sends its coil again
            return [self._open(now_ns, base=self._next), *self._take(scans, now_ns)]
        count, limit = len(scans.samples), self._base + self._options.max_scans
        if self._live and scans.first + count > limit:
            return self._roll_over(self._coil, scans, limit, now_ns)
        self._lost += scans.first - self._next
        self._scans += count
        self._next = scans.first + count
        scans.passage, scans.first = self._coil.passage, scans.first - self._base
        if scans.distance is None:
            scans.distance = self._odometer.measure(scans.times_ns, now_ns)
        elif self._base:
            if self._base_m is None and len(known := scans.distance[np.isfinite(scans.distance)]):
                self._base_m = float(known[0])
            scans.distance = scans.distance - (self._base_m or 0.0)
        return [scans]

    def _roll_over(self, coil: CoilStart, scans: Scans, limit: int, now_ns: int) -> list[Message]:
        if not self._next and scans.first >= limit:
            # We have joined a feed without coil boundaries. What it sent before is no loss of ours.
            self._base = self._next = scans.first
            coil.headless = True
            return self._take(scans, now_ns)
        rest = scans.between(limit, scans.stop)
        messages = self._take(scans.between(0, limit), now_ns) if scans.first < limit else []
        self._lose(limit)
        messages += self._end()
        self._lose(rest.first)
        self._unfinished = coil
        return messages + self._take(rest, now_ns)

    def _lose(self, stop: int) -> None:
        self._lost += max(stop - self._next, 0)
        self._next = max(stop, self._next)

    def _change(self, label: str) -> list[Message]:
        if self._coil is None:
            return []
        return [Change(passage=self._coil.passage, position=self._next - self._base, label=label)]

    def _open(self, now_ns: int, base: int) -> CoilStart:
        start = msgspec.structs.replace(self._fed, passage=new_id(), scanner=self._scanner, attempt=0)
        start.time_ns = start.time_ns or now_ns
        if base:
            start.coil, start.first, start.scans, start.time_ns = "", 0, None, now_ns
            start.marks, start.groups, start.headless = None, None, False
        self._christen(start, goes_on=base != self._base)
        start.coil = start.coil or self._name(now_ns)
        # Settings that cannot be read go on as they are. The segmenter refuses the coil, which is recorded.
        with contextlib.suppress(InputError):
            start.settings = self._settings.of(start)
        if self._ideals:
            attach_marks(start, self._ideals)
        self._refused += start.unscored is not None
        self._coil, self._base, self._base_m, self._unfinished = start, base, None, None
        self._odometer.restart()
        return start

    def _christen(self, start: CoilStart, goes_on: bool) -> None:
        if before := self._unfinished:
            start.coil, start.product = before.coil, before.product
            if goes_on:
                name = before.coil.removesuffix(f"-part{self._part}")[:180]
                self._part += 1
                start.coil = f"{name}-part{self._part}"
            return
        self._part = 1
        if announced := self._announced:
            start.coil, start.product, start.marks, start.groups = (
                announced.coil,
                announced.product,
                None,
                None,
            )
            self._announced = None

    def _name(self, now_ns: int) -> str:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(now_ns // 10**9))
        return f"{self._scanner[:150]}-{stamp}.{now_ns // 10**6 % 1000:03}"

    def _interrupt(self, reason: str) -> list[Message]:
        return self._end(complete=False, reason=reason, interrupted=True)

    def _end(
        self, complete: bool = True, reason: str | None = None, interrupted: bool = False
    ) -> list[Message]:
        coil, self._coil = self._coil, None
        if coil is None:
            return []
        if coil.headless and complete:
            complete, reason = False, "the strip was already in view: its head was not seen"
        scans = self._next - self._base
        return [
            CoilEnd(
                passage=coil.passage, scans=scans, complete=complete, reason=reason, interrupted=interrupted
            )
        ]
