"""The driver's logic, across all its connections to one scanner. No I/O.

Bytes and the time go in; bytes to send, the coils' messages and alarms come out. A scanner that has a fault
simply stops sending, and tells why only when asked. So every kind of trouble is handled in the same way:
break the coil off, connect again, and let the start-up dialogue name the cause.
"""

import logging

from coilscan.stream.sources.cutter import Cutter
from coilscan.stream.sources.line_clock import LineClock
from coilscan.stream.sources.mp150.faults import ScannerFault, error_alarms, fault
from coilscan.stream.sources.mp150.lines import Line, LineFormat, LineReader
from coilscan.stream.sources.mp150.options import Mp150Options
from coilscan.stream.sources.mp150.startup import Startup
from coilscan.stream.sources.options import Cutting
from coilscan.stream.wire.messages import Message

log = logging.getLogger(__name__)

STALL_S = 3.0
"""Longer than a network's hiccups, after which the lines arrive late but whole."""
_RECOVERED_S = 1.0  # of good lines, before a fault's alarm is cleared
_DAMAGE_ALARM = "scanner: damaged lines"
_DAMAGE_HOLD_S = 10.0


class Session:
    def __init__(self, options: Mp150Options, cutting: Cutting, emissivity: float | None = None) -> None:
        self.damaged = 0
        """Lines that were damaged or never came, in a coil or not."""
        self._options, self._cutting, self._emissivity = options, cutting, emissivity
        self._faults: dict[str, str] = {}
        self._startup = Startup(options, emissivity)
        self._stream: tuple[LineReader, LineClock] | None = None
        self._cutter: Cutter | None = None
        self._now_s = self._started_s = self._line_s = self._heard_s = 0.0
        self._damaged_s = -_DAMAGE_HOLD_S
        self._asked_ns = 0

    @property
    def alarms(self) -> dict[str, str]:
        if self._now_s - self._damaged_s >= _DAMAGE_HOLD_S:
            return self._faults
        return self._faults | {_DAMAGE_ALARM: "lines from the scanner are damaged or missing"}

    def receive(self, data: bytes, now_s: float, wall_ns: int) -> bytes:
        """What to send. `now_s` counts time spent listening. Raises ScannerFault: `close` with it."""
        self._now_s = now_s
        if self._stream is None:
            request = self._startup.receive(data, now_s)
            if self._startup.format is None:
                self._asked_ns = wall_ns if request else self._asked_ns
                return request
            self._start(self._startup.format)
            data = self._startup.received
        assert self._stream
        self._heard_s = now_s if data else self._heard_s
        self._take(self._stream[0].receive(data), wall_ns)
        if now_s - self._line_s > STALL_S:
            if now_s - self._heard_s < STALL_S / 2:
                raise fault("no lines", "the scanner sends data, but no line in it is whole")
            raise fault("no lines", "the scanner stopped sending lines")
        return b""

    def close(self, cause: ScannerFault, wall_ns: int) -> None:
        """The connection is over. The next `receive` begins the dialogue on a new one."""
        if self._stream and self._cutter:
            self._take(self._stream[0].finish(), wall_ns)
            self._cutter.interrupt(str(cause)[:1000])
        # Only a dialogue that got as far as the scanner's errors knows that the earlier ones are over.
        known = self._stream is None and self._startup.errors_read
        self._faults = cause.alarms if known else self._faults | cause.alarms
        self._stream, self._startup = None, Startup(self._options, self._emissivity)

    def take(self) -> list[Message]:
        return self._cutter.take() if self._cutter else []

    def _start(self, format: LineFormat) -> None:
        log.info(
            "%s is sending %d pixels at %g lines a second, from %d to %d °C, with emissivity %g%s",
            format.device.get("id") or "the scanner",
            *(format.pixels, format.rate_hz, format.low_c, format.high_c, format.device["emissivity"]),
            "" if self._emissivity else " as it was left: set `emissivity` to be sure of it",
        )
        self._stream = LineReader(format), LineClock(format.rate_hz, self._asked_ns)
        self._faults = self._faults | self._startup.cleared
        self._started_s = self._line_s = self._now_s
        # What is known of the floor outlasts a reconnection.
        if self._cutter is None or self._cutter.template != format.coil_start():
            self._cutter = Cutter(format.coil_start(), self._cutting)

    def _take(self, lines: list[Line], wall_ns: int) -> None:
        assert self._stream and self._cutter
        if not lines:
            return
        _, clock = self._stream
        self._line_s = self._now_s
        if self._now_s - self._started_s >= _RECOVERED_S:
            self._faults = error_alarms(lines[-1].errors)
        if lost := sum(line.lost_before for line in lines):
            self.damaged, self._damaged_s = self.damaged + lost, self._now_s
        times_ns = clock.times_ns(len(lines) + lost, wall_ns)
        at = -1
        for line in lines:
            at += 1 + line.lost_before
            self._cutter.add(line.samples, times_ns[at], line.trigger, line.lost_before)
