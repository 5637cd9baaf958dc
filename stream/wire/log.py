"""A producer's numbered records, bounded in bytes. No I/O.

The log holds the running coils, the last finished one, and whatever older a consumer asks it to keep. Past
its byte limit it evicts from the front, but saves the starts and ends of coils that are still wanted: with
them a late consumer knows exactly which scans it has lost.
"""

from bisect import bisect_right

from coilscan.stream.wire.messages import CoilEnd, CoilStart, Message

_RECORD_OVERHEAD_BYTES = 100  # what Python spends on holding one
_MAX_COILS = 10_000
_MAX_SAVED_BYTES = 8 << 20


class Log:
    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.first = 0
        self.end = 0
        self._records: list[bytes] = []
        self._offsets = [0]
        self._saved: dict[int, bytes] = {}
        self._running: dict[int, int] = {}
        """Each running passage's start."""
        self._ended: dict[int, int] = {}
        """Each finished coil's end, by its start, in the order in which they ended."""
        self._keep = 0

    def append(self, message: Message, record: bytes) -> None:
        """`record` is the message, encoded with the number `end`."""
        if type(message) is CoilStart:
            self._running[message.passage] = self.end
        elif type(message) is CoilEnd and message.passage in self._running:
            self._ended[self._running.pop(message.passage)] = self.end
        self._records.append(record)
        self._offsets.append(self._offsets[-1] + len(record) + _RECORD_OVERHEAD_BYTES)
        self.end += 1
        if self._offsets[-1] - self._offsets[0] > self.limit_bytes:
            # Going a little further than we must makes evictions rare.
            first = bisect_right(self._offsets, self._offsets[-1] - self.limit_bytes * 15 // 16)
            self._evict(min(self.first + first, self.end - 1))

    def bytes_from(self, number: int) -> int:
        """The size of the records from `number` to the end."""
        return self._offsets[-1] - self._offsets[number - self.first if number > self.first else 0]

    def read(self, number: int, budget_bytes: int) -> tuple[bytes, int]:
        """A frame of at least one record from `number` on, and the number that follows it."""
        if number < self.first:
            saved = [record for at, record in self._saved.items() if at >= number]
            if saved:
                return b"".join(saved), self.first
        start = max(number - self.first, 0)
        stop = max(bisect_right(self._offsets, self._offsets[start] + budget_bytes) - 1, start + 1)
        return b"".join(self._records[start:stop]), self.first + stop

    def has_ended(self, start: int) -> bool:
        """Whether record `start` began a coil that is over."""
        return start in self._ended

    def keep_from(self, number: int) -> None:
        """Consumers have no more need of the records before `number`."""
        self._keep = number
        wanted = min([number, self.end, *self._running.values()])
        last = next(reversed(self._ended), None)
        if last is not None and last >= self.first:
            wanted = min(wanted, last)
        if wanted > self.first or self._saved:
            self._evict(max(wanted, self.first))

    def _evict(self, first: int) -> None:
        for start in list(self._ended)[:-_MAX_COILS]:
            del self._ended[start]
        self._ended = {
            start: end for start, end in self._ended.items() if start >= first or start >= self._keep
        }
        saved = {}
        room = _MAX_SAVED_BYTES
        coils = [*reversed(self._ended.items()), *((start,) for start in self._running.values())]
        for numbers in sorted(coils, key=len):
            records = {at: self._record(at) for at in numbers if at < first}
            room -= sum(map(len, records.values()))
            if room >= 0:
                saved.update(records)
        self._saved = {at: saved[at] for at in sorted(saved) if saved[at]}
        del self._records[: first - self.first], self._offsets[: first - self.first]
        self.first = first

    def _record(self, number: int) -> bytes:
        return self._records[number - self.first] if number >= self.first else self._saved.get(number, b"")
