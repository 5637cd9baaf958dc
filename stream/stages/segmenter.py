"""Scans in, `Results` out: one `Segmenter` for each running coil, from any number of sources."""

import dataclasses
import logging
from collections.abc import Sequence

import msgspec

from coilscan.kernels import Segmenter
from coilscan.kernels.description.events import Summary
from coilscan.stream.config import Config
from coilscan.stream.errors import InputError
from coilscan.stream.events import Event, Gap, to_dict
from coilscan.stream.stages.config_reload import CoilSettings
from coilscan.stream.stages.live_values import Sampler
from coilscan.stream.stages.recent import Recent
from coilscan.stream.stages.segmenter_supply import Recipe, SegmenterSupply
from coilscan.stream.stages.stage import Stage
from coilscan.stream.wire.messages import (
    TRACE_COLUMNS,
    Change,
    CoilEnd,
    CoilStart,
    Health,
    Message,
    Results,
    Scans,
    Silence,
    WireError,
)

log = logging.getLogger(__name__)

_WATERMARK = TRACE_COLUMNS.index("watermark")
_NOT_FIGURES = ("event", "coil", "scanner", "detected_at", "scans")


@dataclasses.dataclass(slots=True)
class _Run:
    start: CoilStart
    segmenter: Segmenter
    sampler: Sampler
    next: int
    watermark: float = 0.0


class SegmenterStage(Stage):
    """`config` overrides the settings that come with a coil.

    A coil that cannot be processed is ended with the reason, and the line goes on. With `strict`, it raises.
    """

    def __init__(
        self, config: Config | None = None, strict: bool = False, verdict_only: bool = False
    ) -> None:
        self._strict, self._supply = strict, SegmenterSupply(verdict_only)
        self._settings = CoilSettings(config)
        self._runs: dict[int, _Run] = {}
        """By origin: a source has one coil at a time."""
        self._origins: dict[str, int] = {}
        self._finished: Recent[int, bool] = Recent()
        self._timeouts: Recent[int, int] = Recent()
        self._scans = self._lost = self.refused = 0

    def handle(self, message: Message, now_ns: int, origin: int = 0) -> Sequence[Message]:
        run = self._runs.get(origin)
        if run and run.start.passage == message.passage:
            try:
                if type(message) is Scans:
                    return self._take(run, message, now_ns)
                if type(message) is Change:
                    return [*self._skip(run, message.position, now_ns), self._placed(run, message)]
                if type(message) is CoilEnd:
                    return self._end(origin, message, now_ns)
            except WireError:
                raise
            except Exception as error:
                # The detector's state is now in doubt. The coil still gets an end, which says why.
                self._runs.pop(origin, None)
                return [self._refuse(run.start, run.next, error)]
        elif type(message) is CoilStart and message.passage not in self._finished:
            return [
                *self._abandon(origin, "the next coil began before it ended", now_ns),
                *self._begin(message, origin, now_ns),
            ]
        elif type(message) is Silence and run:
            self._timeouts[run.start.passage] = self._timeouts.get(run.start.passage, 0) + 1
            return self._abandon(origin, "the source fell silent", now_ns, provisional=True)
        return ()

    def follow_up(self, now_ns: int) -> Sequence[Message]:
        self._supply.prepare(len(self._runs), now_ns)
        return [values for run in self._runs.values() if (values := run.sampler.sample(now_ns))]

    def report(self, health: Health) -> None:
        health.scans, health.lost, health.refused = self._scans, self._lost, self.refused
        self._settings.report(health)

    def _begin(self, start: CoilStart, origin: int, now_ns: int) -> list[Message]:
        start = msgspec.structs.replace(start, attempt=start.attempt + self._timeouts.get(start.passage, 0))
        if self._origins.setdefault(start.scanner, origin) != origin:
            start.scanner = f"{start.scanner[:190]}-{origin + 1}"
        try:
            values = self._settings.of(start)
            start.unknown_product = self._settings.lacks_product(start)
            segmenter = self._supply.take(origin, Recipe(start.width, start.sample_keywords, values))
        except Exception as error:
            start.settings = {}
            return [start, self._refuse(start, 0, error)]
        start.settings = values | vars(segmenter.settings) | {"length": segmenter.settings.window}
        run = self._runs[origin] = _Run(start, segmenter, Sampler(start, segmenter), start.first)
        if not start.first:
            return [start]
        return [start, self._results(run, start.first, segmenter.skip(start.first, lost=False), now_ns)]

    def _refuse(self, start: CoilStart, scans: int, error: Exception) -> CoilEnd:
        if self._strict:
            raise InputError(str(error)) if isinstance(error, ValueError) else error
        reason = str(error) if isinstance(error, ValueError) else f"the detector failed: {error!r}"
        log.error("%s: %s", start.coil, reason)
        self.refused += 1
        self._finished[start.passage] = True
        return CoilEnd(passage=start.passage, scans=scans, complete=False, reason=reason[:1000])

    def _take(self, run: _Run, scans: Scans, now_ns: int) -> list[Results]:
        if scans.samples.shape[1] != run.start.width:
            raise WireError(f"scans of {scans.samples.shape[1]} pixels in a coil of {run.start.width}")
        messages: list[Results] = []
        if scans.first != run.next:
            if scans.stop <= run.next:
                return []
            messages = self._skip(run, scans.first, now_ns)
            scans = scans.between(run.next, scans.stop)
            if messages and run.segmenter.settings.step:
                return self._bridge(run, messages[0], scans, now_ns)
        events = run.segmenter.feed(scans.samples, scans.distance)
        self._scans += len(scans.samples)
        due_ns = (scans.times_ns if scans.due_ns is None else scans.due_ns).tobytes()
        run.sampler.note(due_ns)
        messages.append(self._results(run, run.next + len(scans.samples), events, now_ns, due_ns))
        return messages

    def _bridge(self, run: _Run, lost: Results, scans: Scans, now_ns: int) -> list[Results]:
        """How many steps a gap covers shows only in the distance of the scan after it."""
        messages = [lost, *self._take(run, scans.between(0, run.next + 1), now_ns)]
        steps = lost.events[0][1]["steps"]
        steps[1] = run.segmenter.count - steps[0]
        return messages + self._take(run, scans, now_ns)

    def _skip(self, run: _Run, stop: int, now_ns: int) -> list[Results]:
        if stop <= run.next:
            return []
        first, count = run.next, stop - run.next
        self._lost += count
        watermark, before = run.watermark, run.segmenter.count
        results = self._results(run, stop, run.segmenter.skip(count), now_ns)
        steps = [before, run.segmenter.count - before] if run.segmenter.settings.step else None
        results.events.insert(0, (watermark, to_dict(Gap(first, count, steps))))
        return [results]

    def _placed(self, run: _Run, change: Change) -> Change:
        """With `step`, positions count steps, not scans."""
        if not run.segmenter.settings.step:
            return change
        return msgspec.structs.replace(change, position=run.segmenter.count)

    def _abandon(self, origin: int, reason: str, now_ns: int, provisional: bool = False) -> list[Message]:
        if not (run := self._runs.get(origin)):
            return []
        end = CoilEnd(
            passage=run.start.passage,
            scans=run.next,
            complete=False,
            reason=reason,
            interrupted=True,
            provisional=provisional,
        )
        return self._end(origin, end, now_ns)

    def _end(self, origin: int, end: CoilEnd, now_ns: int) -> list[Message]:
        run = self._runs.pop(origin)
        if not end.provisional:
            self._finished[end.passage] = True
        messages = self._skip(run, end.scans, now_ns)
        *events, summary = run.segmenter.close(_cut_short(run.start, end))
        assert isinstance(summary, Summary)
        figures = {key: value for key, value in to_dict(summary).items() if key not in _NOT_FIGURES}
        if run.segmenter.settings.step:
            figures["steps"] = run.segmenter.count
        end = msgspec.structs.replace(end, scans=run.next, summary=figures)
        return [*messages, self._results(run, run.next, events, now_ns), end]

    def _results(
        self, run: _Run, stop: int, events: Sequence[Event], now_ns: int, due_ns: bytes = b""
    ) -> Results:
        segmenter = run.segmenter
        trace = segmenter.trace
        placed = []
        for fields in map(to_dict, events):
            # The row before the scan that caused the event holds the watermark that the event came behind.
            row = min(fields["detected_at"] - (segmenter.count - len(trace)), len(trace)) - 1
            placed.append(
                (
                    max(run.watermark, float(trace[row, _WATERMARK])) if row >= 0 else run.watermark,
                    fields,
                )
            )
        run.watermark = float(segmenter.watermark)
        first, run.next = run.next, stop
        return Results(
            passage=run.start.passage,
            first=first,
            stop=stop,
            watermark=run.watermark,
            received_ns=now_ns,
            due_ns=due_ns,
            trace=trace.tobytes(),
            events=placed,
        )


def _cut_short(start: CoilStart, end: CoilEnd) -> str | None:
    """Why a part of the coil was not seen, if that is so."""
    if end.interrupted or not end.complete:
        return end.reason or "its end was not seen"
    return "its start was not seen" if start.headless or start.first else None
