"""One scanner as the scorer's events tell it: its latest coil, and the trend over those before."""

import collections
from typing import Any

from coilscan.stream.wire.messages import Event

_SEGMENTS_SHOWN = 6
_TREND_COILS = 30
_SHARES = ("uniformity", "within_limits")


class Standing:
    def __init__(self, start: Event, number: int, before: "Standing | None") -> None:
        """`number` is the coil_start event's in the journal."""
        self.start, self.number = start, number
        self.passage = int(start["pass"].partition("-")[0], 16)
        self.score: Event | None = None
        self.end: Event | None = None
        self.stopped = False
        self.trend: collections.deque[dict[str, Any]] = collections.deque(maxlen=_TREND_COILS)
        self.recent_ssr: float | None = None
        if before:
            self.trend, self.recent_ssr = before.trend, before.recent_ssr
            if before.passage == self.passage and before.end:
                self.trend.pop()  # that was an attempt at this same coil
        self._lost = 0
        self._segments: collections.deque[Event] = collections.deque(maxlen=_SEGMENTS_SHOWN)
        self._sums = {share: [0.0, 0.0] for share in _SHARES}

    def take(self, event: Event) -> None:
        match event["event"]:
            case "score":
                self.score, self.recent_ssr = event, event.get("recent_ssr", self.recent_ssr)
            case "segment":
                self._segments.append(event)
                length = event["scans"] if event["metres"] is None else event["metres"]
                for share, sums in self._sums.items():
                    if event[share] is not None:
                        sums[:] = sums[0] + event[share] * length, sums[1] + length
            case "gap":
                self._lost += event["count"]
            case "line_stop" | "line_start":
                self.stopped = event["event"] == "line_stop"
            case "coil_end":
                self.end, self.stopped = event, False
                self.trend.append({key: event.get(key) for key in ("coil", "ssr", "complete", *_SHARES)})

    def figures(self) -> dict[str, Any]:
        """Until the coil ends, its shares are those of its finished segments."""
        so_far = {share: total / length if length else None for share, (total, length) in self._sums.items()}
        return {
            "marked": bool(self.start["experts"]),
            "score": self.score,
            "end": self.end,
            "lost": self._lost,
            "segments": list(self._segments),
            **{share: (self.end or so_far).get(share) for share in _SHARES},
        }
