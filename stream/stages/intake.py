"""A source's stage: turns whatever a feed sends into coils that the rest of the line can rely on.

It refuses what comes out of turn, gives each coil a fresh passage id, its settings and its marks, and applies
the plant's control messages. Settings travel with the coil, so a config that changes takes effect at the next
coil, and a node that restarts in mid-coil uses the same ones as before.

One coil of the feed may leave as several: the plant can cut it, and an overlong one rolls over.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from coilscan.stream.config import Config
from coilscan.stream.stages.marks import attach_marks
from coilscan.stream.stages.odometer import Odometer
from coilscan.stream.stages.options import IntakeOptions
from coilscan.stream.stages.recent import Recent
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
    WireError,
    new_id,
)

_MAX_JUMP_SCANS = 10_000_000  # a damaged index must not make the rest of its coil look like repeats


class Intake(Stage):
    def __init__(
        self, scanner: str, config: Config | None = None, ideals: Path | None = None, live: bool = True
    ) -> None:
        self._scanner, self._ideals, self._live = scanner, ideals, live
        self._settings = CoilSettings(config)
        self._options = (config or Config()).get(IntakeOptions)
        self._odometer = Odometer(self._options.speed_timeout)
        self._fed: CoilStart | None = None
        """The feed's running coil, as it came."""
        self._fed_before: Recent[int, int] = Recent()
        """When each of its finished coils began."""
        self._interrupted = False
        self._next = 0
        """The index, in the feed's coil, of the scan that should come next."""
        self._coil: CoilStart | None = None
        """The running coil, as it left. After a cut there is none until the next scan."""
        self._base = 0
        self._base_m: float | None = 0.0
        """Where in the feed's coil it began."""
        self._announced: Control | None = None
        self._part = 1
        self._scans = self._lost = self._refused = 0

    def handle(self, message: Message, now_ns: int, origin: int = 0) -> Sequence[Message]:
        if type(message) is Silence:
            return self._interrupt("the feed fell silent")
        if type(message) is CoilStart:
            return self._start(message, now_ns)
        if self._fed is None or message.passage != self._fed.passage:
            raise WireError(f"a {type(message).__name__} message belongs to no running coil")
        if type(message) is Scans:
            return self._take(message, now_ns)
        if type(message) is Change:
            return self._change(message.label)
        if type(message) is CoilEnd:
            self._advance(max(message.scans, self._next), 0)
            self._fed_before[message.passage], self._fed = self._fed.time_ns, None
            return self._end(message.complete, message.reason)
        raise WireError(f"a feed sent a {type(message).__name__} message")

    def control(self, request: Control, now_ns: int) -> tuple[Reply, Sequence[Message]]:
        messages: list[Message] = []
        if request.command == "next":
            self._announced = request
            messages = [] if request.wait else self._end()
            text = f"the next coil is {request.coil!r}" if request.coil else "the next coil is unnamed"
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
        if self._coil:
            health.coil, health.expected = self._coil.coil, self._coil.scans
            health.position = self._next - self._base
        self._settings.report(health)

    def close(self) -> Sequence[Message]:
        return self._interrupt("the source was stopped")

    def _start(self, start: CoilStart, now_ns: int) -> list[Message]:
        if start == self._fed:
            return []  # a PUB feed repeats its start for those who join late
        if self._fed_before.get(start.passage) == start.time_ns and (start.time_ns or self._coil):
            raise WireError("the start of a coil that has ended came again")
        messages = self._interrupt("the next coil began before it ended")
        self._fed, self._next, self._part = start, start.first, 1
        return [*messages, self._open(now_ns, base=0)]

    def _take(self, scans: Scans, now_ns: int) -> list[Message]:
        assert self._fed
        count, width = scans.samples.shape
        if width != self._fed.width:
            raise WireError(f"scans of {width} pixels in a coil of {self._fed.width}")
        if scans.first < self._next:
            if self._interrupted and scans.first == self._fed.first:
                self._next = scans.first  # the feed is back, and sends its coil again
                return self._take(scans, now_ns)
            if scans.stop <= self._next:
                raise WireError(f"scan {scans.first} came again, or too late")
            return self._take(scans.between(self._next, scans.stop), now_ns)
        if self._coil is None:
            return [self._open(now_ns, base=self._next), *self._take(scans, now_ns)]
        limit = self._base + self._options.max_scans
        if self._live and scans.first + count > limit and scans.first - self._next <= _MAX_JUMP_SCANS:
            return self._roll_over(scans, limit, now_ns)
        self._advance(scans.first, count)
        scans.passage, scans.first = self._coil.passage, scans.first - self._base
        if scans.distance is None:
            scans.distance = self._odometer.measure(scans.times_ns, now_ns)
        elif self._base:
            self._base_m = float(scans.distance[0]) if self._base_m is None else self._base_m
            scans.distance = scans.distance - self._base_m
        return [scans]

    def _roll_over(self, scans: Scans, limit: int, now_ns: int) -> list[Message]:
        assert self._coil
        rest = scans.between(limit, scans.stop)
        messages = self._take(scans.between(0, limit), now_ns) if scans.first < limit else []
        self._advance(rest.first, 0)
        name = self._coil.coil.removesuffix(f"-part{self._part}")[:180]
        self._part += 1
        part = Control(command="next", coil=f"{name}-part{self._part}", product=self._coil.product)
        announced, self._announced = self._announced, part
        messages += [*self._end(), *self._take(rest, now_ns)]
        self._announced = announced
        return messages

    def _advance(self, first: int, count: int) -> None:
        if self._live and first - self._next > _MAX_JUMP_SCANS:
            raise WireError(f"scan {first} cannot follow scan {self._next - 1}")
        self._lost += first - self._next
        self._scans += count
        self._next = first + count

    def _change(self, label: str) -> list[Message]:
        if self._coil is None:
            return []
        return [Change(passage=self._coil.passage, position=self._next - self._base, label=label)]

    def _open(self, now_ns: int, base: int) -> CoilStart:
        assert self._fed
        start = msgspec.structs.replace(self._fed, passage=new_id(), scanner=self._scanner, attempt=0)
        start.time_ns = start.time_ns or now_ns
        if base or self._announced:
            start.marks = start.groups = None
        if base:
            start.coil, start.first, start.scans, start.time_ns = "", 0, None, now_ns
            start.headless = False
        if self._announced:
            start.coil, start.product = self._announced.coil, self._announced.product
        start.coil = start.coil or self._name(now_ns)
        start.settings = self._settings.of(start)
        if self._ideals:
            attach_marks(start, self._ideals)
        self._refused += start.unscored is not None
        self._coil, self._base, self._base_m, self._announced = start, base, None, None
        self._interrupted = False
        self._odometer.restart()
        return start

    def _name(self, now_ns: int) -> str:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(now_ns // 10**9))
        return f"{self._scanner[:150]}-{stamp}.{now_ns // 10**6 % 1000:03}"

    def _interrupt(self, reason: str) -> list[Message]:
        """Ends the running coil. If the feed's coil goes on after all, its next scan opens another."""
        self._interrupted = True
        return self._end(complete=False, reason=reason)

    def _end(self, complete: bool = True, reason: str | None = None) -> list[Message]:
        coil, self._coil = self._coil, None
        if coil is None:
            return []
        if coil.headless and complete:
            complete, reason = False, "the strip was already in view: its head was not seen"
        return [
            CoilEnd(
                passage=coil.passage,
                scans=self._next - self._base,
                complete=complete,
                reason=reason,
                interrupted=self._interrupted,
            )
        ]
