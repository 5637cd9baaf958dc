"""One passage of a coil in the scorer: its rolling score, and its events numbered in order."""

import dataclasses
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from coilscan.kernels.assessment import RollingScore, Score, ideal_edges
from coilscan.kernels.assessment.settings import Scoring
from coilscan.kernels.description.limits import Limit
from coilscan.stream.config import build, build_limits
from coilscan.stream.text import counted
from coilscan.stream.wire.messages import Change, CoilEnd, CoilStart, Event, Results

NO_MARKS = "no expert has marked this coil, and the plant reported no change"


class Tally:
    """Each method appends to `events`, which the caller empties."""

    def __init__(self, start: CoilStart) -> None:
        self.start = start
        self.events: list[Event] = []
        self.next = start.first
        self.lost = 0
        self._seq = 0
        self._scoring = Scoring()
        self._limits: dict[str, Limit] = {}
        self._alarms: set[str] = set()
        self._unscored = start.unscored
        self._source: str | None = None
        self._simulated = bool(start.marks) and all(
            name.startswith("simulated-") for name in start.marks or ()
        )
        self._rolling: RollingScore | None = None
        self._history: list[Callable[[RollingScore], object]] = []
        """What a rolling score must be told if it begins in mid-coil, at the plant's first change."""
        self._watermark = 0.0
        ideal = None
        try:
            self._scoring = build(Scoring, start.settings)
            self._limits = {
                name: limit for name, limit in build_limits(start.settings).items() if limit.figure == "ssr"
            }
            if start.marks:
                ideal = ideal_edges(start.marks, start.groups, self._scoring.max_span)
                self._rolling, self._source = RollingScore(ideal, self._scoring), "experts"
        except ValueError as error:
            self._unscored = str(error)
        self._emit(
            "coil_start",
            width=start.width,
            product=start.product,
            scans=start.scans,
            time=datetime.fromtimestamp(start.time_ns / 1e9, UTC).isoformat(timespec="milliseconds"),
            settings=start.settings | vars(self._scoring),
            experts=list(start.marks or ()),
            ideal=ideal,
        )
        if start.first:
            self._unseen(0, start.first)

    def results(self, results: Results) -> None:
        if results.first > self.next:
            self._event({"event": "gap", "start": self.next, "count": results.first - self.next})
        self.next = results.stop
        for watermark, event in results.events:
            self._advance(watermark)
            self._event(event)
        self._advance(results.watermark)

    def change(self, change: Change) -> None:
        self._emit("change", position=change.position, label=change.label)
        if self._source is None and not self._unscored:
            self._rolling, self._source = RollingScore([], self._scoring), "plant"
            for tell in self._history:
                tell(self._rolling)
            self._rolling.advance(self._watermark)
        if self._rolling and self._source == "plant":
            self._scores(self._rolling.add_ideal([change.position]))

    def end(self, end: CoilEnd, recent_mean: Callable[[float | None], float | None]) -> None:
        if end.scans > self.next:
            self._event({"event": "gap", "start": self.next, "count": end.scans - self.next})
        length = end.summary.get("steps", end.scans)
        if self._rolling:
            final = msgspec.to_builtins(self._rolling.finish(length, end.complete))
        else:
            final = dict.fromkeys(field.name for field in dataclasses.fields(Score))
            final |= {"position": length, "final": True, "reason": self._unscored or NO_MARKS}
        self._emit(
            "score",
            **final,
            source=self._source,
            simulated=self._simulated,
            recent_ssr=recent_mean(final["ssr"]),
        )
        self._watch(final["ssr"], length)
        for name in sorted(self._alarms):
            self._alarm("alarm_cleared", name, final["ssr"], length)
        self._emit(
            "coil_end",
            **end.summary
            | {
                "scans": end.scans,
                "lost": self.lost,
                "complete": end.complete and not self.lost,
                "reason": end.reason or (f"{counted(self.lost, 'scan')} lost" if self.lost else None),
                "interrupted": end.interrupted,
                "ssr": final["ssr"],
            },
        )

    def _event(self, event: Event) -> None:
        self._emit(**event)
        if event["event"] == "edge":
            if self._rolling:
                self._scores(self._rolling.add_found(event["position"]))
            else:
                self._history.append(lambda rolling: rolling.add_found(event["position"]))
        elif event["event"] == "gap":
            self.lost += event["count"]
            self._unseen(*event.get("steps", (event["start"], event["count"])))

    def _unseen(self, start: int, count: int) -> None:
        if self._rolling:
            self._rolling.add_gap(start, count)
        else:
            self._history.append(lambda rolling: rolling.add_gap(start, count))

    def _advance(self, watermark: float) -> None:
        self._watermark = watermark
        if self._rolling and (scores := self._rolling.advance(watermark)):
            self._scores(scores)

    def _scores(self, scores: Iterable[Score]) -> None:
        for score in scores:
            self._emit("score", **msgspec.to_builtins(score), source=self._source, simulated=self._simulated)
            self._watch(score.ssr, score.position)

    def _watch(self, ssr: float | None, position: float) -> None:
        for name, limit in self._limits.items():
            if ssr is None or limit.low is None:
                continue
            if name not in self._alarms and ssr < limit.low:
                self._alarms.add(name)
                self._alarm("alarm", name, ssr, position)
            elif name in self._alarms and ssr >= min(limit.low + limit.hysteresis_for(name), 1):
                self._alarms.remove(name)
                self._alarm("alarm_cleared", name, ssr, position)

    def _alarm(self, event: str, name: str, ssr: float | None, position: float) -> None:
        self._emit(event, name=name, figure="ssr", value=ssr, limit=self._limits[name].low, position=position)

    def _emit(self, event: str, **fields: Any) -> None:
        start = self.start
        head = {
            "event": event,
            "coil": start.coil,
            "scanner": start.scanner,
            "pass": start.label,
            "seq": self._seq,
        }
        self.events.append(head | fields)
        self._seq += 1
