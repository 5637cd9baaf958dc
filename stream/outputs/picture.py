"""The line as it is now, from its events and its nodes' health. No I/O.

Events say what happened; the picture says what holds. A figure is in it only while its coil is running, and a
figure or an alarm only while every node that it depends on is being heard. So whatever an output shows as
current comes from here, and cannot outlive its cause.
"""

import collections
import dataclasses
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from coilscan.stream.wire.messages import Event, Health

MAX_SCANNERS = 256
"""Further scanners' events are passed on, but they have no place in the status."""

SEGMENT_FIGURES = (
    *("start", "stop", "metres", "mean", "minimum", "maximum"),
    *("deviation", "wedge", "crown", "uniformity", "within_limits"),
)
_NO_COIL = dict.fromkeys(("coil", "product", "pass", "ssr", "ossr", "ussr", "edge", "segment"))
_LAST_COIL = ("coil", "pass", "scans", "lost", "complete", "ssr", "uniformity", "within_limits")
_FRESH_NS = 2 * 10**9  # an event shows that the line lives sooner than the nodes' health does

AlarmKey = tuple[str | None, str | None, str]


@dataclasses.dataclass(frozen=True)
class Notice:
    """An event, numbered in the order in which it was seen."""

    number: int
    event: Event


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """Never changed once made, so any thread may read it."""

    status: dict[str, Any]
    current: frozenset[int] = frozenset()
    """The numbers of the alarms that are active, and of each running or just ended coil's latest score."""
    counts: dict[tuple[str, str], int] = dataclasses.field(default_factory=dict)
    """By scanner and kind of event."""


OFFLINE = Snapshot({"state": "offline", "time": None, "scanners": {}, "alarms": [], "nodes": []})


@dataclasses.dataclass
class _Scanner:
    coil: dict[str, Any] | None = None
    last_coil: dict[str, Any] | None = None
    score: int | None = None


class Picture:
    def __init__(self) -> None:
        self._scanners: dict[str, _Scanner] = {}
        self._alarms: dict[AlarmKey, Notice] = {}
        self._fresh: collections.deque[tuple[int, int]] = collections.deque()
        """When the latest events were seen, and the first one's number."""
        self._counts: collections.Counter[tuple[str, str]] = collections.Counter()
        self._nodes: Sequence[Health] = ()
        self._count = 0
        self._has_worked = False

    def add(self, events: Sequence[Event], now_ns: int) -> list[Notice]:
        """The events, and the clearing of any alarm that its coil has left behind."""
        self._fresh.append((now_ns, self._count))
        notices, seen_at = [], _stamp(now_ns)
        for event in events:
            for each in [*self._orphans(event), event]:
                notices.append(Notice(self._count, each | {"seen_at": seen_at}))
                self._count += 1
                self._apply(notices[-1])
        return notices

    def survey(self, nodes: Sequence[Health]) -> None:
        self._nodes = nodes
        for node in nodes:
            self._scanner(node.scanner)

    def snapshot(self, now_ns: int) -> Snapshot:
        while self._fresh and not 0 <= now_ns - self._fresh[0][0] < _FRESH_NS:
            self._fresh.popleft()
        first_fresh = self._fresh[0][1] if self._fresh else self._count
        heard = [node for node in self._nodes if not node.silent]
        working = {"source", "segmenter", "scorer"} <= {node.role for node in heard}
        self._has_worked |= working
        sources = {node.scanner: node for node in heard if node.role == "source"} if working else {}
        names = {node.name for node in heard}

        def source_of(scanner: str) -> Health | None:
            # The segmenter numbers scanners that come with the same name.
            return sources.get(scanner) or sources.get(re.sub(r"-\d+$", "", scanner))

        def holds(event: Event) -> bool:
            return event["node"] in names if event.get("node") else source_of(event["scanner"]) is not None

        alarms = [
            alarm for alarm in self._alarms.values() if holds(alarm.event) or alarm.number >= first_fresh
        ]
        scores = [
            scanner.score
            for name, scanner in self._scanners.items()
            if scanner.score is not None and (source_of(name) or scanner.score >= first_fresh)
        ]
        status = {
            "state": "online" if working else "stalled" if self._has_worked else "starting",
            "time": _stamp(now_ns),
            "scanners": {
                name: _describe(scanner, source_of(name)) for name, scanner in self._scanners.items()
            },
            "alarms": [alarm.event for alarm in alarms],
            "nodes": [msgspec.structs.asdict(node) for node in self._nodes],
        }
        return Snapshot(status, frozenset([*scores, *(alarm.number for alarm in alarms)]), dict(self._counts))

    def _scanner(self, name: str | None) -> _Scanner | None:
        if name and len(self._scanners) < MAX_SCANNERS:
            self._scanners.setdefault(name, _Scanner())
        return self._scanners.get(name or "")

    def _orphans(self, event: Event) -> list[Event]:
        if event["event"] not in ("coil_start", "coil_end"):
            return []
        return [
            alarm.event | {"event": "alarm_cleared", "seq": None, "reason": "coil_end"}
            for (scanner, node, _), alarm in self._alarms.items()
            if scanner == event["scanner"] and node is None
        ]

    def _apply(self, notice: Notice) -> None:
        event, kind = notice.event, notice.event["event"]
        if kind == "alarm":
            self._alarms[event["scanner"], event.get("node"), event["name"]] = notice
        elif kind == "alarm_cleared":
            self._alarms.pop((event["scanner"], event.get("node"), event["name"]), None)
        if (scanner := self._scanner(event.get("scanner"))) is None:
            return
        self._counts[event["scanner"], kind] += 1
        if kind == "coil_start":
            scanner.coil = _NO_COIL | {key: event.get(key) for key in ("coil", "product", "pass")}
            scanner.score = None
        elif scanner.coil is None or scanner.coil["pass"] != event.get("pass"):
            return
        elif kind == "score":
            scanner.coil |= {key: event[key] for key in ("ssr", "ossr", "ussr")}
            scanner.score = notice.number
        elif kind == "edge":
            scanner.coil["edge"] = event["position"]
        elif kind == "segment":
            scanner.coil["segment"] = {key: event.get(key) for key in SEGMENT_FIGURES}
        elif kind == "coil_end":
            scanner.coil, scanner.last_coil = None, {key: event.get(key) for key in _LAST_COIL}
            self._counts[event["scanner"], "incomplete_coil"] += not event["complete"]


def _describe(scanner: _Scanner, source: Health | None) -> dict[str, Any]:
    return {
        "state": "stalled" if source is None else "running" if scanner.coil else "idle",
        "rate_hz": source.rate_hz if source else None,
        **((source and scanner.coil) or _NO_COIL),
        "last_coil": scanner.last_coil,
    }


def _stamp(time_ns: int) -> str:
    return datetime.fromtimestamp(time_ns / 1e9, UTC).isoformat(timespec="milliseconds")
