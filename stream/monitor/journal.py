"""The line's latest events, numbered. Each page reads on from its own place, so a slow one misses none."""

import msgspec

from coilscan.stream.outputs.wording import sentence
from coilscan.stream.wire.messages import Event

KEPT_EVENTS = 20_000
_EVENTS_A_FRAME = 1000


class Journal:
    def __init__(self) -> None:
        self.first = 0
        self._entries: list[tuple[str | None, msgspec.Raw]] = []

    @property
    def end(self) -> int:
        return self.first + len(self._entries)

    def append(self, event: Event, now_ns: int) -> None:
        worded = event | {"text": sentence(event), "heard_ms": now_ns // 10**6}
        self._entries.append((event["scanner"], msgspec.Raw(msgspec.json.encode(worded))))
        if len(self._entries) > KEPT_EVENTS * 5 // 4:
            self.first = self.end - KEPT_EVENTS
            del self._entries[:-KEPT_EVENTS]

    def read(self, number: int, scanner: str | None) -> tuple[list[msgspec.Raw], int]:
        """Events of that scanner or of none, as JSON, from `number` on; and the number to go on from."""
        start = min(max(number - self.first, 0), len(self._entries))
        entries = self._entries[start : start + _EVENTS_A_FRAME]
        return [event for of, event in entries if of in (scanner, None)], self.first + start + len(entries)
