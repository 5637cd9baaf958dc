"""Messages that wait for a broker, in order and within a limit. No I/O; safe between threads.

Alarms have room of their own, so no flood of other events can push one out. When either room is full its
oldest message goes, since the newest say how things stand.
"""

import collections
import threading
from typing import NamedTuple

ROOM_BYTES = 16 << 20
_OVERHEAD_BYTES = 250  # what Python spends on holding a message


class Letter(NamedTuple):
    number: int
    kind: str
    topic: str
    payload: bytes
    tries: int = 0

    @property
    def is_alarm(self) -> bool:
        return self.kind in ("alarm", "alarm_cleared")

    @property
    def size_bytes(self) -> int:
        return len(self.topic) + len(self.payload) + _OVERHEAD_BYTES


class Outbox:
    def __init__(self, room_bytes: int = ROOM_BYTES) -> None:
        self.dropped = self.dropped_alarms = 0
        self.overflowed = False
        """Since it was last empty."""
        self._room_bytes = room_bytes
        self._queues: tuple[collections.deque[Letter], ...] = collections.deque(), collections.deque()
        self._used_bytes = [0, 0]
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def add(self, letter: Letter) -> None:
        with self._lock:
            self._queues[letter.is_alarm].append(letter)
            self._used_bytes[letter.is_alarm] += letter.size_bytes
            while self._used_bytes[letter.is_alarm] > self._room_bytes:
                self.give_up(self._pop(letter.is_alarm))
                self.overflowed = True

    def take(self) -> Letter | None:
        """The oldest."""
        with self._lock:
            heads = [queue[0] for queue in self._queues if queue]
            self.overflowed &= bool(heads)
            return self._pop(min(heads).is_alarm) if heads else None

    def put_back(self, letter: Letter) -> None:
        """One that was taken, but not delivered. Of several, put the newest back first."""
        with self._lock:
            self._queues[letter.is_alarm].appendleft(letter)
            self._used_bytes[letter.is_alarm] += letter.size_bytes

    def give_up(self, letter: Letter) -> None:
        with self._lock:
            self.dropped += 1
            self.dropped_alarms += letter.is_alarm

    def _pop(self, is_alarm: bool) -> Letter:
        letter = self._queues[is_alarm].popleft()
        self._used_bytes[is_alarm] -= letter.size_bytes
        return letter
