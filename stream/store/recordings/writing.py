"""Appends to one recording, which may have been begun by an earlier process.

Each `add` writes only what the file lacks, so a coil that comes again is harmless. A chunk is written whole
or taken back, and the account changes only once it is written: after an OSError the same call can be made
again. The file is open only inside `with`, so any number of coils can wait for their events.
"""

import contextlib
import errno
import fcntl
import functools
import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from coilscan.stream import version
from coilscan.stream.errors import InputError
from coilscan.stream.store.recordings import framing
from coilscan.stream.store.recordings.chunks import pack_chunk, pack_scans
from coilscan.stream.store.recordings.contents import Contents, Opening, ScoredBy, Speed
from coilscan.stream.store.recordings.framing import PREAMBLE, Channel, Frame
from coilscan.stream.store.recordings.survey import Survey, stored_summary
from coilscan.stream.wire.messages import Change, CoilEnd, CoilStart, Event, Scans

_EVENTS_A_CHUNK = 256
_SPEED_INTERVAL_NS = 10**9
_to_json = msgspec.json.Encoder().encode
_software = functools.cache(version)


class NotOurs(Exception):
    """The file is finished for good, or another program has written to it. It is left alone."""


class NotBegun(Exception):
    """There is no file to go on with."""


class Writer:
    """Unless it `may_begin` the file with `start`, it only goes on with one that has a start already."""

    def __init__(self, path: Path, start: CoilStart, may_begin: bool = True) -> None:
        self.path, self._may_begin = path, may_begin
        self.synced = True
        self.contents = Contents(Opening(format=framing.FORMAT_VERSION, software=_software(), start=start))
        self._frames: list[Frame] = []
        self._sequence = 0
        self._file = -1
        self._file_bytes: int | None = None
        """As we left it; None before we have looked. Whatever lies past the last frame is to be replaced."""
        self._name_synced = False
        self._odometer: tuple[int, float] | None = None

    def __enter__(self) -> Self:
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        try:
            self._file = os.open(self.path, flags, 0o666)
        except FileNotFoundError:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self.path, flags, 0o666)
        try:
            self._take_over()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._file_bytes == 0:  # on a full disk not even the start may fit
            with contextlib.suppress(OSError):
                self.path.unlink()
        os.close(self._file)

    def add_scans(self, scans: Scans) -> None:
        if scans.stop <= self.contents.next:
            return
        if scans.first < self.contents.next:
            scans = scans.between(self.contents.next, scans.stop)
        self._append(Channel.SCANS, [pack_scans(scans)], scans.times_ns.item(0))
        self.contents.add_scans(scans.first, scans.stop)
        if scans.distance is not None:
            self._add_speed(scans.stop - 1, scans.times_ns.item(-1), scans.distance.item(-1))

    def add_events(self, events: Sequence[Event]) -> None:
        runs = self.contents.runs
        batch: list[Event] = []
        for event in events:
            # Whether an event is new can depend on those before it, unless it simply follows them.
            follows = batch and (batch[-1]["pass"], batch[-1]["seq"] + 1) == (event["pass"], event["seq"])
            if not follows or len(batch) == _EVENTS_A_CHUNK:
                self._add(Channel.EVENTS, batch)
                batch = []
            if batch or runs.lacks(event):
                batch.append(event)
        self._add(Channel.EVENTS, batch)

    def add_changes(self, changes: Sequence[Change]) -> None:
        """`changes` are all the coil's so far. The plant may report the same one twice."""
        given, known = (
            Counter((change.position, change.label) for change in some)
            for some in (changes, self.contents.changes)
        )
        new = [Change(position=position, label=label) for position, label in (given - known).elements()]
        self._add(Channel.CHANGES, new)

    def add_marks(self, scored_by: ScoredBy) -> None:
        if scored_by != self.contents.scored_by:
            self._add(Channel.MARKS, [scored_by])

    def add_end(self, end: CoilEnd) -> None:
        if self.contents.end is None:
            self._add(Channel.END, [msgspec.structs.replace(end, passage=0)])

    def finish(self, *, provisional: bool = False, reason: str | None = None, seen: int = 0) -> None:
        """Write the summary and the index. They are taken back if more is added."""
        summary = self.contents.summarise(finished=True, provisional=provisional, reason=reason, seen=seen)
        frame, parts = self._pack(Channel.SUMMARY, [[_to_json(summary)]], 0)
        self._write([*parts, framing.ending([*self._frames, frame])])

    def sync(self) -> None:
        os.fsync(self._file)
        if not self._name_synced:
            folder = os.open(self.path.parent, os.O_RDONLY)
            with contextlib.suppress(OSError):  # not every file system can sync a folder
                os.fsync(folder)
            os.close(folder)
        self.synced = self._name_synced = True

    def _take_over(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # some network shares have no locks
                raise
        file_bytes = os.fstat(self._file).st_size
        rescued: list[Event] = []
        if file_bytes == 0:
            self._file_bytes = 0
            if self._frames:  # somebody has deleted it; the events, at least, are still at hand
                rescued = self.contents.runs.latest()
                self.contents, self._frames, self._sequence = Contents(self.contents.opening), [], 0
                self._name_synced = False
        elif self._file_bytes is None:
            self._resume()
            self._file_bytes = file_bytes
        elif file_bytes != self._file_bytes:
            raise NotOurs("another program has written to it")
        if not self._frames:
            if not self._may_begin:
                raise NotBegun
            self._add(Channel.START, [self.contents.opening])
            self.add_events(rescued)

    def _resume(self) -> None:
        summary = stored_summary(self._file)
        if summary and not summary.provisional:
            os.fsync(self._file)  # its writer may have been killed just before it did this
            raise NotOurs
        try:
            survey = Survey(self._file)
        except InputError as error:
            # A kill or a power cut at the very start leaves part of the preamble, or zeros.
            if PREAMBLE.startswith(os.pread(self._file, len(PREAMBLE), 0).rstrip(b"\0")):
                return
            raise NotOurs(str(error)) from None
        survey.check_blocks(lambda block: block.check(self._file))
        self.contents = survey.contents
        self._frames = [frame for frame in survey.frames if frame.channel != Channel.SUMMARY]
        self._sequence = sum(frame.messages for frame in self._frames)

    def _add_speed(self, position: int, time_ns: int, metres: float) -> None:
        then_ns, then_m = self._odometer = self._odometer or (time_ns, metres)
        if abs(time_ns - then_ns) >= _SPEED_INTERVAL_NS:
            self._odometer = time_ns, metres
            speed_m_s = (metres - then_m) / (time_ns - then_ns) * 1e9
            if time_ns > then_ns and math.isfinite(speed_m_s):
                self._add(Channel.SPEED, [Speed(position=position, speed_m_s=round(speed_m_s, 4))])

    def _add(self, channel: Channel, values: list[Any]) -> None:
        if values:
            self._append(channel, [[_to_json(value)] for value in values], 0)
            self.contents.add(channel, values)

    def _append(self, channel: Channel, messages: Sequence[Sequence[Any]], time_ns: int) -> None:
        frame, parts = self._pack(channel, messages, time_ns)
        self._write(parts if self._frames else [PREAMBLE, *parts])
        self._frames.append(frame)
        self._sequence += frame.messages

    def _pack(
        self, channel: Channel, messages: Sequence[Sequence[Any]], time_ns: int
    ) -> tuple[Frame, list[Any]]:
        """Times never run backwards, so a reader that goes by time sees the messages in the file's order."""
        if not self._frames:
            return pack_chunk(len(PREAMBLE), channel, 0, self.contents.start.time_ns, messages)
        last = self._frames[-1]
        return pack_chunk(last.stop, channel, self._sequence, max(time_ns, last.time_ns), messages)

    def _write(self, parts: list[Any]) -> None:
        offset = self._frames[-1].stop if self._frames else 0
        size = sum(map(len, parts))
        self.synced = False
        try:
            if self._file_bytes != offset:
                os.ftruncate(self._file, offset)
            written = os.pwritev(self._file, parts, offset)
            while written < size:  # a short write names no cause; the next one does
                written += os.pwrite(self._file, b"".join(parts)[written:], offset + written)
        except OSError:
            self._file_bytes = None  # should the next step fail too, the file is surveyed afresh
            os.ftruncate(self._file, offset)
            self._file_bytes = offset
            raise
        self._file_bytes = offset + size
