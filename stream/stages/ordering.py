"""Putting a feed's messages in order: one coil at a time, each scan at most once, in rising order.

A far jump in the scans' index is believed only when the next message follows on from it. Otherwise one
damaged index would make the rest of its coil look like repeats.
"""

import logging

from coilscan.stream.stages.recent import Recent
from coilscan.stream.wire.messages import Change, CoilEnd, CoilStart, Message, Scans, WireError

log = logging.getLogger(__name__)

_DOUBTFUL_JUMP_SCANS = 256
_MAX_LOST_TAIL_SCANS = 10_000_000


class Ordering:
    """Jumps of a feed that is not `live` are its recorded gaps, and are believed at once."""

    def __init__(self, live: bool) -> None:
        self.start: CoilStart | None = None
        """The feed's running coil, as it came."""
        self.next = 0
        """The index of the scan that should come next."""
        self.dropped = 0
        self._live = live
        self._began_ns: Recent[int, int] = Recent()
        """Of each finished coil."""
        self._doubted: Scans | None = None
        self._offered: CoilStart | None = None
        self._rewind_to: int | None = None
        self._repeats_until = 0

    def accept(self, message: Message) -> list[Message]:
        """What can go on now. Raises WireError for a message out of turn."""
        if type(message) is CoilStart:
            return self._begin(message)
        if self.start is None or message.passage != self.start.passage:
            return self._stray(message)
        if type(message) is Scans:
            return self._scans(message, self.start.width)
        if type(message) is Change:
            return [*self._believed(), message]
        if type(message) is not CoilEnd:
            raise WireError(f"a feed sent a {type(message).__name__} message")
        if self._live and message.scans - self.next > _MAX_LOST_TAIL_SCANS and not self._doubted:
            raise WireError(f"a coil's end at scan {message.scans} cannot follow scan {self.next - 1}")
        last = self._settle(message.scans)
        message.scans = max(message.scans, self.next)
        self._began_ns[message.passage], self.start = self.start.time_ns, None
        return [*last, message]

    def pause(self, rewind_to: int) -> None:
        """The feed has fallen silent. Should it send its coil again, take the scans from `rewind_to` on."""
        self._rewind_to = rewind_to

    def _begin(self, start: CoilStart) -> list[Message]:
        if start == self.start:
            return []  # a PUB feed repeats its start for those who join late
        if self._began_ns.get(start.passage) == start.time_ns and start is not self._offered:
            # A duplicate, or a feed that uses one id for all its coils: only a first scan can tell.
            self._offered = None if start.time_ns or self.start else start
            return []
        self._settle(0)
        self.start, self.next, self._offered = start, start.first, None
        self._rewind_to, self._repeats_until = None, 0
        return [start]

    def _stray(self, message: Message) -> list[Message]:
        if self._offered and self._offered.passage == message.passage and type(message) is Scans:
            return [*self._begin(self._offered), *self.accept(message)]
        raise WireError(f"a {type(message).__name__} message belongs to no running coil")

    def _scans(self, scans: Scans, width: int) -> list[Message]:
        if scans.samples.shape[1] != width:
            raise WireError(f"scans of {scans.samples.shape[1]} pixels in a coil of {width}")
        if self._rewind_to is not None:
            if scans.first < self.next:
                self.next = self._repeats_until = self._rewind_to
            self._rewind_to = None
        stop = scans.first + len(scans.samples)
        if stop <= self.next:
            if stop <= self._repeats_until:
                return []
            raise WireError(f"scan {scans.first} came again, or too late")
        messages = self._settle(scans.first) if self._doubted else []
        if scans.first - self.next > _DOUBTFUL_JUMP_SCANS and self._live:
            self._doubted = scans
            return messages
        messages.append(scans if scans.first >= self.next else scans.between(self.next, stop))
        self.next = stop
        return messages

    def _believed(self) -> list[Message]:
        return self._settle(self._doubted.stop) if self._doubted else []

    def _settle(self, following: int) -> list[Message]:
        """The doubted scans, if what came after them begins at or past their end."""
        doubted, self._doubted = self._doubted, None
        if doubted is None:
            return []
        if following < doubted.stop:
            self.dropped += 1
            log.warning("scan %d cannot follow scan %d, and is dropped", doubted.first, self.next - 1)
            return []
        self.next = doubted.stop
        return [doubted]
